package effect

import (
	"cmp"
	"fmt"

	"pawl/internal/wire/reason"
)

// Sending is the record that must be durable before a dispatch. It follows a
// Step that says Send.
func (r Record) Sending(q Request, at Moment) Record {
	earlier := r.InDoubt()
	if !earlier {
		r.Doubt, r.Values = &Doubt{Contract: q.Contract}, q.Values
		// Every earlier dispatch did nothing, so a key that has lapsed starts afresh.
		if r.FirstSent == nil || r.whyKeyExpired(q.Contract, at.Now) != "" {
			r.FirstSent = &at.Now
		}
	}
	r = r.withDoubt(func(d *Doubt) {
		d.Contract, d.Target, d.Probe = d.Contract.intersect(q.Contract), q.Target, q.Probe
		d.Last, d.SendingMillis = at.Now, unboundedMillis
		d.Earlier, d.Cause = earlier, ""
	})
	r.Dispatch++
	r.Why, r.Dismissed = nil, false
	return r.setState(InFlight, "", at)
}

// Sent decides on the outcome of the dispatch that Sending announced.
//
// Query after OutcomeDone means that the target's word is to be checked with
// Verify. Query after any other outcome means that Decide may yet resolve it.
func Sent(r Record, q Request, sent Answer, at Moment) Step {
	r = r.returned(sent, at)
	var cause string
	switch {
	case sent.Outcome == OutcomeDone && q.Contract.Queryable:
		return Step{Action: Query, Record: r}
	case sent.Outcome == OutcomeDone:
		return finish(r.done(sent.Receipt, "", at))
	case sent.Outcome == OutcomeConflict && r.Doubt.Earlier:
		return stop(r.unresolved(r.targetConflict(sent).Then("%s", r.ResolveCommand()), at))
	case sent.Outcome == OutcomeConflict:
		return stop(r.planned(r.targetConflict(sent), at))
	case sent.Outcome == OutcomeAbsent && !r.Doubt.Earlier:
		r.FirstSent = nil
		return stop(r.planned(reason.EffectNotDone.Because("effect %s was not done (%s)", r.Name, sent.Detail), at)).orRetry(sent)
	case sent.Outcome == OutcomeAbsent:
		cause = fmt.Sprintf("dispatch %d did nothing (%s), but an earlier one has no known outcome", r.Dispatch, sent.Detail)
	default:
		cause = fmt.Sprintf("dispatch %d has no known outcome (%s)", r.Dispatch, sent.Detail)
	}
	r = r.withDoubt(func(d *Doubt) { d.Cause = reason.Clip(cause, maxEventTextBytes) })
	step := stop(r.unresolved(r.unresolvedReason("%s", r.cause()), at))
	if q.Contract.Keyed || q.Contract.Queryable {
		step.Action = Query
	}
	return step
}

// Verify decides on the query that follows a dispatch which the target called
// done. The moment is when the query began.
func Verify(r Record, q Request, sent, queried Answer, at Moment) Step {
	queried = r.Believed(queried)
	switch {
	case queried.Outcome == OutcomeDone:
		return finish(r.done(cmp.Or(sent.Receipt, queried.Receipt), "", at))
	case q.Class == Assign && queried.Outcome == OutcomeAbsent:
		return stop(r.planned(reason.EffectNotDone.Because("effect %s is not done: it ran without error, but the query finds it absent", r.Name), at))
	case q.Class == Assign:
		return decideAssign(r, q, queried, at)
	case queried.CatchAll && queried.Form == sent.Form:
		// Whatever says done to every query may have answered the dispatch too.
		r = r.withDoubt(func(d *Doubt) {
			d.Cause = fmt.Sprintf("dispatch %d was answered (%s), but so is a query about something that was never sent", r.Dispatch, sent.Detail)
		})
		return stop(r.unresolved(r.unresolvedReason("%s", r.cause()), at))
	case queried.Outcome == OutcomeUnknown:
		// The target has said "done", and nothing contradicts it.
		return finish(r.done(sent.Receipt, fmt.Sprintf("the query that followed got no answer (%s)", queried.Detail), at))
	}
	r.Receipt = reason.Clip(sent.Receipt, MaxReceiptBytes)
	step := stop(r.contradicted(fmt.Sprintf("the target accepted dispatch %d, but its query does not find it done", r.Dispatch), at))
	if wait := millis(q.Contract.SettleMillis) - r.Doubt.idleFor(at.Now); queried.Outcome == OutcomeAbsent && wait > 0 {
		step.Action, step.Wait = Query, wait
	}
	return step
}
