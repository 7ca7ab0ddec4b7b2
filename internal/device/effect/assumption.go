package effect

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Assumed is what operators have said about a ledger's unknown past, ahead of its doubts.
type Assumed struct {
	// Ledger is the id that they spoke of. A ledger that has forgotten anything since has another.
	Ledger   string                 `json:"ledger"`
	Revision int                    `json:"revision"`
	List     []statement.Assumption `json:"list,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Assumed returns the assumptions that hold.
func (l *Ledger) Assumed() Assumed {
	if assumed := l.header.Assumed; assumed != nil && assumed.Ledger == l.header.ID {
		return *assumed
	}
	return Assumed{Ledger: l.header.ID}
}

// about returns the assumption about an effect. Its Verdict is empty if there is none.
func (a Assumed) about(name string) statement.Assumption {
	if i := slices.IndexFunc(a.List, func(each statement.Assumption) bool { return each.Effect == name }); i >= 0 {
		return a.List[i]
	}
	return statement.Assumption{}
}

// Assume replaces the assumptions, and answers the doubts that have arisen. The
// last entry is the answer to the statement. An error means a damaged record.
//
// It needs no key's lock: a hook that holds one decides on the doubt as it read it, which is safe too.
func (l *Ledger) Assume(said statement.Assumptions, now clock.Instant) (entries []reason.Entry, err error) {
	held := l.Assumed()
	if refusal, refused := held.refuse(said); refused {
		return []reason.Entry{refusal}, nil
	}
	header, earlier := l.header, cmp.Or(l.header.Assumed, new(Assumed)).List
	header.Assumed = &Assumed{Ledger: said.Ledger, Revision: said.Revision, List: said.Assume}
	l.setHeader(header)

	// A doubt that an earlier assumption has left open is not for a mere repeat of it to
	// answer, even under the ledger's next id.
	news := Assumed{List: slices.DeleteFunc(slices.Clone(said.Assume), func(a statement.Assumption) bool { return slices.Contains(earlier, a) })}
	records, err := l.Unfinished()
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		at := Moment{Now: now, Attempt: record.Attempt}
		answered := news.answer(l.followAssumedOriginal(record, at), at)
		if answered, err = l.withAssumption(answered, at); err != nil {
			return nil, err
		}
		if answered.State == record.State && answered.Dispatch == record.Dispatch {
			continue
		}
		if err := l.Put(answered); err != nil {
			return nil, err
		}
		entries = append(entries, answered.Entry(reason.Noted, answered.lastChange()))
	}
	accepted := reason.EffectAssumed.Because("revision %d of the assumptions about the ledger's past is accepted; effects assumed: %d", said.Revision, len(said.Assume))
	return append(entries, accepted.Entry(reason.Accepted)), nil
}

func (a Assumed) refuse(said statement.Assumptions) (refusal reason.Entry, refused bool) {
	switch {
	case said.Ledger != a.Ledger:
		return reason.ResolutionForeign.Because("the assumptions are for ledger %s, and this is ledger %s", said.Ledger, a.Ledger).Entry(reason.Rejected), true
	case said.Revision > a.Revision:
		return refusal, false
	case said.Revision == a.Revision && slices.Equal(said.Assume, a.List):
		return reason.EffectAssumed.Because("revision %d of the assumptions is no news", said.Revision).Entry(reason.Duplicate), true
	}
	return reason.ResolutionStale.Because("the assumptions have revision %d, and the ledger has taken revision %d", said.Revision, a.Revision).Entry(reason.Superseded), true
}

// answer ends a record's doubt if it is about the past alone.
func (a Assumed) answer(r Record, at Moment) Record {
	if said := a.about(r.Name); said.Verdict != "" && r.assumable() {
		return r.resolved(Resolution{Dispatch: r.Dispatch, Verdict: Verdict(said.Verdict), By: said.By, Reason: said.Reason}, "assumed", at)
	}
	return r
}

// lastChange words what an assumption has just made of the record.
func (r Record) lastChange() *reason.Reason {
	if r.InDoubt() {
		return r.Why
	}
	return reason.EffectResolved.Because("%s", r.History[len(r.History)-1].Text)
}

// withAssumption answers a doubt as it arises.
func (l *Ledger) withAssumption(r Record, at Moment) (Record, error) {
	assumed := l.Assumed()
	if r.DoubtsPast() && assumed.about(r.Name).Verdict == statement.Done {
		records, err := l.Named(r.Name)
		if err != nil || slices.ContainsFunc(records, func(other Record) bool { return l.mayBeNewWork(r, other) }) {
			return r, err
		}
	}
	return assumed.answer(r, at), nil
}

// mayBeNewWork reports whether another record of the effect suggests that r is
// work which nobody can have meant by "done". That takes a new word from an operator,
// or one assumption would skip every version and release to come.
func (l *Ledger) mayBeNewWork(r, other Record) bool {
	laterBundle := other.Key != r.Key && l.header.UnknownPast.mayBeNew(r)
	return other.Version < r.Version || laterBundle
}
