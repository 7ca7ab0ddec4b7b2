package hook

import (
	"context"
	"slices"
	"strings"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/slot"
)

// This file leaves the traces of work that does not run. A trace decides nothing,
// so a call that needs no ledger goes on without one.

// readLedgerIfAny reads the ledger for a call that can do without, and reports whether there is one.
func (s *session) readLedgerIfAny(ctx context.Context) bool {
	if s.ledgered {
		return true
	}
	if s.Store == nil || !s.Store.Exists() {
		return false
	}
	_, _, err := s.readLedger(ctx)
	return err == nil
}

// expectHookCalls makes owed the calls of slot hooks whose effects cannot be owed themselves.
func (s *session) expectHookCalls(manifest *bundle.Manifest) {
	calls := s.hookCalls(manifest)
	if owed, _ := s.lastLedger.OwedHookCalls(); len(calls)+len(owed) == 0 {
		return
	}
	s.trace = func(ledger *effect.Ledger, at effect.Moment) error {
		givenUp, err := ledger.ExpectHookCalls(calls, at)
		s.entries = append(s.entries, givenUp...)
		return err
	}
}

func (s *session) hookCalls(manifest *bundle.Manifest) (calls []effect.HookCall) {
	if manifest == nil {
		return nil
	}
	installed := manifest.Summary.For(s.Env.Get(bundle.SystemVariant)).Images
	for _, image := range manifest.Images {
		for _, point := range plan.Points {
			if !point.IsSlotHook() || !image.Calls(point.Hook()) || !slices.Contains(installed, image.Image) {
				continue
			}
			call := effect.HookCall{Hook: string(point), Class: image.Class}
			for _, e := range s.plan.At(point, image.Class) {
				if !owedAtInstallCheck(e) {
					call.Effects = append(call.Effects, e.Name)
				}
			}
			if len(call.Effects) > 0 {
				calls = append(calls, call)
			}
		}
	}
	return calls
}

// owedAtInstallCheck reports whether an effect is sure to be due, under a key that is known before RAUC has named a slot.
func owedAtInstallCheck(e plan.Effect) bool {
	return e.Class.Ledgered() && e.OncePer != effect.PerSlot && e.Compensates == ""
}

// noteHookCalled takes this call off what is owed.
func (s *session) noteHookCalled(class slot.Class) {
	if call := (effect.HookCall{Hook: string(s.point), Class: class}); s.lastLedger.OwesHookCall(call) {
		s.trace = func(ledger *effect.Ledger, _ effect.Moment) error { return ledger.HookCalled(call) }
	}
}

// noteReusedReceipt logs it if an effect that was not sent would have had other values.
func (s *session) noteReusedReceipt(b boundEffect) {
	record, _, _ := s.lastLedger.Find(b.request.Key()) // The effect was just decided on this record.
	if why := record.ReusedReceipt(b.request); why != nil {
		s.log(why, b.Name, record.Key)
		s.report.Notes = append(s.report.Notes, *why)
	}
}

// values hashes the variables in what an effect asks of its target. Those that only
// say where RAUC has mounted something are left out, and so is how a service is reached.
func (s *session) values(e plan.Effect, key effect.Key) effect.Values {
	values := effect.Values{}
	for _, use := range e.Variables() {
		inContent := slices.Contains([]string{"inputs", "run", "http.url", "http.body"}, use.Field)
		fromPawl := use.Name == plan.KeyVariable || use.Name == plan.DeviceVariable || strings.HasPrefix(use.Name, plan.InputPrefix)
		if inContent && !fromPawl && !strings.Contains(use.Name, "_MOUNT_") {
			values[use.Name] = effect.HashValue(key, s.Env.Get(use.Name))
		}
	}
	return values
}
