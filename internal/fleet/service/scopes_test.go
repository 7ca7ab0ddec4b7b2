package service_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func atSite(name string) map[string]string { return map[string]string{"site": name} }

// orderedTo returns the version that the device is told to install now, or nothing.
func orderedTo(t *testing.T, p *fleettest.Puppet) string {
	t.Helper()
	desired := p.Sync().Status.Desired
	if desired == nil || desired.Action != statement.Install {
		return ""
	}
	return get(p.Fleet.Bundles.Get(t.Context(), admin, string(desired.Artifact.SHA256)))(t).Version
}

func startAs(t *testing.T, f *fleettest.Fleet, by fleet.Operator, name, version string) fleet.Campaign {
	t.Helper()
	return get(f.Campaigns.Create(t.Context(), by, fleet.Spec{Name: name, Bundle: digest.SHA256(version), Selector: "all", Waves: []int{100}}))(t)
}

func uploadAs(t *testing.T, f *fleettest.Fleet, by fleet.Operator, version string, info fleet.BundleInfo) (fleet.Bundle, error) {
	return f.Bundles.Upload(t.Context(), by, info, bytes.NewReader(fleettest.BundleFile(fleettest.Compatible, version)))
}

func moveTo(t *testing.T, p *fleettest.Puppet, name string) {
	t.Helper()
	get(p.Fleet.Devices.Label(t.Context(), admin, p.Device, fleet.LabelChange{Set: atSite(name)}))(t)
}

func TestACampaignStaysInsideItsAuthorsSelector(t *testing.T) {
	f := fleettest.Start(t, "")
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	stays, leaves, plant := f.Puppet("stays", atSite("lab")), f.Puppet("leaves", atSite("lab")), f.Puppet("plant", atSite("plant"))
	f.Upload("2.0")
	same(t, "its selector", startAs(t, f, lab, "trial", "2.0").Spec.Selector, "site=lab")
	same(t, "a repeat", startAs(t, f, lab, "trial", "2.0").ID, 1)
	same(t, "before it leaves", orderedTo(t, leaves), "2.0")

	moveTo(t, leaves, "plant")
	same(t, "a member that has left", orderedTo(t, leaves), "")
	same(t, "its members", len(get(f.Campaigns.Members(t.Context(), lab, "trial", fleet.MemberQuery{}))(t).Items), 1)
	get(f.Tokens.Revoke(t.Context(), admin, "lab-ci"))(t)
	replica := fleettest.StartWith(t, restarted(f))
	stays.Fleet, plant.Fleet, replica.EnrolmentToken = replica, replica, f.EnrolmentToken
	same(t, "a member", orderedTo(t, stays), "2.0")
	same(t, "another site", orderedTo(t, plant), "")
	same(t, "a latecomer", orderedTo(t, replica.Puppet("late", atSite("lab"))), "2.0")
	same(t, "a latecomer of another site", orderedTo(t, replica.Puppet("late-plant", atSite("plant"))), "")
	same(t, "a latecomer of no site", orderedTo(t, replica.Puppet("late-bare", nil)), "")
}

func TestARecallStaysInsideItsAuthorsSelector(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	stays, leaves := f.Puppet("stays", atSite("lab")), f.Puppet("leaves", atSite("lab"))
	f.Upload("2.0")
	f.Upload("1.5")
	startAs(t, f, lab, "trial", "2.0")
	stays.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	leaves.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	moveTo(t, leaves, "plant")

	get(f.Campaigns.Recall(ctx, lab, "trial", fleet.RecallRequest{Fallback: "1.5"}))(t)
	same(t, "its own device", orderedTo(t, stays), "1.5")
	same(t, "a device that has left", orderedTo(t, leaves), "")
	same(t, "a reinstatement", fleettest.Refusal(f.Bundles.ReinstateFrom(ctx, lab, "", "recall-trial")), reason.Forbidden)

	get(f.Campaigns.Recall(ctx, admin, "trial", fleet.RecallRequest{Fallback: "1.5"}))(t)
	same(t, "after an admin's recall", orderedTo(t, leaves), "1.5")
	f.Upload("1.6")
	same(t, "another fallback for the admin's recall", fleettest.Refusal(f.Campaigns.Recall(ctx, lab, "trial", fleet.RecallRequest{Fallback: "1.6"})), reason.Forbidden)
}

func TestAScopedCampaignOverridesNoRecallOfTheWholeFleet(t *testing.T) {
	f := fleettest.Start(t, "")
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	p := f.Puppet("gw-1", atSite("lab"))
	f.Launch("2.0", fleet.Spec{})
	get(f.Campaigns.Recall(t.Context(), admin, "release-2.0", fleet.RecallRequest{}))(t)
	startAs(t, f, lab, "again", "2.0")
	same(t, "the device", orderedTo(t, p), "")
}

