package effect

import "slices"

// Open returns the record that a request is decided on: the stored one, or
// else a new one, which is in doubt if the effect may lie in a lost past.
func (l *Ledger) Open(q Request, at Moment) (Record, error) {
	record, err := l.open(q, at)
	if err != nil {
		return record, err
	}
	return l.withAssumption(record, at)
}

func (l *Ledger) open(q Request, at Moment) (Record, error) {
	record, found, err := l.Find(q.Key())
	if err != nil || found {
		return record, err
	}
	record = Record{
		Key: q.Key(), State: Planned, Name: q.Name, Version: q.Version, Class: q.Class, Scope: q.Scope,
		Fingerprint: q.Fingerprint, Attempt: at.Attempt,
	}
	if past := l.header.UnknownPast; q.Class.AtMostOnce() && past.covers(q) {
		record.Dispatch = 1
		record.Doubt = &Doubt{Contract: q.Contract, Probe: q.Probe, Last: past.Before, Cause: "it may have happened before this ledger began"}
		record = record.unresolved(record.unresolvedReason("%s", record.cause()), at)
	}
	return record, nil
}

// Expect records that an install is going to ask for an effect, so that it
// shows as owed if its hook never runs.
func (l *Ledger) Expect(q Request, at Moment) error {
	record, err := l.Open(q, at)
	if err != nil {
		return err
	}
	outdated := q.Class == Assign && record.Class == Assign && record.State == Done && record.Fingerprint != q.Fingerprint
	if outdated || record.State == Planned {
		record.State, record.Class, record.Fingerprint = Planned, q.Class, q.Fingerprint
		record.Receipt, record.Dismissed = "", false
	}
	if at.Attempt != "" {
		record.Attempt = at.Attempt
	}
	return l.Put(record)
}

// Original names the effect that a compensation makes up for. A zero Version
// or an empty Scope stands for any.
type Original struct {
	Name    string
	Version int
	// Scope is the name of a release, a transition or a slot.
	Scope string
}

// Compensable reports whether the original is done here. It fails if that is
// not known: undoing what may not have happened is as bad as a repeat.
func (l *Ledger) Compensable(original Original) (bool, error) {
	records, err := l.Named(original.Name)
	records = slices.DeleteFunc(records, func(r Record) bool {
		otherVersion := original.Version != 0 && r.Version != original.Version
		otherScope := original.Scope != "" && r.Scope.Name != original.Scope
		return otherVersion || otherScope
	})
	if err != nil || slices.ContainsFunc(records, func(r Record) bool { return r.State == Done }) {
		return err == nil, err
	}
	if i := slices.IndexFunc(records, Record.InDoubt); i >= 0 {
		return false, records[i].unresolvedReason("it cannot be compensated until it is known to be done")
	}
	return false, nil
}

// PredictFailure reports whether a request must fail whatever its target says, and if
// so how. A request with no Target is taken to name the record's.
func PredictFailure(r Record, q Request, at Moment) (step Step, mustFail bool) {
	if q.Target == "" && r.Doubt != nil {
		q.Target = r.Doubt.Target
	}
	step = Decide(r, q, Answer{}, at)
	return step, step.Action == Stop && !NeedsQuery(r, q)
}
