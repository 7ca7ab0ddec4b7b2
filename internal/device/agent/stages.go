package agent

import (
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
)

// Stages runs the effects that the root filesystem declares.
type Stages interface {
	// Confirmed describes the confirmed stage.
	Confirmed() campaign.StagePlan
	// Run runs the effects of one stage.
	Run(ctx context.Context, stage hook.Stage) error
	// QueryDoubts asks targets about effects in doubt. It dispatches nothing.
	QueryDoubts(ctx context.Context) error
}

// runStage runs a stage for the running slot, and for the attempt that installed it, if one did.
func (a *Agent) runStage(ctx context.Context, point plan.Point, record *campaign.Record) error {
	booted := record.Observed.Slots.Booted()
	stage := hook.Stage{Point: point, Slot: booted.Name, Image: booted.Image, Version: record.Observed.Version}
	if attempt := record.BootedAttempt(); attempt != nil {
		stage.Attempt = attempt.ID
	}
	return a.Stages.Run(ctx, stage)
}

// PlanFile is the Stages of a plan on disk, which need not exist.
type PlanFile struct {
	Path   string
	Runner hook.Runner
}

// Confirmed implements Stages. A plan that cannot be read fails in its stage, with the cause.
func (f PlanFile) Confirmed() campaign.StagePlan {
	p, err := plan.ReadStages(f.Path)
	if err != nil {
		return campaign.StagePlan{HasEffects: true}
	}
	var names []string
	for _, e := range p.At(plan.Confirmed, "") {
		names = append(names, e.Name)
	}
	return campaign.StagePlan{HasEffects: len(names) > 0, Effects: names, Soak: p.Soak.Duration}
}

// Run implements Stages.
func (f PlanFile) Run(ctx context.Context, stage hook.Stage) error {
	p, err := plan.ReadStages(f.Path)
	if err != nil {
		return err
	}
	_, err = f.Runner.RunStage(ctx, p, stage)
	return err
}

// QueryDoubts implements Stages.
func (f PlanFile) QueryDoubts(ctx context.Context) error {
	p, err := plan.ReadStages(f.Path)
	if err == nil {
		_, err = f.Runner.QueryDoubts(ctx, p)
	}
	return err
}
