package service_test

import (
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

func whyNot(t *testing.T, p *fleettest.Puppet) reason.Reason {
	return get(p.Fleet.Devices.Get(t.Context(), admin, p.Device))(t).Why
}

func TestADeviceOnASteppingStoneIsSaidToWaitForItsPausedCampaign(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	c := f.Launch("3.0", fleet.Spec{FromVersions: []string{"2.0"}, Via: []fleet.Stone{{Bundle: f.Upload("2.0"), FromVersions: []string{"1.0"}}}})
	p.Sync()
	get(f.Campaigns.Pause(t.Context(), admin, c.Name, fleet.Seen{}))(t)
	same(t, "why, before the stone", whyNot(t, p).Code, reason.DeviceUpdating)
	p.Reach(protocol.Confirmed, "2.0").Sync()
	same(t, "why, on the stone", whyNot(t, p).Code, reason.CampaignPaused)
	get(f.Campaigns.Resume(t.Context(), admin, c.Name, fleet.ResumeRequest{}))(t)
	same(t, "the generation after the resume", p.Sync().Status.Desired.Generation, c.Generation)
}

func TestAReflashedDeviceIsNotCalledUpToDate(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	c := f.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	p.Status.Attempts, p.Status.Desired = nil, &protocol.Desired{Generation: c.Generation, Reconciled: true}
	same(t, "why, with only its records lost", whyNot(t, p.Sync()).Code, reason.NoCampaign)
	p.Status.Observed.Version = "1.0"
	same(t, "why, on the factory image", whyNot(t, p.Sync()).Code, reason.Drift)
}

func TestDriftIsNamedAfterAKeyRotation(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	f.HandOver()
	p.Sync().Status.Observed.Drift = true
	same(t, "why", whyNot(t, p.Sync()).Code, reason.Drift)
}

func TestADeviceThatIsPastTheBackupIsSaidToBe(t *testing.T) {
	_, p := unseenInBackup(t)
	if why := whyNot(t, p.Sync()); !strings.Contains(why.Text, "restore") {
		t.Errorf("why: %s", why.Text)
	}
}

func TestAFailedDeviceIsNotToldToRetryACampaignThatHasEnded(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets, bad := f.Puppets(2), f.Launch("2.0", fleet.Spec{MaxFailurePercent: 100})
	for _, p := range told(puppets, bad.Generation) {
		p.Reach(protocol.RolledBack, "2.0").Sync()
	}
	get(f.Campaigns.Cancel(t.Context(), admin, bad.Name, fleet.Subset{}))(t)
	same(t, "the next step", whyNot(t, puppets[0].Sync()).Next, "give it another campaign")
	fix := f.Launch("2.1", fleet.Spec{Waves: []int{50, 100}})
	waiting := puppets[0]
	if told(puppets, fix.Generation)[0] == waiting {
		waiting = puppets[1]
	}
	same(t, "why, with a fix on its way", whyNot(t, waiting).Code, reason.AwaitingWave)
}
