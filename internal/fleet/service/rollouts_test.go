package service_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

var admin = fleettest.Admin

func get[Value any](value Value, err error) func(testing.TB) Value { return fleettest.Get(value, err) }

func same[Value any](t *testing.T, what string, got, want Value) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// told syncs every puppet, and returns those that hold the generation.
func told(puppets []*fleettest.Puppet, generation statement.Generation) []*fleettest.Puppet {
	return slices.DeleteFunc(slices.Clone(puppets), func(p *fleettest.Puppet) bool {
		return p.Sync().Status.Desired == nil || p.Status.Desired.Generation != generation
	})
}

func TestThePreviewNamesTheDevicesThatGoFirst(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := f.Puppets(30)
		spec := fleet.Spec{Name: "next", Bundle: f.Upload("2.0"), Selector: "site!=porto", Waves: []int{20, 100}}
		preview := get(f.Campaigns.Preview(t.Context(), admin, spec))(t)
		same(t, "waves", preview.Waves, []int{4, 16})
		same(t, "devices told by a preview", len(told(puppets, 1)), 0)

		created := get(f.Campaigns.Create(t.Context(), admin, spec))(t)
		var first []statement.DeviceID
		for _, p := range told(puppets, created.Generation) {
			first = append(first, p.Device)
		}
		same(t, "the first wave", first, slices.Sorted(slices.Values(preview.Sample)))
		same(t, "a repeated creation", get(f.Campaigns.Create(t.Context(), admin, spec))(t).ID, created.ID)
		spec.Selector = "all"
		same(t, "the name with other settings", fleettest.Refusal(f.Campaigns.Create(t.Context(), admin, spec)), reason.NameTaken)
	})
}

func TestASoakKeepsTheNextWaveShut(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := f.Puppets(2)
		c := f.Launch("2.0", fleet.Spec{Waves: []int{50, 100}, SoakSeconds: 3600})
		told(puppets, c.Generation)[0].Reach(protocol.Confirmed, "2.0").Sync()
		same(t, "devices told during the soak", len(told(puppets, c.Generation)), 1)
		f.Skip(time.Hour)
		rigtest.Eventually(t, "the second wave", func() bool { return len(told(puppets, c.Generation)) == 2 })
	})
}

func TestADeviceThatIsSilentAfterItsRebootHaltsTheCampaign(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := f.Puppets(2)
		c := f.Launch("2.0", fleet.Spec{Waves: []int{50, 100}})
		canary := told(puppets, c.Generation)[0].Reach(protocol.Written, "2.0").Sync()
		f.Skip(time.Hour)
		rigtest.Eventually(t, "the halt", func() bool { return f.Show(c.Name).State == rollout.Halted })
		same(t, "why", get(f.Devices.Get(t.Context(), admin, canary.Device))(t).Why.Code, reason.DeviceSilent)

		canary.Reach(protocol.Confirmed, "2.0").Sync()
		same(t, "the state after the device came back", f.Show(c.Name).State, rollout.Halted)
		get(f.Campaigns.Resume(t.Context(), admin, c.Name, fleet.ResumeRequest{}))(t)
		same(t, "devices told after the resume", len(told(puppets, c.Generation)), 2)
	})
}

func TestAPausedCampaignTellsNobody(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := f.Puppets(2)
		c := f.Launch("2.0", fleet.Spec{})
		get(f.Campaigns.Pause(t.Context(), admin, c.Name, fleet.Seen{}))(t)
		same(t, "devices told", len(told(puppets, c.Generation)), 0)
		same(t, "why", get(f.Devices.Get(t.Context(), admin, puppets[0].Device))(t).Why.Code, reason.CampaignPaused)
		get(f.Campaigns.Resume(t.Context(), admin, c.Name, fleet.ResumeRequest{}))(t)
		same(t, "devices told after the resume", len(told(puppets, c.Generation)), 2)
	})
}

func TestACancelCannotOutrankANewerCampaign(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := f.Puppets(3)
		old := f.Launch("2.0", fleet.Spec{})
		told(puppets, old.Generation)
		newer := f.Launch("3.0", fleet.Spec{Selector: "site=berlin"})
		get(f.Campaigns.Cancel(t.Context(), admin, old.Name, fleet.Subset{Devices: []statement.DeviceID{puppets[1].Device}}))(t)
		same(t, "cancelled alone", told(puppets, old.Generation+1), puppets[1:2])
		get(f.Campaigns.Cancel(t.Context(), admin, old.Name, fleet.Subset{}))(t)
		same(t, "cancelled", told(puppets, old.Generation+1), puppets[1:])
		same(t, "on the newer campaign", told(puppets, newer.Generation), puppets[:1])
	})
}