func TestWhatAScopedTokenAddsMovesNoOtherDevice(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	own, plant := f.Puppet("own", atSite("lab")), f.Puppet("plant", atSite("plant"))
	f.Launch("2.0", fleet.Spec{})
	own.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	plant.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	get(uploadAs(t, f, lab, "1.0", fleet.BundleInfo{}))(t)
	get(f.Campaigns.Create(ctx, lab, fleet.Spec{Name: "aside", Bundle: "1.0", Selector: "rack=none", Transition: "again"}))(t)

	get(f.Campaigns.Recall(ctx, admin, "release-2.0", fleet.RecallRequest{}))(t)
	same(t, "the way back of its own device", orderedTo(t, own), "1.0")
	same(t, "another device", orderedTo(t, plant), "")
	get(uploadAs(t, f, admin, "1.0", fleet.BundleInfo{}))(t)
	same(t, "once an admin has uploaded it too", orderedTo(t, plant), "1.0")
	same(t, "its transition", plant.Told[len(plant.Told)-1].(statement.Intent).Transition, "")
}

func TestAScopedTokenReadsNothingOfOthersInItsOwnDevicesWords(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	own, plant := f.Puppet("own", atSite("lab")), f.Puppet("plant-1", atSite("plant"))
	own.Holdable = true
	words := func(f *fleettest.Fleet) string {
		own.Sync()
		_, exportErr := f.Devices.Statements(ctx, lab, "own")
		overview := get(f.Overview(ctx, lab))(t)
		return fmt.Sprint(get(f.Devices.Get(ctx, lab, "own"))(t).Why, get(f.Devices.List(ctx, lab, fleet.DeviceQuery{}))(t).Items[0].Note, overview.Needs, overview.Freeze, exportErr, own.Hold)
	}
	lacks := func(text string, secrets ...string) {
		t.Helper()
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in: %s", secret, text)
			}
		}
	}
	f.Launch("1.5", fleet.Spec{Selector: "id=plant-1"})
	lacks(words(f), "plant")

	f.Launch("2.0", fleet.Spec{})
	own.Sync()
	plant.Sync().Reach(protocol.RolledBack, "2.0").Sync()
	same(t, "the campaign", f.Show("release-2.0").State, rollout.Halted)
	lacks(words(f), "1 of 2", "1 failed")
	same(t, "why its device waits", get(f.Devices.Get(ctx, lab, "own"))(t).Desired.OutOfReach, true)
	same(t, "taking it out of another's campaign", fleettest.Refusal(f.Campaigns.Cancel(ctx, lab, "release-2.0", fleet.Subset{Devices: []statement.DeviceID{"own"}})), reason.NotFound)

	// The database goes back to here, and it is another's device that proves it.
	older := restarted(f)
	older.Data = t.TempDir()
	rigtest.Must(t, os.CopyFS(older.Data, os.DirFS(f.Options.Data)))
	plant.Fleet = fleettest.StartWith(t, f.Options)
	plant.Fleet.Launch("3.0", fleet.Spec{Selector: "id=plant-1"})
	plant.Sync()
	restored := fleettest.StartWith(t, older)
	own.Fleet, plant.Fleet = restored, restored
	plant.Sync()
	same(t, "who has frozen the fleet", get(restored.Overview(ctx, admin))(t).Freeze.Device, "plant-1")
	lacks(words(restored), "plant")
	same(t, "its selector after a restore", len(get(restored.Devices.List(ctx, lab, fleet.DeviceQuery{}))(t).Items), 1)
	same(t, "its handover", fleettest.Refusal(restored.Authority.DraftHandover(ctx, lab, fleet.DraftRequest{})), reason.Forbidden)
}

func TestAScopedTokenSteersItsOwn(t *testing.T) {
	f, ctx := fleettest.Synchronous(t, new(memstore.Store), 1), t.Context()
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	own := f.Puppet("own", atSite("lab")).Doubt("fuse").Sync()
	f.Puppet("plant", atSite("plant")).Doubt("fuse").Sync()
	overview := get(f.Overview(ctx, lab))(t)
	same(t, "the counts", []int{overview.Devices, overview.Queue[rollout.QuestionEffect], overview.Needs[0].Devices}, []int{1, 1, 1})
	same(t, "the queue", len(get(f.Queue.List(ctx, lab, fleet.QueueQuery{}))(t).Items), 1)
	get(f.Queue.Resolve(ctx, lab, own.Device, fleet.Ruling{Question: rollout.QuestionEffect, Key: "fuse", Verdict: statement.Done, Reason: "seen"}))(t)
	same(t, "an import", get(f.Devices.Import(ctx, lab, strings.NewReader("id,rack\nown,4\n")))(t).Updated, 1)
	same(t, "a change of all", get(f.Devices.Change(ctx, lab, fleet.DeviceChange{Among: "selector=all", Count: new(1), Retired: new(true)}))(t).Changed, 1)
	same(t, "the audit log", len(get(f.Audit(ctx, lab, fleet.AuditQuery{Actor: "lab-ci"}))(t).Items), 2)

	moveTo(t, own, "lab")
	same(t, "removing the label that keeps it", fleettest.Refusal(f.Devices.Label(ctx, lab, own.Device, fleet.LabelChange{Remove: []string{"site"}})), reason.Forbidden)
}

