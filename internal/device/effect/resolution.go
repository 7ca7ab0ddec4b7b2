package effect

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// Verdict is what an operator found out about an effect.
type Verdict string

// The verdicts of a resolution.
const (
	VerdictDone    Verdict = "done"
	VerdictNotDone Verdict = "not-done"
)

// Resolution is an operator's verdict on an effect as it stood after one dispatch.
type Resolution struct {
	Ledger   string  `json:"-"`
	Key      Key     `json:"-"`
	Dispatch uint64  `json:"dispatch"`
	Verdict  Verdict `json:"verdict"`
	By       string  `json:"by"`
	Reason   string  `json:"reason"`

	Unknown jsontext.Value `json:",embed"`
}

// Resolve applies a verdict, and changes the ledger only if the entry says
// Accepted. The caller holds the key's lock. An error means a damaged record.
func (l *Ledger) Resolve(v Resolution, now clock.Instant) (reason.Entry, error) {
	r, found, err := l.Find(v.Key)
	if err != nil {
		return reason.Entry{}, err
	}
	repeated := slices.ContainsFunc(r.Resolutions, func(old Resolution) bool { return old.Dispatch == v.Dispatch && old.Verdict == v.Verdict })
	switch {
	case v.Verdict != VerdictDone && v.Verdict != VerdictNotDone:
		return reason.ResolutionForeign.Because("the verdict on an effect is %q or %q, not %q", VerdictDone, VerdictNotDone, v.Verdict).Entry(reason.Rejected), nil
	case v.Ledger != l.header.ID:
		return reason.ResolutionForeign.Because("the resolution is for ledger %s, and this is ledger %s", v.Ledger, l.header.ID).Entry(reason.Rejected), nil
	case !found:
		return reason.ResolutionForeign.Because("the ledger has no effect with key %s", v.Key).Entry(reason.Rejected), nil
	case v.Dispatch > r.Dispatch:
		return r.Entry(reason.Rejected, reason.ResolutionForeign.Because("effect %s is at dispatch %d, not %d", r.Name, r.Dispatch, v.Dispatch)), nil
	case repeated, v.Verdict == VerdictDone && r.State == Done, v.Verdict == VerdictNotDone && r.State == Planned:
		return r.Entry(reason.Duplicate, reason.EffectResolved.Because("the verdict %s on dispatch %d of effect %s is no news; the effect is %s", v.Verdict, v.Dispatch, r.Name, r.State)), nil
	case v.Dispatch < r.Dispatch:
		return r.Entry(reason.Superseded, reason.ResolutionStale.Because("the verdict is on dispatch %d of effect %s, which is now at dispatch %d", v.Dispatch, r.Name, r.Dispatch)), nil
	case r.State == Done:
		return r.Entry(reason.Conflict, reason.ResolutionContradicted.Because("effect %s is done, and a verdict cannot make it run again", r.Name)), nil
	}
	if v.Verdict == VerdictNotDone {
		l.noteNeverRan(r)
		if r.Scope.Per == PerDevice {
			r.AskedIn = "" // The operator now asks too. Work of any other scope ends with its bundle.
		}
	}
	r = r.resolved(v, "resolved", Moment{Now: now, Attempt: r.Attempt})
	return r.Entry(reason.Accepted, reason.EffectResolved.Because("%s", v.describe("resolved", r.Name))), l.Put(r)
}

// resolved ends the record's doubt. verb is how the operator gave the verdict.
func (r Record) resolved(v Resolution, verb string, at Moment) Record {
	v.By, v.Reason = reason.Clip(v.By, maxEventTextBytes), reason.Clip(v.Reason, reason.MaxTextBytes)
	r.Resolutions = append(slices.Clip(r.Resolutions), v)
	if v.Verdict == VerdictDone {
		return r.done(r.Receipt, v.describe(verb, r.Name), at)
	}
	r.FirstSent = nil
	return r.planned(reason.EffectNotDone.Because("%s", v.describe(verb, r.Name)), at)
}

func (v Resolution) describe(verb, effect string) string {
	return fmt.Sprintf("%s %s effect %s as %s: %s", v.By, verb, effect, v.Verdict, v.Reason)
}

// Dismiss stops a planned effect from showing as owed, as when its release was
// abandoned. A plan that asks for it again still runs it.
func (r Record) Dismiss(by, why string, now clock.Instant) (Record, reason.Entry, error) {
	if r.State != Planned {
		return r, reason.Entry{}, reason.ResolutionContradicted.Because("effect %s is %s; only an owed effect can be dismissed", r.Name, r.State).
			Then("pawl effect show %s", r.Key.Short())
	}
	r = r.dismissed(reason.EffectResolved.Because("%s dismissed effect %s: %s", by, r.Name, why), now)
	return r, r.Entry(reason.Accepted, r.Why), nil
}

func (r Record) dismissed(why *reason.Reason, now clock.Instant) Record {
	r.Dismissed, r.Why = true, why
	return r.setState(Planned, why.Text, Moment{Now: now, Attempt: r.Attempt})
}
