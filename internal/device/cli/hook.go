package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

var hookSummaries = map[plan.Point]string{
	plan.InstallCheck: "Check the compatible and the ledger, before RAUC touches a slot",
	plan.PreInstall:   "Run the bundle's effects before a slot is written",
	plan.Install:      "Run the bundle's effects in place of writing a slot",
	plan.PostInstall:  "Run the bundle's effects after a slot is written",
	plan.Boot:         "Run the root filesystem's boot effects, on a device with no agent",
	plan.Confirmed:    "Wait out the soak and run the confirmed effects, on a device with no agent",
}

func hookCommand() *cobra.Command {
	group := cmdline.Group("hook", "Run the effects of a plan; RAUC calls this")
	for _, point := range plan.Points {
		group.AddCommand(pointCommand(point))
	}
	return group
}

// bundleHookCommands let the binary be a bundle's hook itself, which RAUC calls
// with one argument.
func bundleHookCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, point := range bundle.Hooks {
		command := pointCommand(plan.Point(point))
		command.Hidden = true
		commands = append(commands, command)
	}
	return commands
}

func pointCommand(point plan.Point) *cobra.Command {
	// A bundle's hook may be older than the image, and its bundle may bring the corrected config.
	start := func(act action) func(*cobra.Command, []string) error { return runWarning("the hook", act) }
	if point.IsStage() {
		start = run
	}
	return &cobra.Command{
		Use: point.Argument(), Short: hookSummaries[point], Args: cobra.NoArgs,
		RunE: start(func(ctx context.Context, env *environment, _ []string) error {
			// A hook that has outlived RAUC must not die of writing to its pipe.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			report, err := env.runPoint(ctx, point)
			return env.printHook(report, err)
		}),
	}
}

func (e *environment) runPoint(ctx context.Context, point plan.Point) (hook.Report, error) {
	limitRuntime() // Each commit leaves a copy of the ledger to collect.
	if point.IsStage() {
		return e.runStage(ctx, point)
	}
	variables := bundle.Env(os.Environ())
	dir, err := variables.Dir(point.Hook())
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return hook.Report{}, e.logRefusal(ctx, err)
	}
	present := bundle.WatchCaller(dir)
	p, err := plan.InDir(dir).Read()
	if err != nil {
		return hook.Report{}, e.logRefusal(ctx, err)
	}
	hooks, err := e.hookRunner(p)
	if err != nil && p.NeedsLedger(point, slot.Class(variables.Get(bundle.SlotClass))) {
		return hook.Report{}, err
	}
	hooks.InstallerPresent, hooks.LaterGates = present, e.laterGates(dir, variables)
	if point == plan.InstallCheck && !e.JSON {
		// RAUC drops this hook's standard error, all but a refusal's last line.
		hooks.Targets = runner.Targets{Stderr: e.Stdout, Secrets: e.Secrets}
	}
	hooks.Slots, hooks.Unmirrored = e.RecordedSlots(), e.Config.MirrorDir == ""
	return hooks.RunHook(ctx, p, point)
}

func (e *environment) runStage(ctx context.Context, point plan.Point) (hook.Report, error) {
	p, err := plan.ReadStages(e.Config.EffectsFile)
	if err != nil {
		return hook.Report{}, e.logRefusal(ctx, err)
	}
	hooks, err := e.hookRunner(p)
	if err != nil && p.NeedsLedger(point, "") {
		return hook.Report{}, err
	}
	if point == plan.Confirmed && len(p.At(point, "")) > 0 && e.Clock().Sleep(ctx, p.Soak.Duration) != nil {
		return hook.Report{}, e.logRefusal(ctx, reason.HookStopped.Because("Pawl was told to stop during the soak").Then("pawl hook confirmed"))
	}
	stage := hook.Stage{Point: point}
	if p.NeedsLedger(point, "") {
		hooks.Slots, stage.Version = e.RecordedSlots(), e.QueryRunningVersion(ctx)
	}
	return hooks.RunStage(ctx, p, stage)
}

// hookRunner takes from the plan what the config leaves open. Even with an
// error, it returns a runner that can run effects that need no ledger.
func (e *environment) hookRunner(p *plan.Plan) (hook.Runner, error) {
	if p.StateDir != "" && !e.Config.StateDirSet {
		e.Config.StateDir = p.StateDir
	}
	if e.Config.DeviceIDFile == "" && e.Config.Fleet.HawkbitConfig == "" {
		e.Config.DeviceIDFile = p.DeviceIDFile
	}
	hooks := hook.Runner{Clock: e.Clock(), Targets: runner.Targets{Stderr: e.Stderr, Secrets: e.Secrets}, Env: os.Environ()}
	hooks.HasFleet, hooks.Offline = e.Config.Fleet.Enabled(), e.Config.Offline
	var err error
	if hooks.Device, err = e.ReadDeviceID(); err != nil {
		return hooks, err
	}
	target := []string{hooks.Env.Get("RAUC_SLOT_DEVICE"), hooks.Env.Get("RAUC_SLOT_MOUNT_POINT")}
	hooks.Store, err = e.OpenStore(slices.DeleteFunc(target, func(path string) bool { return path == "" })...)
	return hooks, err
}

// logRefusal saves why a hook could not even start, if the device has state.
func (e *environment) logRefusal(ctx context.Context, refusal error) error {
	if store, err := e.OpenStore(); err == nil && store.Exists() {
		why := reason.Of(refusal)
		_ = store.Log(context.WithoutCancel(ctx), why.Entry(hook.DecisionFor(why))) // The refusal matters more.
	}
	return refusal
}

// printHook lists the effects on standard output. A failure's line comes last
// on standard error, where RAUC looks for it.
func (e *environment) printHook(report hook.Report, failure error) error {
	if failure != nil && e.JSON {
		return failure
	}
	if err := cmdline.Result(e.Output, report, func() { e.printReport(report) }); failure == nil {
		return err
	}
	return failure
}

func (e *environment) printResults(results []hook.Result) {
	for _, result := range results {
		switch {
		case result.Why != nil:
			e.Linef("%s", result.Why.Text)
		case result.Dispatches == 0:
			e.Linef("effect %s is done; nothing was sent", result.Name)
		default:
			e.Linef("effect %s is done", result.Name)
		}
	}
}