func TestLatecomersJoinUnlessTheCampaignIsClosed(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		open := f.Launch("2.0", fleet.Spec{Selector: "ring=open"})
		f.Launch("3.0", fleet.Spec{Selector: "ring=closed", Closed: true})
		other := f.NewPuppet("other-product", map[string]string{"ring": "open"})
		other.Status.Observed.Compatible = "camera"
		rigtest.Must(t, other.Enrol(f.EnrolmentToken))
		joins, kept, relabelled := f.Puppet("a", map[string]string{"ring": "open"}), f.Puppet("b", map[string]string{"ring": "closed"}), f.Puppet("c", nil)
		get(f.Devices.Label(t.Context(), admin, "c", fleet.LabelChange{Set: map[string]string{"ring": "open"}}))(t)
		same(t, "members", told([]*fleettest.Puppet{joins, kept, other, relabelled}, open.Generation), []*fleettest.Puppet{joins, relabelled})
		same(t, "statements for the others", len(kept.Told)+len(other.Told), 0)
	})
}

func TestAnAgentIsGivenNoFieldThatItWouldReject(t *testing.T) {
	f := fleettest.Start(t, "")
	old := f.Puppet("gw-1", nil)
	old.Fields = []string{"policy.attempts"}
	old.Sync()
	f.Launch("2.0", fleet.Spec{Approval: true})
	same(t, "statements", len(old.Sync().Told), 0)
	same(t, "why", get(f.Devices.Get(t.Context(), admin, "gw-1"))(t).Why.Code, reason.AgentTooOld)
}

// Pages read sums that each commit adjusts. They must equal a count of the rows, whatever happens.
func TestSumsStayTrue(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, random := fleettest.Start(t, database), rand.New(rand.NewPCG(1, 2))
		puppets := f.Puppets(9)
		states := []protocol.AttemptState{protocol.Dispatched, protocol.Written, protocol.Confirmed, protocol.Confirmed, protocol.Failed, protocol.RolledBack}
		var names []string
		for step := range 150 {
			p := puppets[random.IntN(len(puppets))]
			switch draw := random.IntN(12); {
			case draw == 0 || len(names) == 0:
				spec := fleet.Spec{Waves: []int{30, 100}, Selector: []string{"all", "site!=lyon"}[random.IntN(2)], MaxFailurePercent: 50}
				names = append(names, f.Launch(fmt.Sprint("2.", step), spec).Name)
			case draw == 1:
				steer(t, f, names[random.IntN(len(names))], p.Device, random.IntN(6))
			case draw == 2:
				get(f.Devices.Label(t.Context(), admin, p.Device, fleet.LabelChange{Set: map[string]string{"site": []string{"lyon", "porto"}[random.IntN(2)]}}))(t)
			case p.Sync().Status.Desired != nil && p.Status.Desired.Action == statement.Install:
				p.Reach(states[random.IntN(len(states))], fmt.Sprint("2.", step)).Sync()
			}
		}
		for _, c := range get(f.Campaigns.List(t.Context(), admin, fleet.CampaignQuery{}))(t).Items {
			counted := map[rollout.Progress]int{}
			for _, member := range get(f.Campaigns.Members(t.Context(), admin, c.Name, fleet.MemberQuery{}))(t).Items {
				counted[member.Progress]++
			}
			same(t, c.Name, c.Total.Progress, counted)
		}
		conditions := map[rollout.Condition]int{}
		for _, device := range get(f.Devices.List(t.Context(), admin, fleet.DeviceQuery{}))(t).Items {
			conditions[device.Condition]++
		}
		same(t, "conditions", get(f.Overview(t.Context(), admin))(t).Conditions, conditions)
		if len(conditions) < 2 {
			t.Errorf("the walk reached only %v", slices.Collect(maps.Keys(conditions)))
		}
	})
}

