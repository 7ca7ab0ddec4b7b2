package hook

import (
	"context"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

// Bounds on resolving a lost reply inside one call.
const (
	// MaxDispatches is how often one call sends an effect that is safe to send again.
	MaxDispatches = 3
	// MaxSettleWait is the longest settle time, or Retry-After, that a call sits out.
	MaxSettleWait = time.Minute

	maxUnanswered = 3
	minQueryDelay = 200 * time.Millisecond
	maxQueryDelay = 5 * time.Second
)

// effectRun is one ledgered effect on its way through the replay table.
type effectRun struct {
	*session
	boundEffect
	// lock is the key's, during a round.
	lock durable.Lock
	// mayStillRun is set if a process of the last dispatch may still be at work.
	mayStillRun            bool
	dispatches, unanswered int
	delay                  time.Duration
	// awaited is the time spent in awaitSenders.
	awaited time.Duration
	// retryAfter is the pause that the target's last answer asked for.
	retryAfter time.Duration
	// putOff is set once the target wants no dispatch for longer than a call waits.
	putOff bool
}

// runLedgered goes round the replay table until the effect is done or cannot be
// resolved in this call. An error means that the state could not be read or saved.
func (s *session) runLedgered(ctx context.Context, b boundEffect) (Result, error) {
	r := &effectRun{session: s, boundEffect: b, delay: minQueryDelay}
	step, decided, err := r.decideWithoutLock()
	for err == nil && !decided {
		step, err = r.round(ctx)
		if err == nil && step.Action == effect.Query {
			err = r.awaitSenders(ctx, step.Record)
		}
		decided = step.Action != effect.Query || !r.wait(ctx, step.Wait)
	}
	result := resultOf(step.Record)
	result.Name, result.Class, result.Dispatches, result.Why = b.Name, b.Class, r.dispatches, s.withResolutionHint(step)
	return result, err
}

func resultOf(record effect.Record) Result {
	return Result{Name: record.Name, Class: record.Class, Key: record.Key, State: record.State, Receipt: record.Receipt, Why: record.Reason()}
}

// decideWithoutLock decides what needs neither the key's lock nor the target: a replay, a
// conflict with a receipt, and a compensation that has nothing to make up for.
// It sends nothing, so the ledger need not be read again for it.
func (r *effectRun) decideWithoutLock() (step effect.Step, decided bool, err error) {
	at, err := r.moment()
	if err != nil {
		return step, false, err
	}
	record, err := r.lastLedger.Open(r.boundEffect.request, at)
	if err != nil {
		return step, false, err
	}
	if record.State == effect.Done && !effect.NeedsQuery(record, r.boundEffect.request) {
		return effect.Decide(record, r.boundEffect.request, effect.Answer{}, at), true, nil
	}
	if r.Compensates == "" {
		return step, false, nil
	}
	step = effect.Step{Action: effect.Stop, Record: effect.Record{State: effect.Planned}}
	switch due, err := r.lastLedger.Compensable(r.boundEffect.request); {
	case reason.Is(err, reason.EffectUnresolved):
		step.Why = reason.Of(err)
	case err != nil || due:
		return step, false, err
	default:
		step.Why = reason.EffectSkipped.Because("effect %s is skipped: %s, which it compensates, is not done on this device", r.Name, r.Compensates)
	}
	return step, true, nil
}

// round takes the key's lock, decides once, acts on that, and saves the result.
func (r *effectRun) round(ctx context.Context) (step effect.Step, err error) {
	if r.lock, err = r.Store.LockKey(ctx, r.boundEffect.request.Key(), r.Timeout.Duration); reason.Is(err, reason.EffectRunning) {
		return r.lockTimedOut(ctx, reason.Of(err))
	} else if err != nil {
		return step, err
	}
	defer func() {
		if r.mayStillRun {
			// The next round then waits for it, as a later hook would.
			r.lock.Abandon()
		} else {
			r.lock.Release()
		}
		r.mayStillRun = false
	}()
	ledger, at, err := r.readLedger(ctx)
	if err != nil {
		return step, err
	}
	record, err := ledger.Open(r.boundEffect.request, at)
	if err != nil {
		return step, err
	}
	if record, at, err = r.lookForSenders(record, at); err != nil {
		return step, err
	}
	var queried effect.Answer
	if effect.NeedsQuery(record, r.boundEffect.request) {
		queried = r.call(ctx, limitQuery(*r.query, record, r.boundEffect.request, at))
	}
	step = effect.Decide(record, r.boundEffect.request, queried, at)
	foundDone := false
	if step.Action == effect.Send && r.mayDispatch() {
		if step, err = r.send(ctx, step, at); err != nil {
			return step, err
		}
	} else if step.Action == effect.Finish && record.InDoubt() {
		r.log(reason.EffectDone.Because("effect %s was in doubt, and its query finds it done", r.Name), r.Name, record.Key)
		foundDone = true
	}
	saved := step.Record
	if r.point.IsStage() {
		saved = saved.ToBeRetried(record)
	}
	if err := r.save(ctx, at, saved); err != nil {
		return step, err
	}
	if isNews := record.State != effect.Done || r.dispatches > 0; step.Action == effect.Finish && isNews && !foundDone {
		r.logDone(r.boundEffect, record.Key)
	}
	return step, nil
}

// mayDispatch allows an assignment one dispatch: its failure is no lost reply,
// since the query says at once how things stand.
func (r *effectRun) mayDispatch() bool {
	if r.Class == effect.Assign {
		return r.dispatches == 0
	}
	return r.dispatches < MaxDispatches && !r.putOff
}

// call calls the target, and notes when it wants to hear from the device again.
func (r *effectRun) call(ctx context.Context, call runner.Call) effect.Answer {
	call.Device = string(r.Device)
	answer := r.callTarget(ctx, call)
	r.retryAfter = answer.RetryAfter
	if call.Purpose == runner.Dispatch && answer.RetryAfter > MaxSettleWait {
		// A query can still find that this dispatch has landed.
		r.putOff, r.retryAfter = true, 0
	}
	return answer
}

// lockTimedOut ends the wait for a process that holds the key's lock.
func (r *effectRun) lockTimedOut(ctx context.Context, why *reason.Reason) (step effect.Step, err error) {
	at, err := r.moment()
	if err != nil {
		return step, err
	}
	step = effect.Step{Action: effect.Stop, Why: why}
	err = r.Store.UpdateLedger(ctx, func(ledger *effect.Ledger) (err error) {
		if step.Record, err = ledger.Open(r.boundEffect.request, at); err != nil || !step.Record.InDoubt() {
			return err
		}
		step.Record = step.Record.Overdue(at)
		step.Why = step.Record.Reason()
		return ledger.Put(step.Record)
	})
	return step, err
}

// send carries out a Step that says Send, unless something now speaks against it.
func (r *effectRun) send(ctx context.Context, step effect.Step, at effect.Moment) (effect.Step, error) {
	decline := func(why *reason.Reason) (effect.Step, error) {
		return effect.Step{Action: effect.Stop, Record: step.Record.Stopped(why, at), Why: why}, nil
	}
	if r.precondition != nil {
		if why := whyNotNow(r.Name, r.callTarget(ctx, *r.precondition)); why != nil {
			return decline(why)
		}
	}
	now, err := r.moment()
	if err != nil {
		return step, err
	}
	if step.Record.InDoubt() {
		// The key may have lapsed while the query or the precondition ran.
		if again := effect.Decide(step.Record, r.boundEffect.request, effect.Answer{}, now); again.Action != effect.Send {
			return again, nil
		}
	}
	dispatch := withTimeout(step.Record.TimeLimit(r.boundEffect.request, now), r.withKeyLock(*r.dispatch))
	sending, refusal, err := r.commitInFlight(ctx, step.Record, r.boundEffect)
	if err != nil {
		return step, err
	} else if refusal != nil {
		return decline(refusal)
	}

	if dispatch.Command != nil {
		dispatch.Command.Tag = sending.Doubt.Tag
	}
	r.dispatches++
	sent := r.call(ctx, dispatch)
	r.mayStillRun = sent.Outcome == effect.OutcomeUnknown
	ended, err := r.moment()
	if err != nil {
		return step, err
	}
	step = effect.Sent(sending, r.boundEffect.request, sent, ended)
	if sent.Outcome != effect.OutcomeDone || step.Action != effect.Query {
		return step, nil
	}
	return r.verify(ctx, step.Record, sent)
}

// verify asks the target about a dispatch that it called done.
func (r *effectRun) verify(ctx context.Context, record effect.Record, sent effect.Answer) (effect.Step, error) {
	for {
		at, err := r.moment()
		if err != nil {
			return effect.Step{}, err
		}
		step := effect.Verify(record, r.boundEffect.request, sent, r.call(ctx, *r.query), at)
		if step.Action != effect.Query {
			return step, nil
		}
		// That the target said "done" must outlast a power cut during the wait.
		if err := r.save(ctx, at, step.Record); err != nil || !r.wait(ctx, step.Wait) {
			step.Action = effect.Stop
			return step, err
		}
	}
}

// limitQuery makes a query end while the target still remembers the key.
func limitQuery(query runner.Call, record effect.Record, q effect.Request, at effect.Moment) runner.Call {
	query.Within = record.InquiryLimit(q, at)
	return withTimeout(record.TimeLimit(q, at), query)
}

func withTimeout(limit time.Duration, call runner.Call) runner.Call {
	call.Timeout = min(call.Timeout, limit)
	return call
}

// withKeyLock gives a command the key's lock.
func (r *effectRun) withKeyLock(call runner.Call) runner.Call {
	if call.Command != nil {
		command := *call.Command
		command.Lock = r.lock.Inheritable()
		call.Command = &command
	}
	return call
}

// wait pauses before the next round, and reports whether there is to be one.
// settling is what is left of the settle time, or zero after a missing answer.
func (r *effectRun) wait(ctx context.Context, settling time.Duration) bool {
	delay := r.delay
	r.delay = min(2*r.delay, maxQueryDelay)
	if settling > 0 {
		delay = min(delay, settling)
	} else {
		r.unanswered++
	}
	tooLong := max(settling, r.retryAfter) > MaxSettleWait
	nothingToTry := r.query == nil && !r.mayDispatch()
	if tooLong || nothingToTry || r.unanswered > maxUnanswered {
		return false
	}
	return r.Clock.Sleep(ctx, max(delay, r.retryAfter)) == nil
}
