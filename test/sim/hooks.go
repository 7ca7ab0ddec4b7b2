package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/state"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
)

// child runs one of RAUC's programs, which outlives a RAUC that is killed.
func (b *board) child(name string, run func(*process) error) simulated.Exit {
	exit := simulated.Exit{Code: 137}
	b.spawn(name, func(p *process) {
		p.point(scenario.AtHook)
		err := run(p)
		if p.point(scenario.AtHookEnd); err == nil {
			exit = simulated.Exit{}
			return
		}
		p.logf("fails: %v", err)
		exit = simulated.Exit{Code: int(reason.Of(err).Code.Exit()), Stderr: err.Error()}
	}).await(b.driver.Task, 24*time.Hour)
	return exit
}

func (b *board) runHook(call simulated.Call) simulated.Exit {
	point, under := plan.Point(strings.TrimPrefix(call.Argument, "slot-")), b.install
	return b.child(call.Argument, func(p *process) error {
		defer b.truth.HookCalled(hookName(point, bundle.Env(call.Env).Get(bundle.SlotClass)))
		store := p.device().Store
		from := &caller{process: p, install: under, side: b.truth.Spare(), since: b.truth.Now()}
		runner := hook.Runner{Store: store, Clock: p, Targets: from, Env: call.Env, InstallerPresent: func() bool { return !call.Orphaned() }}
		runner.Slots, runner.Unmirrored, runner.HasFleet = b.rauc.ReadStatusFile(), !b.Mirrored, b.server != nil
		report, err := runner.RunHook(context.Background(), under.release.hooks, point)
		if call.Orphaned() {
			// It tells what it found at each effect's turn, and the retry may have done that effect since.
			report.Effects = slices.DeleteFunc(report.Effects, func(result hook.Result) bool { return result.State == effect.Planned })
		}
		from.check(point, bundle.Env(call.Env).Get(bundle.SlotClass), report, err)
		return err
	})
}

func hookName(point plan.Point, slotClass string) string { return string(point) + " " + slotClass }

func transactionOf(call simulated.Call) statement.AttemptID {
	return statement.AttemptID(bundle.Env(call.Env).Get("RAUC_TRANSACTION_ID"))
}

func (b *board) runPreInstall(call simulated.Call) simulated.Exit {
	return b.child("pre-install handler", func(p *process) error {
		if refusal, _ := p.device().AdmitInstall(context.Background(), transactionOf(call), false); refusal != nil {
			return refusal
		}
		return nil
	})
}

func (b *board) runPostInstall(call simulated.Call) simulated.Exit {
	return b.child("post-install handler", func(p *process) error {
		_ = p.device().RecordReceipt(context.Background(), transactionOf(call)) // The command only warns.
		return nil
	})
}

// check holds the end of a hook or a stage against what the targets did.
func (c *caller) check(point plan.Point, slotClass string, report hook.Report, failure error) {
	b := c.board
	for _, result := range report.Effects {
		if result.Class.AtMostOnce() {
			b.truth.Recorded(string(result.Key), string(result.State))
		}
	}
	if failure != nil {
		if !strings.Contains(failure.Error(), "(not logged: ") && !b.wiped {
			b.refused(*reason.Of(failure))
		}
		return
	}
	for _, k := range c.release.kinds {
		switch {
		case k.on != point || k.slotClass != slotClass || k.optional:
		case k.compensates != "":
			b.truth.PassedCompensation(oracle.Deed(k.name), oracle.Deed(k.compensates))
		default:
			b.truth.Require(c.inEffect(k), oracle.InventedOutcome, "%s succeeded without %s", point, k.deed(c.release, c.side))
		}
	}
}

// stages runs the plan of whichever release has booted.
type stages struct {
	process *process
	store   *state.Store
	around  *surroundings
}

// Confirmed implements agent.Stages.
func (s stages) Confirmed() campaign.StagePlan {
	if r := s.process.board.running(); r != nil {
		return campaign.StagePlan{HasEffects: len(r.stages.At(plan.Confirmed, "")) > 0, Soak: r.stages.Soak.Duration}
	}
	return campaign.StagePlan{}
}

// Run implements agent.Stages.
func (s stages) Run(ctx context.Context, stage hook.Stage) error {
	b := s.process.board
	b.truth.NotOnWithdrawnSide("a stage runs")
	if stage.Point == plan.Confirmed {
		_, confirmed := b.truth.Runs()
		b.truth.Require(confirmed, oracle.InventedOutcome, "the confirmed stage runs on a side that is not confirmed")
	}
	if b.running() == nil {
		return nil
	}
	from := &caller{process: s.process, install: &install{release: b.running()}, side: sideOf(stage.Slot), since: s.around.stepBegan}
	if stage.Point == plan.Confirmed {
		from.attempt = string(stage.Attempt)
	}
	report, err := hook.Runner{Store: s.store, Clock: s.process, Targets: from, ReadSlots: b.rauc.ReadStatusFile, HasFleet: b.server != nil}.RunStage(ctx, from.release.stages, stage)
	from.check(stage.Point, "", report, err)
	return err
}

// QueryDoubts implements agent.Stages.
func (s stages) QueryDoubts(ctx context.Context) error {
	var plans []*plan.Plan
	if r := s.process.board.running(); r != nil {
		plans = append(plans, r.stages)
	}
	_, err := hook.Runner{Store: s.store, Clock: s.process, Targets: &caller{process: s.process}}.QueryDoubts(ctx, plans...)
	return err
}
