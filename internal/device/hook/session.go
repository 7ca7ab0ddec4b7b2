package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/wire/reason"
)

// session is one call of a hook or a stage.
type session struct {
	Runner
	plan  *plan.Plan
	point plan.Point

	// ledgered is whether the call uses the ledger.
	ledgered bool
	// hasLedger is whether it has one, if only for a trace.
	hasLedger bool
	// version is that of the bundle, or of the running system in a stage. It may not be known.
	version string
	// counts are what RAUC has installed, with this install. They ride on a commit, as expected does.
	counts effect.InstallCounts
	// lastLedger is the ledger as the call last read or saved it.
	lastLedger effect.Ledger
	// owner is the attempt that this call belongs to.
	owner campaign.EffectOwner
	// onTrial is whether a stage runs in a slot that has yet to be confirmed.
	onTrial bool

	// expected are the requests to be marked as owed. They ride on the first
	// commit that the call makes anyway.
	expected []effect.Request
	// trace changes which hook calls are owed. It rides along in the same way.
	trace func(*effect.Ledger, effect.Moment) error
	// entries go to the log in one commit at the end.
	entries []reason.Entry
	report  Report
	// printed is the output of the effect under way.
	printed printed
	// loggedFailure is the failure that entries already has.
	loggedFailure error
}

func (s *session) moment() (effect.Moment, error) {
	now, err := s.Clock.Now()
	return effect.Moment{Now: now, Attempt: string(s.owner.Attempt)}, err
}

func (s *session) readLedger(ctx context.Context) (*effect.Ledger, effect.Moment, error) {
	at, err := s.moment()
	if err != nil {
		return nil, at, err
	}
	ledger, err := s.Store.Ledger(ctx)
	if err == nil {
		s.lastLedger = *ledger
	}
	return ledger, at, err
}

// save commits records, and the expectations that still wait. It is not called
// off with the context: what a target has said must reach the disk.
func (s *session) save(ctx context.Context, at effect.Moment, records ...effect.Record) error {
	err := s.Store.UpdateLedger(context.WithoutCancel(ctx), func(ledger *effect.Ledger) error {
		for _, request := range s.expected {
			if err := ledger.Expect(request, at); err != nil {
				return err
			}
		}
		if s.trace != nil {
			if err := s.trace(ledger, at); err != nil {
				return err
			}
		}
		for _, record := range records {
			if at.Attempt != "" {
				record.Attempt = at.Attempt
			}
			if err := ledger.Put(record); err != nil {
				return err
			}
		}
		ledger.NoteInstalls(s.counts)
		s.lastLedger = *ledger // A commit that fails ends the call.
		return nil
	})
	if err == nil {
		s.expected, s.trace, s.counts = nil, nil, nil
	}
	return err
}

// addResult adds an effect's result to the report, and to the log if it is a failure.
func (s *session) addResult(result Result) {
	s.report.Effects = append(s.report.Effects, result)
	if result.Why == nil {
		return
	}
	s.log(result.Why, result.Name, result.Key)
	s.entries[len(s.entries)-1].Output = s.printed.output()
}

func (s *session) log(why *reason.Reason, name string, key effect.Key) {
	s.entries, s.loggedFailure = append(s.entries, s.entry(DecisionFor(why), why, name, key)), why
}

// logDone logs that this call has finished an effect, for the fleet's history. That costs a
// commit, which is spared where there is no fleet, and for what runs again at every boot.
func (s *session) logDone(b boundEffect, key effect.Key) {
	routine := s.point == plan.Boot && !s.onTrial && !b.Class.AtMostOnce()
	if s.HasFleet && b.HasSideEffects() && !routine {
		s.entries = append(s.entries, s.entry(reason.Decision(effect.Done), reason.EffectDone.Because("effect %s is done", b.Name), b.Name, key))
	}
}

func (s *session) entry(decision reason.Decision, why *reason.Reason, name string, key effect.Key) reason.Entry {
	entry := why.Entry(decision)
	entry.Effect, entry.Name, entry.Attempt = string(key), name, string(s.owner.Attempt)
	if name != "" && entry.Attempt == "" {
		if entry.During = reason.DuringInstall; s.point.IsStage() {
			entry.During = reason.DuringStage
		}
	}
	return entry
}

