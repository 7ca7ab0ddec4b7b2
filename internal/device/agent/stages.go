package agent

import (
	"context"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/wire/slot"
)

// Stages runs the effects that the root filesystem declares.
type Stages interface {
	// Soak is how long a slot must have been confirmed before Confirmed runs.
	Soak() time.Duration
	// Boot and Confirmed get the attempt that installed the slot, if one did.
	Boot(ctx context.Context, attempt *campaign.Attempt, booted slot.Slot) error
	Confirmed(ctx context.Context, attempt *campaign.Attempt, booted slot.Slot) error
	// Reconcile asks targets about effects in doubt. It dispatches nothing.
	Reconcile(ctx context.Context) error
}

// PlanFile is the Stages of a plan on disk, which need not exist.
type PlanFile struct {
	Path   string
	Runner hook.Runner
}

// Soak implements Stages. A plan that cannot be read fails in its stage, with the cause.
func (f PlanFile) Soak() time.Duration {
	if p, err := plan.ReadStages(f.Path); err == nil {
		return p.Soak.Duration
	}
	return 0
}

// Boot implements Stages.
func (f PlanFile) Boot(ctx context.Context, attempt *campaign.Attempt, booted slot.Slot) error {
	return f.run(ctx, plan.Boot, attempt, booted)
}

// Confirmed implements Stages.
func (f PlanFile) Confirmed(ctx context.Context, attempt *campaign.Attempt, booted slot.Slot) error {
	return f.run(ctx, plan.Confirmed, attempt, booted)
}

func (f PlanFile) run(ctx context.Context, point plan.Point, attempt *campaign.Attempt, booted slot.Slot) error {
	p, err := plan.ReadStages(f.Path)
	if err != nil {
		return err
	}
	stage := hook.Stage{Point: point, Slot: booted.Name, Image: booted.Image}
	if attempt != nil {
		stage.Attempt = attempt.ID
	}
	_, err = f.Runner.Stage(ctx, p, stage)
	return err
}

// Reconcile implements Stages.
func (f PlanFile) Reconcile(ctx context.Context) error {
	p, err := plan.ReadStages(f.Path)
	if err == nil {
		_, err = f.Runner.Reconcile(ctx, p)
	}
	return err
}