// steer takes one of an operator's actions, which the campaign's state may refuse.
func steer(t *testing.T, f *fleettest.Fleet, name string, device statement.DeviceID, action int) {
	var code reason.Code
	switch ctx := t.Context(); action {
	case 0:
		code = fleettest.Refusal(f.Campaigns.Cancel(ctx, admin, name, fleet.Subset{}))
	case 1:
		code = fleettest.Refusal(f.Campaigns.Cancel(ctx, admin, name, fleet.Subset{Devices: []statement.DeviceID{device}}))
	case 2:
		code = fleettest.Refusal(f.Campaigns.Recall(ctx, admin, name, fleet.RecallRequest{}))
	case 3:
		code = fleettest.Refusal(f.Campaigns.Advance(ctx, admin, name, fleet.AdvanceRequest{}))
	case 4:
		code = fleettest.Refusal(f.Campaigns.Retry(ctx, admin, name, fleet.Subset{}))
	default:
		code = fleettest.Refusal(f.Campaigns.Resume(ctx, admin, name, fleet.ResumeRequest{}))
	}
	if !slices.Contains([]reason.Code{fleettest.Accepted, reason.WrongState, reason.NotFound}, code) {
		t.Fatalf("action %d on %s: %s", action, name, code)
	}
}

func TestAnApprovalLeavesThatOfAnotherCampaign(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets := f.Puppets(2)
	old := f.Launch("2.0", fleet.Spec{Approval: true})
	newer := f.Launch("3.0", fleet.Spec{Approval: true, Waves: []int{50, 100}})
	both := fleet.Subset{Devices: []statement.DeviceID{puppets[0].Device, puppets[1].Device}}
	get(f.Campaigns.Approve(t.Context(), admin, newer.Name, both))(t)
	for _, p := range puppets {
		if get(f.Devices.Get(t.Context(), admin, p.Device))(t).Campaign == old.ID {
			get(f.Campaigns.Approve(t.Context(), admin, old.Name, fleet.Subset{Devices: []statement.DeviceID{p.Device}}))(t)
		}
	}
	approved := func() (generations []statement.Generation) {
		for _, p := range puppets {
			p.Told = nil
			for _, said := range p.Sync().Told {
				if grant, ok := said.(statement.Grant); ok {
					generations = append(generations, grant.Generation)
				}
			}
		}
		slices.Sort(generations)
		return generations
	}
	same(t, "approvals in the first wave", approved(), []statement.Generation{old.Generation, newer.Generation})
	get(f.Campaigns.Advance(t.Context(), admin, newer.Name, fleet.AdvanceRequest{}))(t)
	same(t, "approvals in the second", approved(), []statement.Generation{newer.Generation})
}

func TestAWaveThatLosesAllItsDevicesOpensNoOther(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets := f.Puppets(10)
	c := f.Launch("2.0", fleet.Spec{Waves: []int{10, 100}})
	canary := told(puppets, c.Generation)[0]
	get(f.Campaigns.Cancel(t.Context(), admin, c.Name, fleet.Subset{Devices: []statement.DeviceID{canary.Device}}))(t)
	same(t, "devices told with no success", len(told(puppets, c.Generation)), 0)
	same(t, "the state", f.Show(c.Name).State, rollout.Paused)
	get(f.Campaigns.Resume(t.Context(), admin, c.Name, fleet.ResumeRequest{}))(t)
	same(t, "devices told after the resume", len(told(puppets, c.Generation)), 9)
}

func TestADeviceThatHasLeftACampaignIsNotApproved(t *testing.T) {
	f := fleettest.Start(t, "")
	one := fleet.Subset{Devices: []statement.DeviceID{f.Puppets(2)[0].Device}}
	c := f.Launch("2.0", fleet.Spec{Approval: true})
	get(f.Campaigns.Cancel(t.Context(), admin, c.Name, one))(t)
	same(t, "the approval", fleettest.Refusal(f.Campaigns.Approve(t.Context(), admin, c.Name, one)), reason.WrongState)
}

func TestAnUploadedBundleKeepsItsSize(t *testing.T) {
	f := fleettest.Start(t, "")
	uploaded := get(f.Bundles.Get(t.Context(), admin, string(f.Upload("2.0"))))(t)
	moved := fleet.RemoteBundle{BundleInfo: fleet.BundleInfo{SHA256: uploaded.SHA256}, URL: "https://cdn.example/2.0.raucb", Size: uploaded.Size + 1}
	same(t, "another size", fleettest.Refusal(f.Bundles.Register(t.Context(), admin, moved)), reason.BadRequest)
	moved.Size = uploaded.Size
	same(t, "its own", fleettest.Refusal(f.Bundles.Register(t.Context(), admin, moved)), fleettest.Accepted)
}
