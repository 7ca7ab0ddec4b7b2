package hook

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
)

// probeTimeout keeps a silent service from holding a key against a hook for long.
const probeTimeout = 30 * time.Second

// QueryDoubts asks the targets of the effects in doubt, and returns how each of
// those stands afterwards. It never dispatches. An HTTP query is usually in the
// ledger; any other is taken from the first of the plans that declares the effect.
// An answer that changes nothing writes nothing.
func (r Runner) QueryDoubts(ctx context.Context, plans ...*plan.Plan) ([]Result, error) {
	s := &session{Runner: r}
	if err := s.loadIdentity(ctx); err != nil {
		return nil, err
	}
	records, err := s.lastLedger.Unfinished()
	for i := 0; err == nil && i < len(records); i++ {
		if records[i].InDoubt() {
			err = s.queryDoubt(ctx, records[i], plans)
		}
	}
	return s.report.Effects, cmp.Or(err, s.Store.Log(context.WithoutCancel(ctx), s.entries...))
}

func (s *session) queryDoubt(ctx context.Context, record effect.Record, plans []*plan.Plan) error {
	list := func(record effect.Record, why *reason.Reason) {
		result := resultOf(record)
		result.Why = cmp.Or(why, result.Why)
		s.report.Effects = append(s.report.Effects, result)
	}
	lock, err := s.Store.LockKey(ctx, record.Key, 0)
	if reason.Is(err, reason.EffectRunning) {
		list(record, reason.Of(err))
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	ledger, at, err := s.readLedger(ctx)
	if err != nil {
		return err
	}
	if record, _, err = ledger.Find(record.Key); err != nil || !record.InDoubt() || record.Doubt == nil {
		list(record, nil)
		return err
	}
	at.Attempt = record.Attempt
	if record, at, err = s.lookForSenders(record, at); err != nil {
		return err
	}

	request, query, obstacle := s.findQuery(record, plans)
	var queried effect.Answer
	if query != nil {
		query.Device = string(s.Device)
		queried = record.Believed(s.Targets.Call(ctx, limitQuery(*query, record, request, at)))
	}
	after := effect.ApplyQuery(record, request, queried, at)
	if queried.Outcome == effect.OutcomeUnknown {
		obstacle = reason.EffectUnresolved.Because("effect %s is unresolved: its query got no answer (%s)", record.Name, queried.Detail).
			Then("try again, or run: %s", record.ResolveCommand())
	}
	list(after, obstacle)
	if after.State != record.State {
		why := cmp.Or(after.Why, reason.EffectDone.Because("effect %s was in doubt, and its query finds it done", record.Name))
		s.entries = append(s.entries, after.Entry(reason.Decision(after.State), why))
	}
	return s.save(ctx, at, after)
}

// findQuery returns the request that a record stands for and its query, or else
// why a query that exists cannot be asked.
func (s *session) findQuery(record effect.Record, plans []*plan.Plan) (effect.Request, *runner.Call, *reason.Reason) {
	obstacle := reason.EffectUnresolved.Because("effect %s is unresolved, and its query needs the bundle", record.Name).
		Then("pawl effect reconcile --bundle DIR")
	for _, p := range plans {
		i := slices.IndexFunc(p.Effects, func(e plan.Effect) bool { return e.Name == record.Name && e.Version == record.Version && e.Queryable() })
		if i < 0 {
			continue
		}
		b, err := s.bindQuery(p, p.Effects[i], record)
		if err == nil {
			return b.request, b.query, nil
		}
		obstacle = reason.Of(err)
	}
	doubt := record.Doubt
	request := effect.Request{Class: record.Class, Fingerprint: record.Fingerprint, Contract: doubt.Contract, Target: doubt.Target}
	switch {
	case doubt.Probe != nil:
		return request, &runner.Call{
			Purpose: runner.Query, Effect: record.Name, Key: record.Key, Fingerprint: record.Fingerprint,
			Timeout: min(doubt.Contract.Timeout(), probeTimeout), Request: &runner.Request{Probe: *doubt.Probe},
		}, nil
	case doubt.Contract.Queryable:
		return request, nil, obstacle
	}
	return request, nil, nil
}

// bindQuery binds an effect's query to a record's scope. Of RAUC's variables
// there are only those that the record and the directory give.
func (s *session) bindQuery(p *plan.Plan, e plan.Effect, record effect.Record) (boundEffect, error) {
	inPlan := &session{Runner: s.Runner, plan: p}
	inPlan.Env = s.Env.With(bundle.MountPoint, p.Source().Dir)
	if record.Scope.Per.Base() == effect.PerSlot {
		inPlan.Env = inPlan.Env.With(bundle.SlotName, record.Scope.Name).With(bundle.ImageDigest, string(record.Scope.Image))
	}
	request, err := inPlan.requestFor(e, record.Scope)
	if err != nil {
		return boundEffect{}, err
	}
	if request.Fingerprint != record.Fingerprint || request.Class.AtMostOnce() != record.Class.AtMostOnce() {
		return boundEffect{}, reason.EffectUnresolved.Because("effect %s is unresolved, and the plan in %s has other inputs for it", e.Name, p.Source().Dir).
			Then("give the bundle that dispatched it")
	}
	x := inPlan.newBinder(e, request)
	x.query = x.command(runner.Query, e.Query)
	if x.bindService(); x.err != nil {
		return boundEffect{}, reason.Of(x.err).Then("set the variable as RAUC did, and run the command again")
	}
	return x.boundEffect, nil
}
