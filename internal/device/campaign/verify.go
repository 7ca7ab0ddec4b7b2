package campaign

import (
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Verified names an attempt whose slots were found whole, and the run of the RAUC
// service that has watched over them since. It is not saved.
type Verified struct {
	Attempt statement.AttemptID
	Service string
}

// mustVerify reports whether the attempt's slots may be half written with nothing in RAUC's status
// to show it. Before 1.11, only the service that began a write knows that it broke off.
func (a *Attempt) mustVerify(f Facts) bool {
	verified := f.Verified == Verified{Attempt: a.ID, Service: f.Slots.Service}
	if a.Target == "" || a.Before == nil || a.Verdict != "" || a.StaleSlots != nil || verified {
		return false
	}
	if a.PrimaryIn == "" && f.Slots.Service != a.Before.Service {
		return true
	}
	// With install-same=false, RAUC has taken its own word for a slot and left it as it was.
	e := &evidence{before: *a.Before, after: *f.Slots, manifest: a.Manifest, target: a.Target}
	return a.Manifest != nil && !a.isReuse() && !e.everyImage(e.rewritten)
}

// SlotsToVerify lists the slots that must hold the active attempt's images before its target may boot.
func (r *Record) SlotsToVerify() []slot.Name {
	var names []slot.Name
	a, slots := r.Active(), r.Observed.Slots
	for _, member := range slots.Slots {
		inBundle := a.Manifest == nil || a.Manifest.Has(member.Class)
		if inBundle && slots.BootsWith(member) == a.Target {
			names = append(names, member.Name)
		}
	}
	return names
}

// FailVerification keeps an attempt's slot from booting. A hook may have changed the slot
// on purpose, so the attempt is unknown and an operator decides.
func (r *Record) FailVerification(id statement.AttemptID, cause error, now clock.Instant) []reason.Entry {
	a := r.Active()
	if a == nil || a.ID != id || a.State != protocol.Written {
		return nil
	}
	if a.PrimaryIn != "" {
		a.PrimaryIn, r.Discard = "", a.Target
	}
	return []reason.Entry{a.setState(protocol.Unknown, a.withResolveHint(reason.EvidenceConflict.Because(
		"the outcome of attempt %s is unknown: %v", a.ID, cause)), now)}
}
