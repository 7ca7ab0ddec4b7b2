package campaign

import (
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

func TestWithoutStateOnlyEvidenceMarksASlotGood(t *testing.T) {
	const running, spare = slot.Name("rootfs.0"), slot.Name("rootfs.1")
	proves := func(name slot.Name) func(*Record) {
		return func(r *Record) { r.Observed.ConfirmedSlots = []ConfirmedSlot{{Slot: name}} }
	}
	written := func(i int) func(*Record) {
		return func(r *Record) { r.Observed.Slots.Slots[i].Status, r.Observed.Slots.Slots[i].Installs = slot.OK, 1 }
	}
	dispatched := func(r *Record) { r.Attempts = []Attempt{{State: protocol.Written, Target: running, Booted: true}} }
	spareIsBad := func(r *Record) { r.Observed.Slots.Slots[1].Good = false }
	spareIsPrimary := func(r *Record) { r.Observed.Slots.Primary = spare }
	outside := func(r *Record) { r.Observed.Boot.Slot, r.Observed.Slots.Slots[0].State = "", slot.Inactive }
	type changes []func(*Record)
	for name, c := range map[string]struct {
		changes     changes
		statusLasts bool
		want        Standing
	}{
		"proven":                          {changes{written(0), proves(running)}, false, GoodBefore},
		"new":                             {changes{written(0), proves(spare), dispatched}, true, NewRelease},
		"installed by hand":               {changes{written(0), proves(spare)}, true, LeftToBootloader},
		"flashed behind RAUC's back":      {changes{proves(spare)}, true, LeftToBootloader},
		"new, and nothing else boots":     {changes{written(0), proves(spare), dispatched, spareIsBad}, true, LastBootable},
		"no record":                       {changes{written(0)}, true, LeftToBootloader},
		"no record, from the factory":     {nil, true, GoodBefore},
		"no record, and no status either": {nil, false, LeftToBootloader},
		"no record, and a rescue waits":   {changes{written(1), spareIsPrimary}, true, LeftToBootloader},
		"outside the slots":               {changes{outside, spareIsBad}, true, LeftToBootloader},
	} {
		record := Record{Observed: Observed{
			Boot: Boot{Slot: running, Health: protocol.HealthChecking},
			Slots: slot.Snapshot{Primary: running, Slots: []slot.Slot{
				{Name: running, Bootname: "A", State: slot.Booted, Good: true}, {Name: spare, Bootname: "B", State: slot.Inactive, Good: true},
				{Name: "rescue.0", Bootname: "R", State: slot.Inactive, Good: true},
			}},
		}}
		for _, change := range c.changes {
			change(&record)
		}
		if got := record.StandingWithoutState(Settings{ReadOnly: []slot.Name{"rescue.0"}}, c.statusLasts); got != c.want {
			t.Errorf("%s: the standing is %d, want %d", name, got, c.want)
		}
	}
}
