package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent/bus"
	"pawl/internal/device/config"
	"pawl/internal/device/doctor"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/host"
	"pawl/internal/device/state/volume"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/mounts"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check how Pawl is integrated into this device", Args: cobra.NoArgs,
		Long: "Check how Pawl is integrated into this device. It exits 1 if a check fails.",
		RunE: runAround(func(ctx context.Context, env *environment, _ []string) error {
			facts := env.gatherFacts(ctx)
			if denied := cmp.Or(needsRoot(env.Config.Err()), needsRoot(facts.Status.Err)); denied != nil {
				return denied
			}
			findings := append(doctor.Check(facts), env.checkNextUpdate(ctx)...)
			if facts.AgentRunning {
				findings = append(findings, checkApplicationBus(ctx)...)
			}
			err := cmdline.Result(env.Output, findings, func() {
				var rows [][]string
				for _, finding := range findings {
					if rows = append(rows, []string{string(finding.Grade), finding.Check, finding.Text}); finding.Next != "" {
						rows = append(rows, []string{"", "", "next: " + finding.Next})
					}
				}
				env.Table(rows)
			})
			if err == nil && doctor.Failed(findings) {
				return cmdline.Exited(reason.ExitFailure)
			}
			return err
		}),
	}
}

func checkApplicationBus(ctx context.Context) []doctor.Finding {
	ctx, cancel := context.WithTimeout(ctx, host.QueryTimeout)
	defer cancel()
	return doctor.CheckApplicationBus(bus.Name, doctor.ResultOf(bus.Owned(ctx, rauc.SystemBusAddress())))
}

func (e *environment) gatherFacts(ctx context.Context) doctor.Facts {
	c := e.Config
	installer := rauc.NewClient(rauc.Options{})
	defer installer.Close()
	now, _ := e.Clock().Now() // A clock that cannot be read is not trusted.
	facts := doctor.Facts{
		ConfigFaults: c.Faults(), StateDir: c.StateDir, VolatileAllowed: c.AllowVolatileState, MirrorSharesFilesystem: volume.ShareFilesystem(c.StateDir, c.MirrorDir),
		SystemConf: doctor.ResultOf(rauc.ReadSystemConf(c.SystemConf)), Version: doctor.ResultOf(rauc.Version(ctx)), Slots: doctor.ResultOf(installer.Slots(ctx)),
		ClockTrusted: now.Trusted, HasWindows: c.HasWindows(),
		MarkGoodUnits: doctor.FindMarkGoodUnits(os.DirFS("/")), Unrunnable: unrunnable(c),
	}
	_, facts.StagesErr = plan.ReadStages(c.EffectsFile)

	strict := e.Host
	strict.Config.AllowVolatileState = false
	facts.Volatile = strict.CheckPersistent(host.SlotPaths(facts.Slots.Value))

	if statusFile := facts.SystemConf.Value.CentralStatusFile(); statusFile != "" {
		strict.Config.StateDir, strict.Config.MirrorDir = statusFile, ""
		facts.VolatileStatus = strict.CheckPersistent(host.SlotPaths(facts.Slots.Value))
	}
	for _, layer := range slices.Concat(volume.Layers(c.StateDir), volume.Layers(c.MirrorDir)) {
		facts.StateMounts = append(facts.StateMounts, mounts.Read().Holding(layer))
	}

	// The records are worth a look even where they would not last.
	lenient := e.Host
	lenient.Config.AllowVolatileState = true
	d, err := lenient.OpenExistingDevice()
	if facts.Status.Err = err; err == nil {
		facts.Status = doctor.ResultOf(d.Status(ctx))
		facts.AgentRunning, _ = d.Store.AgentRunning() // Status has reported state that cannot be read.
	}
	return facts
}

func unrunnable(c config.Config) []error {
	if c.Reboot == config.Manual {
		c.RebootCommand = nil
	}
	var problems []error
	for _, setting := range c.Commands() {
		if len(setting.Command) == 0 {
			continue
		}
		if _, err := exec.LookPath(setting.Command[0]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", setting.Setting, err))
		}
	}
	return problems
}
