// Package hook runs a plan against the ledger: under one of RAUC's hooks, as a
// stage in the new system, or to ask targets about effects in doubt.
//
// Package effect makes the decisions. This one saves them, and then acts. It
// reaches the disk, the clock and the targets only through what it is given.
package hook

import (
	"context"
	"slices"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Targets makes one call to one target. runner.Targets calls real ones.
type Targets interface {
	Call(ctx context.Context, call runner.Call) effect.Answer
}

// Runner runs plans on one device.
type Runner struct {
	// Store may be nil where plan.NeedsLedger says that none is needed.
	Store   *state.Store
	Clock   clock.Clock
	Targets Targets
	// Env is what commands inherit. Under RAUC, it has the hook's variables.
	Env bundle.Env
	// Device is the id from device_id_file, for a device that has no state yet.
	Device statement.DeviceID
	// InstallerPresent reports whether the RAUC that started the hook is still
	// there. It is nil outside RAUC.
	InstallerPresent func() bool
	// LaterGates says why RAUC is going to refuse the bundle after install-check.
	// It is nil outside RAUC.
	LaterGates func(context.Context, *bundle.Manifest) error
	// Slots is what RAUC's status file says, where that can be read.
	Slots []slot.Slot
	// ReadSlots, if set, gives Slots anew for each stage of a runner that outlives an install.
	ReadSlots func() []slot.Slot
	// Unmirrored means that both copies of the ledger can go back in time together. A fleet notices that only for what it has heard.
	Unmirrored, HasFleet bool
	// Offline means that the fleet hears of the device too late to notice that.
	Offline bool
}

// Result is how one effect stands after a call.
type Result struct {
	Name  string       `json:"name"`
	Class effect.Class `json:"class"`
	// Key is empty for an effect that has no record.
	Key   effect.Key   `json:"key,omitempty"`
	State effect.State `json:"state"`
	// Dispatches counts those of this call.
	Dispatches int    `json:"dispatches"`
	Receipt    string `json:"receipt,omitempty"`
	// Why is absent if the effect is done.
	Why *reason.Reason `json:"why,omitzero"`
}

// Report lists the effects that a call reached, in order.
type Report struct {
	Effects []Result `json:"effects"`
	// Notes are about work that was left out, and failed nothing.
	Notes []reason.Reason `json:"notes,omitempty"`
}

// RunHook runs the plan's effects for one of RAUC's hook points. An error carries
// a reason, which is also in the log if the device has state.
func (r Runner) RunHook(ctx context.Context, p *plan.Plan, point plan.Point) (Report, error) {
	s := &session{Runner: r, plan: p, point: point}
	err := s.runHook(ctx)
	return s.close(ctx, err)
}

func (s *session) runHook(ctx context.Context) error {
	if err := s.checkCaller(); err != nil {
		return err
	}
	manifest, err := s.plan.Manifest()
	if err != nil {
		return err
	}
	var class slot.Class
	if s.point.IsSlotHook() {
		class = slot.Class(s.Env.Get(bundle.SlotClass))
	}
	effects := s.plan.At(s.point, class)
	if s.point == plan.Install && !slices.ContainsFunc(effects, plan.Effect.HasSideEffects) {
		return reason.BadPlan.Because("the manifest gives slot class %s an install hook, and no effect of the plan writes the slot", class)
	}
	if err := s.open(ctx, class, manifest); err != nil {
		return err
	}
	if s.hasLedger = s.readLedgerIfAny(ctx); s.hasLedger {
		s.noteHookCalled(class)
	}
	if s.hasLedger && !s.ledgered {
		_ = s.applyResolutions(ctx) // A verdict that is not applied leaves its doubt in sight.
	}
	if err := s.findInstallAttempt(ctx, manifest); err != nil {
		return err
	}
	for _, e := range effects {
		if err := s.plan.CheckAmbiguity(e, manifest); err != nil {
			return reason.BadPlan.Because("%v", err)
		}
	}
	bound, err := s.bindAll(effects)
	if err != nil {
		return err
	}
	if s.point == plan.InstallCheck {
		if err := s.checkLaterGates(ctx, bound, manifest); err != nil {
			return err
		}
		return s.installCheck(ctx, bound, manifest)
	}
	return s.runAll(ctx, bound)
}

// checkCaller checks RAUC's variables. An install-check hook replaces RAUC's
// own comparison of the compatibles, so that is made here too.
func (s *session) checkCaller() error {
	if s.point.IsSlotHook() {
		return s.Env.Require(bundle.SlotName, bundle.SlotClass)
	}
	if err := s.Env.Require(bundle.SystemCompatible, bundle.Compatible); err != nil {
		return err
	}
	system, meant := s.Env.Get(bundle.SystemCompatible), s.Env.Get(bundle.Compatible)
	if system != meant && !slices.Contains(s.plan.AcceptCompatible, system) {
		return reason.Incompatible.Because("the bundle is for compatible %q, and this system is %q", meant, system)
	}
	return nil
}

// Stage is one run of the effects that a root filesystem declares.
type Stage struct {
	// Point is plan.Boot or plan.Confirmed.
	Point plan.Point
	// Attempt installed the running system. It is empty if Pawl did not.
	Attempt statement.AttemptID
	// Slot and Image are the booted slot and its digest, where they are known.
	Slot  slot.Name
	Image digest.SHA256
	// Version is that of the running system, if it is known.
	Version string
}

// RunStage runs the plan's effects for a stage. Waiting out the plan's soak before
// plan.Confirmed is up to the caller. Running a stage again is safe.
func (r Runner) RunStage(ctx context.Context, p *plan.Plan, stage Stage) (Report, error) {
	if r.ReadSlots != nil {
		r.Slots = r.ReadSlots()
	}
	if stage.Slot != "" {
		r.Env = r.Env.With(bundle.SlotName, string(stage.Slot)).With(bundle.ImageDigest, string(stage.Image))
	}
	s := &session{Runner: r, plan: p, point: stage.Point, version: stage.Version, owner: campaign.EffectOwner{Attempt: stage.Attempt}}
	err := s.runStage(ctx)
	return s.close(ctx, err)
}

func (s *session) runStage(ctx context.Context) error {
	effects := s.plan.At(s.point, "")
	if len(effects) == 0 {
		return nil
	}
	if err := s.open(ctx, "", nil); err != nil {
		return err
	}
	if err := s.admitStage(ctx); err != nil {
		return err
	}
	bound, err := s.bindAll(effects)
	if err != nil {
		return err
	}
	return s.runAll(ctx, bound)
}
