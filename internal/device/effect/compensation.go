package effect

import (
	"cmp"
	"fmt"
	"slices"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Original names the effect that a compensation makes up for. A zero Version
// or an empty Scope stands for any.
type Original struct {
	Name    string
	Version int
	// Scope is the name of a release, a transition or a slot.
	Scope string
}

// originalStatus is what the ledger knows of a compensation's original.
type originalStatus int

const (
	originalNotDone originalStatus = iota
	originalDone
	// originalInDoubt has a record of its own, which is the one to resolve.
	originalInDoubt
	// originalUnknown may lie in an unknown past. Its key cannot be told from its name.
	originalUnknown
)

// findOriginal also returns the record that is in doubt, if one is.
func (l *Ledger) findOriginal(q Request) (originalStatus, Record, error) {
	original := q.Compensates
	records, err := l.Named(original.Name)
	records = slices.DeleteFunc(records, func(r Record) bool {
		otherVersion := original.Version != 0 && r.Version != original.Version
		otherScope := original.Scope != "" && r.Scope.Name != original.Scope
		return otherVersion || otherScope
	})
	if slices.ContainsFunc(records, func(r Record) bool { return r.State == Done }) {
		return originalDone, Record{}, err
	}
	if i := slices.IndexFunc(records, Record.InDoubt); i >= 0 {
		return originalInDoubt, records[i], err
	}
	if l.header.UnknownPast != nil && !slices.ContainsFunc(records, original.isOnly) {
		own, _, ownErr := l.Find(q.Key())
		return l.assumedOriginal(original.Name, own), Record{}, cmp.Or(err, ownErr)
	}
	return originalNotDone, Record{}, err
}

// assumedOriginal is what operators assume of an original that the ledger cannot
// know. A verdict that the compensation itself has had goes before that.
func (l *Ledger) assumedOriginal(name string, compensation Record) originalStatus {
	switch verdict := l.Assumed().about(name).Verdict; {
	case verdict == "" || len(compensation.Resolutions) > 0:
		return originalUnknown
	case verdict == statement.Done:
		return originalDone
	}
	return originalNotDone
}

// followAssumedOriginal ends a compensation's wait for its original, if an assumption speaks of that.
func (l *Ledger) followAssumedOriginal(r Record, at Moment) Record {
	if !r.awaitsOriginal() {
		return r
	}
	doubt := r.Doubt
	switch l.assumedOriginal(doubt.Original, r) {
	case originalDone:
		q := Request{
			Identity: l.identityOf(r), Class: r.Class, Fingerprint: r.Fingerprint,
			Contract: doubt.Contract, Probe: doubt.Probe, Bundle: doubt.Bundle, Release: doubt.Release,
		}
		return l.afterOriginalDone(r, q, at).withContractOf(q)
	case originalNotDone:
		r = r.planned(reason.EffectSkipped.Because("effect %s is skipped: %s, which it compensates, is assumed not done", r.Name, doubt.Original), at)
		r.Dismissed = true
	default:
	}
	return r
}

// afterOriginalDone leaves a compensation only the doubt whether it has run itself.
func (l *Ledger) afterOriginalDone(r Record, q Request, at Moment) Record {
	if past := l.header.UnknownPast; past.covers(q) {
		return r.doubtingPast(past, causeUnknownPast, at)
	}
	text := r.Doubt.Original + ", which it compensates, is done"
	r.Doubt, r.Why = nil, nil
	return r.setState(Planned, text, at)
}

// isOnly reports whether a record that matches the original leaves no other key that it could have run under.
func (o Original) isOnly(r Record) bool {
	oneVersion := o.Version != 0 || r.Version == 1
	oneScope := r.Scope.Per == PerDevice
	if r.Scope.Per == PerRelease || r.Scope.Per == PerTransition {
		oneScope = o.Scope != ""
	}
	return r.Class.AtMostOnce() && oneVersion && oneScope
}

// Compensable reports whether a compensation is to be decided at all: its original is done,
// or else cannot be known, which Open turns into a doubt. It fails if the original's own
// record is in doubt: undoing what may not have happened is as bad as a repeat.
func (l *Ledger) Compensable(q Request) (bool, error) {
	status, original, err := l.findOriginal(q)
	switch {
	case err != nil:
		return false, err
	case status == originalInDoubt:
		return false, original.unresolvedReason("it cannot be compensated until it is known to be done")
	case status == originalUnknown:
		// An assignment's record keeps nothing from running, so an operator's "done" must do that here.
		own, err := l.Open(q, Moment{})
		waived := own.hasVerdict(VerdictDone) && !own.hasVerdict(VerdictNotDone) && q.Class == Assign
		return !waived, err
	}
	return status == originalDone, nil
}

// followOriginal puts a compensation in doubt while its original cannot be known, until an
// operator says that it is still to do. It takes that doubt back once the original is known.
func (l *Ledger) followOriginal(r Record, q Request, at Moment) (Record, error) {
	status, _, err := l.findOriginal(q)
	unknown := status == originalUnknown && !r.hasVerdict(VerdictNotDone) && !r.IsRedo()
	mayRunAgain := r.State == Done && q.Class == Assign
	switch {
	case unknown && r.awaitsOriginal():
	case unknown && r.DoubtsPast():
		r = r.awaitingOriginal(q.Compensates.Name, at)
	case unknown && r.State == Planned, unknown && mayRunAgain:
		r.Dispatch, r.Doubt = r.Dispatch+1, &Doubt{Last: l.header.UnknownPast.Before}
		r = r.awaitingOriginal(q.Compensates.Name, at)
	case status == originalDone && r.awaitsOriginal():
		r = l.afterOriginalDone(r, q, at)
	}
	return r, err
}

func (r Record) hasVerdict(verdict Verdict) bool {
	return slices.ContainsFunc(r.Resolutions, func(given Resolution) bool { return given.Verdict == verdict })
}

func (r Record) awaitsOriginal() bool { return r.DoubtsPast() && r.Doubt.Original != "" }

func (r Record) awaitingOriginal(name string, at Moment) Record {
	cause := fmt.Sprintf("it compensates %s, which may have happened without this ledger knowing", name)
	r = r.withDoubt(func(d *Doubt) { d.Original, d.Cause = name, cause })
	return r.unresolved(r.unresolvedReason("%s", cause).
		Then("say --not-done if %s happened and is still to be compensated, and else --done: %s", name, r.ResolveCommand()), at)
}

// decideAwaitingOriginal lets a target end the doubt only by saying that the work is done.
// Neither its "absent" nor its memory for keys says that there is anything to make up for.
func decideAwaitingOriginal(r Record, queried Answer, at Moment) Step {
	if queried.Outcome == OutcomeDone {
		return finish(r.done(queried.Receipt, "the query found it done", at))
	}
	return stop(r)
}
