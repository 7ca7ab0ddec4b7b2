package effect

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// Redo is an operator's order to do a finished effect once more.
//
// It adds a record under a new key, and leaves the finished one as it is. With the
// old key, a keyed target would do nothing and a query would find the old work.
type Redo struct {
	Ledger     string
	Key        Key
	Dispatch   uint64
	By, Reason string
}

// redoMark joins a scope's Per to the number of a redo. The number is kept there
// because a Pawl that knows no redo then still works out the record's own key.
const redoMark = ", redo "

// Base is the once_per that the plan gave.
func (p Per) Base() Per {
	base, _, _ := strings.Cut(string(p), redoMark)
	return Per(base)
}

// IsRedo reports whether an operator's redo made the record.
func (r Record) IsRedo() bool { return r.Scope.Per != r.Scope.Per.Base() }

// redoNumber is zero for the first run.
func (p Per) redoNumber() int {
	_, rest, _ := strings.Cut(string(p), redoMark)
	digits, _, _ := strings.Cut(rest, " ")
	number, _ := strconv.Atoi(digits)
	return number
}

// nextRedo is the identity of the redo after i. A ledger with an unknown past adds its
// id, since a target may remember a redo of that number which the ledger has forgotten.
func (l *Ledger) nextRedo(i Identity) Identity {
	i.Scope.Per = Per(fmt.Sprint(i.Scope.Per.Base(), redoMark, i.Scope.Per.redoNumber()+1))
	if l.header.UnknownPast != nil {
		i.Scope.Per += Per(" in " + l.header.ID)
	}
	return i
}

func (l *Ledger) identityOf(r Record) Identity {
	return Identity{Name: r.Name, Version: r.Version, Device: l.header.Device, Scope: r.Scope}
}

// Current returns the identity under which an effect runs now: that of its last redo, if it has one.
func (l *Ledger) Current(i Identity) Identity {
	const member = `"once_per":"`
	needle := []byte(member + string(i.Scope.Per.Base()) + redoMark)
	for line := range bytes.Lines(l.encoded) {
		start := bytes.Index(line, needle)
		if start < 0 {
			continue
		}
		per, _, _ := bytes.Cut(line[start+len(member):], []byte(`"`))
		redo := i
		redo.Scope.Per = Per(per)
		if redo.Scope.Per.redoNumber() > i.Scope.Per.redoNumber() && bytes.HasPrefix(line, []byte(keyPrefix+redo.Key())) {
			i = redo
		}
	}
	return i
}

// redone reports whether a redo has taken the record's place.
func (l *Ledger) redone(r Record) bool { return l.Current(l.identityOf(r)).Scope.Per != r.Scope.Per }

// Redo makes a finished effect owed again, and changes the ledger only if the entry says Accepted.
func (l *Ledger) Redo(order Redo, now clock.Instant) (reason.Entry, error) {
	r, found, err := l.Find(order.Key)
	foreign := func(format string, args ...any) (reason.Entry, error) {
		return reason.ResolutionForeign.Because(format, args...).Entry(reason.Rejected), nil
	}
	switch {
	case err != nil:
		return reason.Entry{}, err
	case order.Ledger != l.header.ID:
		return foreign("the redo is for ledger %s, and this is ledger %s", order.Ledger, l.header.ID)
	case !found:
		return foreign("the ledger has no effect with key %s", order.Key)
	case order.Dispatch > r.Dispatch:
		return foreign("effect %s is at dispatch %d, not %d", r.Name, r.Dispatch, order.Dispatch)
	case l.redone(r):
		return r.Entry(reason.Duplicate, reason.EffectRedo.Because("the redo of effect %s after key %s was already accepted", r.Name, r.Key.Short())), nil
	case order.Dispatch < r.Dispatch:
		return r.Entry(reason.Superseded, reason.ResolutionStale.Because("the redo is for dispatch %d of effect %s, which is now at dispatch %d", order.Dispatch, r.Name, r.Dispatch)), nil
	case !r.Class.AtMostOnce():
		return r.Entry(reason.Conflict, reason.ResolutionContradicted.Because("effect %s has the class %s, which runs again without an order", r.Name, r.Class).Then("")), nil
	case r.State != Done:
		return r.Entry(reason.Conflict, reason.ResolutionContradicted.Because("effect %s is %s, and only one that is done can be done again", r.Name, r.State).
			Then("pawl effect show %s", r.Key.Short())), nil
	}
	identity := l.nextRedo(l.identityOf(r))
	next := Record{Key: identity.Key(), Name: r.Name, Version: r.Version, Class: r.Class, Scope: identity.Scope, Fingerprint: r.Fingerprint}
	text := fmt.Sprintf("%s ordered effect %s to be done again: %s", reason.Clip(order.By, maxEventTextBytes), r.Name, order.Reason)
	next = next.planned(reason.EffectOwed.Because("%s", text).Then("it runs when its hook or stage next does"), Moment{Now: now})
	return next.Entry(reason.Accepted, reason.EffectRedo.Because("%s", text)), l.Put(next)
}

// OwedByOperator reports whether an operator has made the effect owed: by a redo, or by a
// verdict of not-done. The stage or install that had it may count as finished.
func (r Record) OwedByOperator() bool {
	return r.IsRedo() || slices.ContainsFunc(r.Resolutions, func(given Resolution) bool {
		return given.Verdict == VerdictNotDone && given.Dispatch == r.Dispatch
	})
}
