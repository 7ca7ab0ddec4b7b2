package effect

import (
	"fmt"
	"time"

	"pawl/internal/wire/reason"
)

// Action is what to do next about an effect.
type Action string

// The actions of a Step.
const (
	// Finish means that the effect is done, and the record has its receipt.
	Finish Action = "finish"
	// Send means that a dispatch is safe: revalidate, save Sending, dispatch.
	Send Action = "send"
	// Query means that a query can resolve the effect, once Step.Wait has passed.
	Query Action = "ask"
	// Stop means that the effect fails for Step.Why.
	Stop Action = "stop"
)

// Step is a decision. A caller may always decline to send or to wait: it then
// saves Record and fails with Why, as for Stop.
type Step struct {
	Action Action
	Record Record
	Wait   time.Duration
	Why    *reason.Reason
}

// NeedsQuery reports whether Decide wants the target's answer.
func NeedsQuery(r Record, q Request) bool {
	if !q.Contract.Queryable || r.conflicts(q) || r.needsNewerPawl() {
		return false
	}
	return r.State != Done || q.Recheck || q.Class == Assign
}

// Decide is the replay table. The caller holds the key's lock, and has called
// SendersGone unless a process of the latest dispatch still runs. The moment is when the query began.
func Decide(r Record, q Request, queried Answer, at Moment) Step {
	queried = r.Believed(queried)
	switch {
	case r.conflicts(q):
		return Step{Action: Stop, Record: r, Why: r.conflict()}
	case r.needsNewerPawl():
		return Step{Action: Stop, Record: r, Why: r.unresolvedReason("only a newer Pawl understands its record")}
	case r.awaitsOriginal():
		return decideAwaitingOriginal(r, queried, at)
	case q.Class == Assign:
		return decideAssign(r, q, queried, at)
	case r.State == Planned:
		r.Class, r.Fingerprint = q.Class, q.Fingerprint
		return decidePlanned(r, queried, at)
	case r.State == Done:
		return decideDone(r, q, queried, at)
	}
	return decideInDoubt(r.interrupted(at), q, queried, at)
}

// ApplyQuery is Decide for a caller that only queries. Without an answer it
// changes nothing, except to call an abandoned dispatch unresolved.
func ApplyQuery(r Record, q Request, queried Answer, at Moment) Record {
	switch {
	case queried.Outcome != "" && queried.Outcome != OutcomeUnknown:
		return Decide(r, q, queried, at).Record
	case r.State == InFlight && !r.needsNewerPawl():
		return r.interrupted(at).unresolved(r.unresolvedReason("%s", r.cause()), at)
	}
	return r.interrupted(at)
}

// conflicts reports whether the key has been used for something else. An
// assignment is meant to take new values, and nothing binds a planned record.
func (r Record) conflicts(q Request) bool {
	reassigns := r.Class == Assign && q.Class == Assign
	if r.State == Planned || reassigns {
		return false
	}
	return r.Fingerprint != q.Fingerprint || r.Class.AtMostOnce() != q.Class.AtMostOnce()
}

func (r Record) conflict() *reason.Reason {
	return reason.EffectConflict.Because("effect %s conflicts with its record: version %d for this %s is %s with other inputs",
		r.Name, r.Version, r.Scope.Per, r.State)
}

func (r Record) targetConflict(answer Answer) *reason.Reason {
	return reason.EffectConflict.Because("effect %s conflicts at its target, which knows the key with other inputs (%s)", r.Name, answer.Detail)
}

func (r Record) unanswered(answer Answer) *reason.Reason {
	return reason.QueryUnanswered.Because("effect %s was not sent: its query got no answer (%s)", r.Name, answer.Detail)
}

func decidePlanned(r Record, queried Answer, at Moment) Step {
	switch queried.Outcome {
	case OutcomeDone:
		return finish(r.done(queried.Receipt, "the query found it done", at))
	case OutcomeConflict:
		return stop(r.planned(r.targetConflict(queried), at))
	case OutcomeUnknown:
		return stop(r.planned(r.unanswered(queried), at)).orRetry(queried)
	default:
		r.AbsentForm = queried.Form
		return Step{Action: Send, Record: r, Why: r.Reason()}
	}
}