// DecisionFor is the word under which the log has a hook's reason.
func DecisionFor(why *reason.Reason) reason.Decision {
	switch why.Code.Exit() {
	case reason.ExitOK:
		return reason.Noted
	case reason.ExitNotDone:
		return reason.Deferred
	case reason.ExitUnresolved:
		return reason.Decision(effect.Unresolved)
	case reason.ExitConflict:
		return reason.Conflict
	case reason.ExitSuperseded:
		return reason.Superseded
	default:
		return reason.Rejected
	}
}

// close saves what is still owed and why the call ended.
func (s *session) close(ctx context.Context, failure error) (Report, error) {
	ctx = context.WithoutCancel(ctx)
	if errors.Is(failure, context.Canceled) {
		failure = reason.HookStopped.Because("Pawl was told to stop, and sent nothing more")
	}
	if len(s.expected) > 0 || s.trace != nil || s.counts != nil {
		at, err := s.moment()
		if err == nil {
			err = s.save(ctx, at)
		}
		if failure == nil && s.ledgered {
			failure = err
		}
	}
	// A stage that fails is soon run again, and must not wear the flash while it waits.
	waiting := failure != nil && s.point.IsStage()
	if s.ledgered && !waiting {
		s.Store.PruneKeyLocks(&s.lastLedger)
	}
	if failure != nil && !errors.Is(failure, s.loggedFailure) {
		s.log(reason.Of(failure), "", "")
	}
	if s.Store == nil || len(s.entries) == 0 || !s.Store.Exists() {
		return s.report, failure
	}
	log := s.Store.Log
	if s.point.IsStage() { // A boot stage that passes is run again too, for as long as the health check fails.
		log = s.Store.LogNews
	}
	// A log that cannot be written does not change how the effects stand.
	if err := log(ctx, s.entries...); err != nil && failure != nil {
		failure = fmt.Errorf("%w (not logged: %s)", failure, err.Error())
	}
	return s.report, failure
}

// runAll runs effects in order, until one fails that the plan cannot do without.
func (s *session) runAll(ctx context.Context, effects []boundEffect) error {
	s.expect(effects)
	for _, b := range effects {
		result, err := s.runOne(ctx, b)
		if err != nil {
			return err
		}
		s.addResult(result)
		why := result.Why
		if failed := why != nil && why.Code.Exit() != reason.ExitOK; !failed {
			continue
		}
		if !b.Optional() || abortsHook(why) {
			return why
		}
	}
	return nil
}

func (s *session) runOne(ctx context.Context, b boundEffect) (Result, error) {
	s.printed = printed{}
	if !b.Class.Ledgered() {
		return s.runUnledgered(ctx, b), nil
	}
	result, err := s.runLedgered(ctx, b)
	if err == nil && result.Dispatches == 0 {
		s.noteReusedReceipt(b)
	}
	return result, err
}

// abortsHook is true of failures that are about the install, not one effect.
func abortsHook(why *reason.Reason) bool {
	return slices.Contains([]reason.Code{reason.InstallerGone, reason.EffectSuperseded, reason.HookStopped}, why.Code)
}

// expect marks effects as owed until they are done. A compensation is owed only
// where its original is done, which is not known before its turn.
func (s *session) expect(effects []boundEffect) {
	for _, b := range effects {
		if b.Class.Ledgered() && b.Compensates == "" {
			s.expected = append(s.expected, b.request)
		}
	}
}

// runUnledgered runs a check or a repeat.
func (s *session) runUnledgered(ctx context.Context, b boundEffect) Result {
	result := Result{Name: b.Name, Class: b.Class, State: effect.Planned}
	if b.HasSideEffects() {
		if result.Why = s.checkUnledgered(ctx, b.Name); result.Why != nil {
			return result
		}
	}
	result.Dispatches = 1
	switch answer := s.callTarget(ctx, *b.dispatch); {
	case answer.Outcome == effect.OutcomeDone:
		result.State = effect.Done
		s.logDone(b, "")
	case b.Class == effect.Check:
		result.Why = reason.CheckRefused.Because("check %s refused (%s)", b.Name, answer.Detail)
	case answer.Outcome == effect.OutcomeConflict:
		result.Why = reason.EffectConflict.Because("effect %s reports a conflict (%s)", b.Name, answer.Detail).Then("")
	default:
		result.Why = reason.EffectNotDone.Because("effect %s failed (%s); it is safe to repeat", b.Name, answer.Detail)
	}
	return result
}
