package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/slot"
)

func TestOnlyAnImageWithAWayBackToItsHawkbitClientWaitsForTheFleet(t *testing.T) {
	type device struct {
		campaign.Settings
		old, booted slot.Slot
	}
	for name, c := range map[string]struct {
		change func(*device)
		waits  bool
	}{
		"the client has installed it":        {func(*device) {}, true},
		"a factory has flashed the old slot": {func(d *device) { d.old.Status, d.old.Installs = "", 0 }, true},
		"a factory has flashed this slot":    {func(d *device) { d.booted.Status, d.booted.Installs = "", 0 }, false},
		"a factory has installed it twice":   {func(d *device) { d.old.Version = d.booted.Version }, false},
		"the old slot is marked bad":         {func(d *device) { d.old.Good = false }, false},
		"the old slot is half written":       {func(d *device) { d.old.Status = slot.Pending }, false},
		"the other slot is a rescue system":  {func(d *device) { d.ReadOnly = []slot.Name{d.old.Name} }, false},
		"the device never had a client":      {func(d *device) { d.FromHawkbit = false }, false},
		"link_deadline turns the rule off":   {func(d *device) { d.LinkDeadline = 0 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := device{
				campaign.Settings{FromHawkbit: true, LinkDeadline: linkDeadline},
				slot.Slot{Name: "A", Class: "rootfs", Bootname: "A", State: slot.Inactive, Good: true, Status: slot.OK, Installs: 1, Version: "1.1"},
				slot.Slot{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Booted, Good: true, Status: slot.OK, Installs: 1, Version: "2.0"},
			}
			c.change(&d)
			var record campaign.Record
			record.Observe(campaign.Facts{Now: clock.Instant{Boot: "first"}, Slots: &slot.Snapshot{Slots: []slot.Slot{d.old, d.booted}, Primary: "B"}}, d.Settings)
			if why := record.DeferConfirmation(d.Settings); (why != nil) != c.waits {
				t.Errorf("the confirmation waits for: %v", why)
			}
		})
	}
}
