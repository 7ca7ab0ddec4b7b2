package effect

import (
	"fmt"
	"time"

	"pawl/internal/platform/clock"
)

// whyUnreliable says why the target's memory cannot be relied on for the dispatches
// in doubt, or is empty if it can. Both a repeated key and an "absent" depend on it.
func (r Record) whyUnreliable(q Request, at Moment) string {
	switch {
	case r.Doubt.Contradicted:
		return "a target that contradicts itself proves nothing"
	case r.Doubt.Target != "" && r.Doubt.Target != q.Target:
		return "the plan now names another target, which cannot speak for the first"
	}
	return r.whyKeyExpired(r.Doubt.Contract.intersect(q.Contract), at.Now)
}

// whyKeyExpired says why the target may no longer know the key, or is empty if it
// provably does.
func (r Record) whyKeyExpired(contract Contract, now clock.Instant) string {
	lifetime := millis(contract.LifetimeMillis)
	if lifetime == 0 {
		return ""
	}
	if r.FirstSent == nil {
		return fmt.Sprintf("its target forgets keys after %s", lifetime)
	}
	left, proven := r.timeLeft(contract, now)
	if !proven {
		return fmt.Sprintf("without a trusted clock nothing proves that its key is younger than %s", lifetime)
	}
	// A call is not begun with hardly any time to finish.
	if left <= min(contract.Timeout(), lifetime/10) {
		return fmt.Sprintf("its key_lifetime of %s is over", lifetime)
	}
	return ""
}

// timeLeft is how long a call can go on and still land inside the key's lifetime.
func (r Record) timeLeft(contract Contract, now clock.Instant) (left time.Duration, proven bool) {
	age, proven := now.Since(*r.FirstSent)
	return millis(contract.LifetimeMillis-contract.SettleMillis) - age, proven
}

// TimeLimit bounds the next query or dispatch. One that relies on the target's
// memory of an earlier dispatch must be over before that memory may be.
func (r Record) TimeLimit(q Request, at Moment) time.Duration {
	if r.Doubt == nil || r.whyUnreliable(q, at) != "" {
		return q.Contract.Timeout()
	}
	contract := r.Doubt.Contract.intersect(q.Contract)
	if contract.LifetimeMillis == 0 {
		return contract.Timeout()
	}
	left, _ := r.timeLeft(contract, at.Now)
	return min(left, contract.Timeout())
}

// idleFor is a lower bound on the time since anything was last being sent.
func (d *Doubt) idleFor(now clock.Instant) time.Duration {
	idle := max(now.AtLeastSince(d.Last)-millis(d.SendingMillis), 0)
	if now.Boot != d.Last.Boot {
		return max(idle, now.Uptime())
	}
	return idle
}

// interrupted notes that the dispatch of an in-flight record is over. Nobody
// saw it end, but it has by now, since the caller holds the key's lock.
func (r Record) interrupted(at Moment) Record {
	if r.State != InFlight || r.Doubt.idleFor(at.Now) > 0 {
		return r
	}
	return r.withDoubt(func(d *Doubt) { d.Last, d.SendingMillis = at.Now, 0 })
}

// Overdue is a record in doubt whose command has outlived both its hook and
// the time-out of the next one, and still holds the key's lock.
func (r Record) Overdue(at Moment) Record {
	if r.needsNewerPawl() {
		return r
	}
	r = r.withDoubt(func(d *Doubt) { d.Last, d.SendingMillis = at.Now, d.Contract.TimeoutMillis })
	return r.unresolved(r.unresolvedReason("a command of dispatch %d is still running", r.Dispatch).
		Then("wait for it, or end it; then install again, or run: %s", r.ResolveCommand()), at)
}

func (r Record) cause() string {
	if r.Doubt == nil || r.Doubt.Cause == "" {
		return fmt.Sprintf("dispatch %d has no recorded outcome", r.Dispatch)
	}
	return r.Doubt.Cause
}

func (r Record) contradicted(cause string, at Moment) Record {
	r = r.withDoubt(func(d *Doubt) { d.Cause, d.Contradicted = cause, true })
	return r.unresolved(r.unresolvedReason("%s", cause), at)
}

// retryCanSettle reports whether running the same plan again could get past
// this record without an operator.
func (r Record) retryCanSettle(now clock.Instant) bool {
	if r.needsNewerPawl() {
		return false
	}
	contract := r.Doubt.Contract
	if contract.Optional || contract.Queryable {
		return true
	}
	return contract.Keyed && r.whyUnreliable(Request{Contract: contract, Target: r.Doubt.Target}, Moment{Now: now}) == ""
}
