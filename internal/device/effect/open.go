package effect

// Open returns the record that a request is decided on: the stored one, or
// else a new one, which is in doubt if the effect may lie in an unknown past.
func (l *Ledger) Open(q Request, at Moment) (Record, error) {
	record, err := l.open(q, at)
	if err != nil {
		return record, err
	}
	return l.withAssumption(record, at)
}

func (l *Ledger) open(q Request, at Moment) (Record, error) {
	record, found, err := l.Find(q.Key())
	if err != nil {
		return record, err
	}
	if !found {
		record = Record{
			Key: q.Key(), State: Planned, Name: q.Name, Version: q.Version, Class: q.Class, Scope: q.Scope,
			Fingerprint: q.Fingerprint, Attempt: at.Attempt,
		}
		if past := l.header.UnknownPast; past.covers(q) {
			record = record.doubtingPast(past, causeUnknownPast, at)
		}
	}
	if !found || record.Dismissed || record.isOutdatedBy(q) || at.Attempt == "" {
		record.AskedIn = at.Attempt
	}
	if q.Compensates.Name != "" {
		record, err = l.followOriginal(record, q, at)
	}
	return record.withContractOf(q), err
}

// Expect records that an install is going to ask for an effect, so that it
// shows as owed if its hook never runs.
func (l *Ledger) Expect(q Request, at Moment) error {
	record, err := l.Open(q, at)
	if err != nil {
		return err
	}
	if record.Dismissed {
		record.Why = nil
	}
	if record.isOutdatedBy(q) || record.State == Planned {
		record.State, record.Class, record.Fingerprint = Planned, q.Class, q.Fingerprint
		record.Receipt, record.Dismissed = "", false
	}
	if at.Attempt != "" {
		record.Attempt = at.Attempt
	}
	return l.Put(record)
}

func (r Record) isOutdatedBy(q Request) bool {
	return q.Class == Assign && r.Class == Assign && r.State == Done && r.Fingerprint != q.Fingerprint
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
