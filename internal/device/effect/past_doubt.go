package effect

// DoubtsPast reports whether the record is in doubt only because the ledger's past is
// unknown: no dispatch that this ledger knows of lacks an outcome. Every dispatch
// names its target, and so does a recheck that contradicts a receipt.
func (r Record) DoubtsPast() bool {
	return r.State == Unresolved && r.Doubt != nil && r.Doubt.Target == "" && !r.Doubt.Contradicted
}

// assumable reports whether an assumption can answer the record's doubt. What is
// said of an effect's first run says nothing of a redo.
func (r Record) assumable() bool { return r.DoubtsPast() && !r.IsRedo() }

const (
	causeUnknownPast = "it may have happened before this ledger began"
	causeWentBack    = "it may have happened in the time that this ledger forgot"
)

// doubtingPast counts the unknown past as one more occasion on which the effect may have happened.
func (r Record) doubtingPast(past *UnknownPast, cause string, at Moment) Record {
	r.Dispatch++
	r.Doubt, r.FirstSent = &Doubt{Last: past.Before, Cause: cause}, nil
	return r.unresolved(r.unresolvedReason("%s", cause), at)
}

// withContractOf completes a doubt about the past when a plan first meets it. Nothing is
// known of the dispatches behind it, so that plan's promises are taken for theirs.
func (r Record) withContractOf(q Request) Record {
	if !r.DoubtsPast() || r.Doubt.Contract.TimeoutMillis != 0 {
		return r
	}
	r.Class, r.Fingerprint, r.Dismissed = q.Class, q.Fingerprint, false
	return r.withDoubt(func(d *Doubt) { d.Contract, d.Probe, d.Bundle, d.Release = q.Contract, q.Probe, q.Bundle, q.Release })
}

// noteNeverRan takes a verdict of not-done on a bundle's effect as the word that the device
// had not come as far as that bundle. Without it, a past with no known end would doubt
// every release to come.
func (l *Ledger) noteNeverRan(r Record) {
	past := l.header.UnknownPast
	aboutBundle := r.assumable() && !r.awaitsOriginal() && r.Scope.Per != PerDevice
	if !aboutBundle || past == nil || past.Evidence == nil || past.Evidence.NeverRan != "" {
		return
	}
	// Of a bundle that the device is known to have had, the verdict says nothing more.
	if version := r.Doubt.Bundle; past.Evidence.mayBeNewest(version) {
		changed, evidence := *past, *past.Evidence
		evidence.NeverRan, changed.Evidence = version, &evidence
		l.setPast(changed)
	}
}

// Rewind tells the ledger that it went back in time, and so may have forgotten effects of this
// past. Its receipts stay true. It takes a new id, since a verdict that it has forgotten
// must not apply a second time.
func (l *Ledger) Rewind(id string, past UnknownPast) error {
	unfinished, err := l.Unfinished()
	if err != nil {
		return err
	}
	header := l.header
	header.ID, header.Installs = id, nil
	l.setHeader(header)
	l.setPast(past.after(header.UnknownPast))
	for _, r := range unfinished {
		switch {
		case !r.Class.AtMostOnce() || r.needsNewerPawl():
			continue
		case r.State == Planned:
			r = r.doubtingPast(&past, causeWentBack, Moment{Now: past.Before, Attempt: r.Attempt})
		default:
			// It may have been sent again, so its settle time starts anew.
			r = r.withDoubt(func(d *Doubt) { d.Last = past.Before })
		}
		if err := l.Put(r); err != nil {
			return err
		}
	}
	return nil
}