func TestWhichTokensTakeASelector(t *testing.T) {
	f := fleettest.Synchronous(t, new(memstore.Store), 1)
	for i, bad := range []fleet.TokenRequest{
		{Role: fleet.Operate, Selector: "version=1.0"}, {Role: fleet.Operate, Selector: " "}, {Role: fleet.Operate, Selector: "site"},
		{Role: fleet.Upload, Selector: "site=lab"}, {Role: fleet.Enrol, Selector: "site=lab"},
	} {
		bad.Name = fmt.Sprint("bad-", i)
		same(t, fmt.Sprint(bad), fleettest.Refusal(f.Tokens.Create(t.Context(), admin, bad)), reason.BadRequest)
	}
	f.Operator(admin, "lab-admin", fleet.Admin, "site=lab")
	same(t, "revoking the last admin of the whole fleet", fleettest.Refusal(f.Tokens.Revoke(t.Context(), admin, "admin")), reason.WrongState)
}

func TestALimitedTokenOnlyAddsBundles(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, builder := f.Operator(admin, "builder", fleet.Upload, "")
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	f.Upload("1.0")
	for version, by := range map[string]fleet.Operator{"2.0": builder, "3.0": lab} {
		upload := func(version string, info fleet.BundleInfo) reason.Code {
			return fleettest.Refusal(uploadAs(t, f, by, version, info))
		}
		bundle := get(uploadAs(t, f, by, version, fleet.BundleInfo{Name: "first"}))(t)
		same(t, "correcting its own", upload(version, fleet.BundleInfo{Name: "build-" + version}), fleettest.Accepted)
		same(t, "renaming another's", upload("1.0", fleet.BundleInfo{Name: "mine"}), reason.Forbidden)

		startAs(t, f, admin, "release-"+version, version)
		same(t, "a repeat", upload(version, fleet.BundleInfo{Name: "build-" + version}), fleettest.Accepted)
		same(t, "other notes", upload(version, fleet.BundleInfo{Notes: "new"}), reason.Forbidden)
		get(f.Campaigns.Cancel(ctx, admin, "release-"+version, fleet.Subset{}))(t)
		moved := fleet.RemoteBundle{BundleInfo: fleet.BundleInfo{SHA256: bundle.SHA256}, URL: "https://cdn.example.com/u", Size: bundle.Size}
		same(t, "moving what may be a way back", fleettest.Refusal(f.Bundles.Register(ctx, by, moved)), reason.Forbidden)
	}
}

func TestAScopedTokenBringsOnlyItsOwnDevicesReports(t *testing.T) {
	s := newSite(t)
	_, lab := s.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	own, plant, stranger := s.Puppet("own", atSite("lab")), s.Puppet("plant", atSite("plant")), s.NewPuppet("new", atSite("lab"))
	s.export()
	bring := func(p *fleettest.Puppet, says string) (fleet.Receipt, error) {
		s.Skip(time.Second)
		p.Labels = atSite(says)
		p.Note(reason.Noted, reason.FleetActed.Because("it has moved"))
		return s.Devices.TakeReport(t.Context(), lab, bytes.NewReader(s.file(p)))
	}
	same(t, "another's that claims to be in the lab", fleettest.Refusal(bring(plant, "lab")), reason.NotFound)
	same(t, "one that would enrol", fleettest.Refusal(bring(stranger, "lab")), reason.NotFound)
	same(t, "its own, which leaves by its own word", get(bring(own, "plant"))(t).Result, fleet.ReportTaken)
	same(t, "after that", fleettest.Refusal(s.Devices.Get(t.Context(), lab, "own")), reason.NotFound)
}

func TestWhatAScopedTokenBringsBackMovesNoOtherDevice(t *testing.T) {
	f, ctx := fleettest.Start(t, ""), t.Context()
	_, lab := f.Operator(admin, "lab-ci", fleet.Operate, "site=lab")
	own, plant := f.Puppet("own", atSite("lab")), f.Puppet("plant", atSite("plant"))
	get(uploadAs(t, f, admin, "1.0", fleet.BundleInfo{}))(t)
	get(f.Bundles.Delete(ctx, admin, "1.0"))(t)
	f.Launch("2.0", fleet.Spec{})
	own.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	plant.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	get(uploadAs(t, f, lab, "1.0", fleet.BundleInfo{}))(t)
	get(f.Campaigns.Recall(ctx, admin, "release-2.0", fleet.RecallRequest{}))(t)
	same(t, "the way back of its own device", orderedTo(t, own), "1.0")
	same(t, "another device", orderedTo(t, plant), "")
}
