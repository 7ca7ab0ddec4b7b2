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
	if r.awaitsOriginal() {
		return contract.Optional
	}
	if contract.Optional || contract.Queryable {
		return true
	}
	return contract.Keyed && r.whyUnreliable(Request{Contract: contract, Target: r.Doubt.Target}, Moment{Now: now}) == ""
}