func decideDone(r Record, q Request, queried Answer, at Moment) Step {
	switch queried.Outcome {
	case OutcomeAbsent:
		// A new number, or the resolution that made it done could be replayed.
		r.Dispatch++
		r.Doubt = &Doubt{Contract: q.Contract, Target: q.Target, Probe: q.Probe, Last: at.Now}
		return stop(r.contradicted("it was done, but a recheck found it absent", at))
	case OutcomeConflict:
		return Step{Action: Stop, Record: r, Why: r.targetConflict(queried)}
	case OutcomeUnknown:
		why := reason.QueryUnanswered.Because("effect %s is done, but its recheck got no answer (%s)", r.Name, queried.Detail)
		return Step{Action: Stop, Record: r, Why: why}.orRetry(queried)
	default:
		return finish(r)
	}
}

// decideAssign believes only the target: a downgrade may have undone what the
// record calls done.
func decideAssign(r Record, q Request, queried Answer, at Moment) Step {
	if queried.Outcome == OutcomeDone && r.State == Done && r.Fingerprint == q.Fingerprint {
		return finish(r)
	}
	if queried.Outcome == OutcomeUnknown && r.InDoubt() {
		return stop(r.unresolved(r.unresolvedReason("it ran, and its query got no answer (%s)", queried.Detail).Then("install again"), at))
	}
	r.Class, r.Fingerprint = q.Class, q.Fingerprint
	if queried.Outcome == OutcomeAbsent && r.State != Planned {
		r = r.planned(r.provenAbsent(), at)
	}
	return decidePlanned(r, queried, at)
}

func decideInDoubt(r Record, q Request, queried Answer, at Moment) Step {
	switch queried.Outcome {
	case OutcomeDone:
		return finish(r.done(queried.Receipt, "the query found it done", at))
	case OutcomeConflict:
		return stop(r.unresolved(r.targetConflict(queried).Then("%s", r.ResolveCommand()), at))
	default:
	}
	obstacle := r.whyUnreliable(q, at)
	if obstacle != "" {
		return stop(r.unresolved(r.unresolvedReason("%s, and %s", r.cause(), obstacle), at))
	}
	contract := r.Doubt.Contract.intersect(q.Contract)
	if resolvable := contract.Keyed || q.Contract.Queryable; resolvable && r.Doubt.sending() {
		r = r.stillRunning(at)
		return Step{Action: Query, Record: r, Why: r.Why}
	}
	wait := millis(contract.SettleMillis) - r.Doubt.idleFor(at.Now)
	step := Step{Action: Query}
	switch {
	case queried.Outcome == OutcomeAbsent && wait <= 0:
		r = r.planned(r.provenAbsent(), at)
		r.AbsentForm = queried.Form
		return Step{Action: Send, Record: r, Why: r.Why}
	case contract.Keyed:
		step.Action, obstacle = Send, "its target has not confirmed it yet; a retry sends the same key"
	case queried.Outcome == OutcomeAbsent:
		step.Wait, obstacle = wait, fmt.Sprintf("it is absent, but a request can take %s to land", millis(contract.SettleMillis))
	case queried.Outcome == OutcomeUnknown:
		obstacle = fmt.Sprintf("its query got no answer (%s)", queried.Detail)
	default:
		return stop(r.unresolved(r.unresolvedReason("%s, and its target has neither keys nor a query", r.cause()), at))
	}
	why := r.unresolvedReason("%s, and %s", r.cause(), obstacle)
	step.Record = r.unresolved(why.Then("install again, or %s", why.Next), at)
	step.Why = step.Record.Why
	return step
}

func (r Record) provenAbsent() *reason.Reason {
	if r.State == Done {
		return reason.EffectNotDone.Because("effect %s is not done: the query finds it absent", r.Name)
	}
	return reason.EffectNotDone.Because("effect %s is not done: %s, and the query finds it absent", r.Name, r.cause())
}

func finish(r Record) Step {
	r.AbsentForm = ""
	return Step{Action: Finish, Record: r}
}

func stop(r Record) Step { return Step{Action: Stop, Record: r, Why: r.Why} }

// orRetry turns a stop into another round if the target has said when to come back.
func (s Step) orRetry(answer Answer) Step {
	if answer.RetryAfter > 0 {
		s.Action = Query
	}
	return s
}
