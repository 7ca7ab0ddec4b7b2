package service_test

import (
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestAKeyRotationRepeatsNoInstallThatWasOverwrittenByHand(t *testing.T) {
	f := fleettest.Start(t, "")
	p, c := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{MaxFailurePercent: 100})
	p.Sync().Reach(protocol.Withdrawn, "2.0").Sync()
	same(t, "failures", f.Show(c.Name).Total.Progress[rollout.Failed], 1)
	f.HandOver()
	same(t, "desired after the handover", p.Sync().Status.Desired, nil)
	same(t, "failures after it", f.Show(c.Name).Total.Progress[rollout.Failed], 1)
}

func TestAWaveDoesNotWaitForAnAttemptThatItsDeviceHasForgotten(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets, c := f.Puppets(2), f.Launch("2.0", fleet.Spec{})
	puppets[1].Sync().Reach(protocol.Confirmed, "2.0").Sync()
	p := puppets[0].Sync().Reach(protocol.Written, "2.0").Sync()
	f.Launch("2.1", fleet.Spec{Selector: "site=berlin"})
	p.Status.Attempts, p.Status.Desired = nil, nil
	p.Sync()
	same(t, "the state", f.Show(c.Name).State, rollout.Completed)
}

// A post-install handler may reboot the device before it can report a written slot.
func TestADeviceThatFallsSilentDuringItsInstallHaltsTheCampaign(t *testing.T) {
	f := fleettest.Start(t, "")
	p, c := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Dispatched, "2.0").Sync()
	f.Skip(time.Hour)
	rigtest.Eventually(t, "the halt", func() bool { return f.Show(c.Name).State == rollout.Halted })
	same(t, "devices installing once it is heard again", p.Sync().Fleet.Show(c.Name).Total.Progress[rollout.Installing], 1)
}

func TestARetryOnAnUnhealthyStoneIsOfTheStone(t *testing.T) {
	for _, rotate := range []bool{false, true} {
		f := fleettest.Start(t, "")
		p := f.Puppet("gw-1", nil)
		c := f.Launch("3.0", fleet.Spec{MaxFailurePercent: 100, FromVersions: []string{"2.0"}, Via: []fleet.Stone{{Bundle: f.Upload("2.0"), FromVersions: []string{"1.0"}}}})
		p.Sync().Reach(protocol.Unhealthy, "2.0").Status.Observed.Version = "2.0"
		if p.Sync(); rotate {
			f.HandOver()
		}
		p.Sync().Told = nil
		get(f.Campaigns.Retry(t.Context(), admin, c.Name, fleet.Subset{}))(t)
		same(t, "the generation after the retry", p.Sync().Status.Desired.Generation, c.Generation-2)
		same(t, "statements told", len(p.Told), 1)
		same(t, "the generation once the stone is confirmed", p.Reach(protocol.Confirmed, "2.0").Sync().Status.Desired.Generation, c.Generation)
	}
}
