package oracle

import (
	"maps"
	"time"
)

// Deed is one irreversible act as its target knows it, such as "event for
// release 2". It owes nothing to the key that Pawl sends along.
type Deed string

type effects struct {
	done, running map[Deed]bool
	// deeds are what each key has been used for.
	deeds       map[string]Deed
	ledgerLost  bool
	hooksCalled []string
	// landsBy is when the settle time of each deed's last command ends.
	landsBy map[Deed]time.Duration
}

// Sender is the hook or stage behind a dispatch.
type Sender struct {
	// Attempt is empty for an install by hand, and for the boot stage.
	Attempt string
	// Since is its start or its last call of a target. It must have revalidated after that.
	Since Tick
	// OrphanedAt is when its RAUC died, or zero.
	OrphanedAt Tick
}

// Named notes the key under which Pawl spoke of a deed.
func (d *Device) Named(key string, deed Deed) { d.deeds[key] = deed }

// Deed returns what a key was used for, or "" if no target has seen it.
func (d *Device) Deed(key string) Deed { return d.deeds[key] }

// Sent checks that the sender still had the right to dispatch.
func (d *Device) Sent(deed Deed, by Sender) {
	d.sentAt[deed] = d.Now()
	d.Require(by.OrphanedAt == 0 || by.OrphanedAt > by.Since, TwoWriters, "a hook sent %s after its RAUC had died", deed)
	d.Require(!d.superseded(d.attempts[by.Attempt], by.Since), StaleEffect, "%s was sent for a superseded campaign", deed)
}

// Running notes that a command for a deed has begun or ended.
func (d *Device) Running(deed Deed, running bool) {
	// Only the ledger knows how to find a command that has closed its lock.
	d.Require(!running || !d.running[deed] || d.ledgerLost || d.forgotten[deed], TwoWriters, "two commands for %s run at once", deed)
	d.running[deed] = running
}

// Did notes that a target carried out a deed.
func (d *Device) Did(deed Deed) {
	if d.done[deed] && d.mayForget(deed) {
		delete(d.forgotten, deed)
		return
	}
	d.checkRuledOut(deed)
	d.Require(!d.done[deed], RepeatedEffect, "%s happened twice", deed)
	d.done[deed] = true
}

// Happened reports whether a target has carried out a deed.
func (d *Device) Happened(deed Deed) bool { return d.done[deed] }

// LedgerLost notes that both copies of the ledger are gone.
func (d *Device) LedgerLost() { d.ledgerLost, d.beforeLoss = true, maps.Clone(d.done) }

// LedgerReported checks whether the device says that it has a ledger.
func (d *Device) LedgerReported(present bool) {
	d.Require(present || d.ledgerLost, InventedOutcome, "the ledger is lost, and no fault destroyed it")
}

// Recorded checks a state that the device gives the irreversible effect with a key.
func (d *Device) Recorded(key, state string) {
	happened := d.done[d.deeds[key]]
	d.Require(state != "done" || happened, InventedOutcome, "effect %.8s (%s) is called done, and has not happened", key, d.deeds[key])
	d.Require(state != "planned" || !happened || d.forgotten[d.deeds[key]], InventedOutcome, "%s is called not done, and has happened", d.deeds[key])
}
