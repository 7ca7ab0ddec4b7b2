package hook_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/wire/reason"
)

// stageBench runs a boot stage whose targets say what the test sets.
type stageBench struct {
	*bench
	says       map[runner.Purpose]effect.Outcome
	dispatches int
}

func newStageBench(t *testing.T, fields string, says map[runner.Purpose]effect.Outcome) *stageBench {
	b := &stageBench{bench: newBench(t, 1, fields), says: says}
	b.plan.Effects[0].On = plan.Boot
	calls := 0
	b.targets = targetsFunc(func(call runner.Call) effect.Answer {
		calls++
		if call.Purpose == runner.Dispatch {
			b.dispatches++
		}
		return effect.Answer{Outcome: b.says[call.Purpose], Detail: fmt.Sprint("call ", calls)}
	})
	return b
}

func (b *stageBench) try(t *testing.T) error {
	_, err := hook.Runner{Store: b.store(), Clock: b, Targets: b.targets, Env: raucEnv()}.RunStage(t.Context(), b.plan, hook.Stage{Point: plan.Boot})
	return err
}

func TestAStageThatWaitsWritesNothing(t *testing.T) {
	const absent, unknown = effect.OutcomeAbsent, effect.OutcomeUnknown
	for name, test := range map[string]struct {
		fields           string
		dispatch, query  effect.Outcome
		dispatchesPerTry int
	}{
		"an assignment that is refused":     {assign, absent, absent, 1},
		"an assignment that crashes":        {assign, unknown, absent, 1},
		"an assignment that does not stick": {assign, effect.OutcomeDone, absent, 1},
		"a query without an answer":         {queried, absent, unknown, 0},
		"a precondition":                    {queried + "\nprecondition = ['ready']", absent, absent, 0},
		"an unresolved effect":              {held, unknown, unknown, 0},
		"a check":                           {"class = 'check'", absent, absent, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newStageBench(t, test.fields, map[runner.Purpose]effect.Outcome{runner.Dispatch: test.dispatch, runner.Query: test.query})
			const warmUp, tries = 3, 5
			for try := range warmUp + tries {
				if try == warmUp {
					b.written, b.dispatches = 0, 0
				}
				if b.try(t) == nil {
					t.Fatal("the stage passed")
				}
			}
			if b.written != 0 || b.dispatches != tries*test.dispatchesPerTry {
				t.Errorf("%d tries made %d dispatches, and wrote %d bytes", tries, b.dispatches, b.written)
			}
		})
	}
}

func TestAnAssignmentThatWasRetriedEndsAsDone(t *testing.T) {
	b := newStageBench(t, assign, map[runner.Purpose]effect.Outcome{runner.Dispatch: effect.OutcomeAbsent, runner.Query: effect.OutcomeAbsent})
	locks := func() int {
		entries, err := os.ReadDir(filepath.Join(b.dir, "effect-locks"))
		must(t, err)
		return len(entries)
	}
	ledger := func() *effect.Ledger {
		ledger, err := b.store().Ledger(t.Context())
		must(t, err)
		return ledger
	}
	for range 3 {
		if err := b.try(t); !reason.Is(err, reason.EffectNotDone) || locks() != 1 {
			t.Fatalf("the stage returned %v, and left %d lock files", err, locks())
		}
	}
	if record, err := ledger().Select("e0"); err != nil || !record.Owed() {
		t.Errorf("the record is %+v, %v", record, err)
	}

	b.says[runner.Query] = effect.OutcomeDone
	must(t, b.try(t))
	if record, err := ledger().Select("e0"); err != nil || record.State != effect.Done || record.Retrying || locks() != 0 {
		t.Errorf("%d lock files are left, and the record is %+v, %v", locks(), record, err)
	}
}
