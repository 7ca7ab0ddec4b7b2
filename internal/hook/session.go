package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pawl/internal/effect"
	"pawl/internal/plan"
	"pawl/internal/reason"
	"pawl/internal/slot"
	"pawl/internal/statement"
)

// session is one call of a hook or a stage.
type session struct {
	Runner
	plan  *plan.Plan
	point plan.Point

	// ledgered is whether the call uses the ledger.
	ledgered bool
	// attempt is the one that this call belongs to, and transition is its own.
	attempt    statement.AttemptID
	transition string

	// expected are the requests to be marked as owed. They ride on the first
	// commit that the call makes anyway.
	expected []effect.Request
	// entries go to the log in one commit at the end.
	entries []reason.Entry
	report  Report
	// explained is the failure that entries already has.
	explained error
}

// open finds the device's id and, if the call needs it, the ledger.
func (s *session) open(ctx context.Context, class slot.Class) error {
	if s.ledgered = s.plan.NeedsLedger(s.point, class); !s.ledgered {
		// Such a call must also work on a device whose state is lost.
		if s.Store != nil && s.Store.Exists() {
			if device, err := s.Store.Device(ctx); err == nil {
				s.Device = device
			}
		}
		return nil
	}
	if s.plan.CreateLedger && !s.Store.Provisioned() {
		if err := s.firstUse(ctx); err != nil {
			return err
		}
	}
	if err := s.identify(ctx); err != nil {
		return err
	}
	return s.applyResolutions(ctx)
}

func (s *session) identify(ctx context.Context) (err error) {
	if s.Device, err = s.Store.Device(ctx); err != nil {
		return err
	}
	ledger, err := s.Store.Ledger(ctx)
	if err != nil {
		return err
	}
	if owner := ledger.Header().Device; owner != string(s.Device) {
		return reason.WrongDevice.Because("the ledger in %s is for device %q, and this is %q", s.Store.Dir(), owner, s.Device)
	}
	return nil
}

// firstUse makes whichever of the identity and the ledger is missing. One that
// is damaged is not missing, and is left for an operator.
func (s *session) firstUse(ctx context.Context) error {
	device, err := s.Store.Device(ctx)
	if reason.Is(err, reason.StateMissing) {
		if device = s.Device; device == "" {
			return reason.StateMissing.Because("create_ledger needs the device's id").Then("give device_id_file in the plan")
		}
		err = s.Store.CreateIdentity(ctx, device)
	}
	if err != nil && !reason.Is(err, reason.StateExists) {
		return err
	}
	if _, err := s.Store.Ledger(ctx); !reason.Is(err, reason.StateMissing) {
		return err
	}
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	if err = s.Store.CreateLedger(ctx, device, &effect.NoPast{Before: now}); reason.Is(err, reason.StateExists) {
		return nil // Another hook was quicker.
	} else if err != nil {
		return err
	}
	s.entries = append(s.entries, reason.LedgerCreated.Because("a plan with create_ledger made the ledger in %s", s.Store.Dir()).Entry(reason.Noted))
	return nil
}

// applyResolutions takes the plan's verdicts that are news to this ledger. One
// bundle serves a whole fleet, so the others are neither errors nor logged.
func (s *session) applyResolutions(ctx context.Context) error {
	if len(s.plan.Resolutions) == 0 {
		return nil
	}
	ledger, at, err := s.read(ctx)
	if err != nil {
		return err
	}
	for _, carried := range s.plan.Resolutions {
		if carried.Ledger != ledger.Header().ID {
			continue
		}
		resolution := effect.Resolution{
			Ledger: carried.Ledger, Key: carried.Key, Dispatch: carried.Dispatch, Verdict: carried.Verdict, By: carried.By, Reason: carried.Reason,
		}
		tried, err := ledger.Resolve(resolution, at.Now)
		if err == nil && tried.Decision != reason.Duplicate {
			_, err = s.Store.ResolveEffect(ctx, resolution)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) moment() (effect.Moment, error) {
	now, err := s.Clock.Now()
	return effect.Moment{Now: now, Attempt: string(s.attempt)}, err
}

func (s *session) read(ctx context.Context) (*effect.Ledger, effect.Moment, error) {
	at, err := s.moment()
	if err != nil {
		return nil, at, err
	}
	ledger, err := s.Store.Ledger(ctx)
	return ledger, at, err
}

// save commits records, and the expectations that still wait. It is not called
// off with the context: what a target has said must reach the disk.
func (s *session) save(ctx context.Context, at effect.Moment, records ...effect.Record) error {
	err := s.Store.UpdateLedger(context.WithoutCancel(ctx), func(ledger *effect.Ledger) error {
		for _, request := range s.expected {
			// A full ledger refuses that effect when its turn comes.
			if err := ledger.Expect(request, at); err != nil && !reason.Is(err, reason.LedgerFull) {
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
		return nil
	})
	if err == nil {
		s.expected = nil
	}
	return err
}

// note adds an effect's result to the report. Failures go to the log; a plain
// success does not, since the record's history tells it at no further sync.
func (s *session) note(result Result) {
	s.report.Effects = append(s.report.Effects, result)
	if result.Why != nil {
		s.log(result.Why, result.Key)
	}
}

func (s *session) log(why *reason.Reason, key effect.Key) {
	entry := why.Entry(DecisionFor(why))
	entry.Effect, entry.Attempt = string(key), string(s.attempt)
	s.entries, s.explained = append(s.entries, entry), why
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
	if len(s.expected) > 0 {
		at, err := s.moment()
		if err == nil {
			err = s.save(ctx, at)
		}
		if failure == nil {
			failure = err
		}
	}
	if failure != nil && !errors.Is(failure, s.explained) {
		s.log(reason.Of(failure), "")
	}
	if s.Store == nil || len(s.entries) == 0 || !s.Store.Exists() {
		return s.report, failure
	}
	// A log that cannot be written does not change how the effects stand.
	if err := s.Store.Log(ctx, s.entries...); err != nil && failure != nil {
		failure = fmt.Errorf("%w (not logged: %s)", failure, err.Error())
	}
	return s.report, failure
}

// runAll runs effects in order, until one fails that the plan cannot do without.
func (s *session) runAll(ctx context.Context, effects []bound) error {
	s.expect(effects)
	for _, b := range effects {
		run := s.runUnledgered
		if b.Class.Ledgered() {
			run = s.runLedgered
		}
		result, err := run(ctx, b)
		if err != nil {
			return err
		}
		s.note(result)
		if why := result.Why; why != nil && why.Code.Exit() != reason.ExitOK && (!b.Optional() || endsTheCall(why)) {
			return why
		}
	}
	return nil
}

// endsTheCall is true of failures that are about the install, not one effect.
func endsTheCall(why *reason.Reason) bool {
	return slices.Contains([]reason.Code{reason.InstallerGone, reason.EffectSuperseded, reason.HookStopped}, why.Code)
}

// expect marks effects as owed until they are done. A compensation is owed only
// where its original is done, which is not known before its turn.
func (s *session) expect(effects []bound) {
	for _, b := range effects {
		if b.Class.Ledgered() && b.Compensates == "" {
			s.expected = append(s.expected, b.request)
		}
	}
}
