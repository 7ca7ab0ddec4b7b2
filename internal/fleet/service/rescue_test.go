package service_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
	"pawl/test/fleettest"
)

func TestADeviceThatBootedOutsideItsSlotsIsGivenARepair(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	observed := &p.Status.Observed
	observed.Booted, observed.Health, observed.Slots[0].State = "", protocol.HealthRescue, slot.Inactive
	p.Sync()
	f.Launch("2.0", fleet.Spec{})
	same(t, "it has an intent", p.Sync().Status.Desired != nil, true)
}
