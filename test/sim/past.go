package sim

import (
	"context"
	"slices"

	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/sched"
)

// lostPast is what an operator says of a lost ledger's past. A forgetful one leaves out the releases
// that the slots will show. Nothing shows a release once RAUC has lost its record, or a foreign
// install has overwritten it, so they name all where that may have happened.
func (b *board) lostPast() statement.Ledger {
	forgetful := b.operator.Forgetful && !b.LosesStatus && !b.installedByHand
	ledger := statement.Ledger{Past: statement.PastLost}
	for _, r := range b.releases {
		shown := slices.ContainsFunc(b.slots(), func(each slot.Slot) bool { return each.Status == slot.OK && each.Version >= r.version })
		if forgetful && shown {
			b.count("release left unnamed")
			b.truth.Unnamed()
			b.unnamed = append(b.unnamed, r)
			continue
		}
		ledger.Releases, ledger.Transitions = append(ledger.Releases, r.version), append(ledger.Transitions, r.transition())
	}
	return ledger
}

// reinstallUnnamed tries the ledger's doubt, which few runs would do by themselves.
func (b *board) reinstallUnnamed(task *sched.Task) {
	for _, r := range b.unnamed {
		b.installByHand(r)
		task.Sleep(visitPause)
	}
}

// slots is what RAUC says of them now, which is nothing while it is busy or away.
func (b *board) slots() []slot.Slot {
	client := b.rauc.Connect(func() {})
	defer client.Close()
	snapshot, _ := client.Slots(context.Background())
	return snapshot.Slots
}

// inTurn gives a product that has either the valve's opening or its compensation the first in its
// earlier releases, and the second in its last.
func inTurn(effects uint, last bool) uint {
	bit := func(name string) uint { return 1 << slices.Index(kinds, kindNamed(name)) }
	both := bit("open") | bit("close")
	switch {
	case effects&both == 0:
		return effects
	case last:
		return effects&^both | bit("close")
	}
	return effects&^both | bit("open")
}

// noteVerdict tells the oracle of a verdict that has a compensation run.
func (b *board) noteVerdict(name string, verdict statement.Verdict) {
	if kindNamed(name).compensates != "" && verdict == statement.NotDone {
		b.truth.Ordered(oracle.Deed(name))
	}
}
