package cli

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"pawl/internal/device/hook/plan"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func planCommand() *cobra.Command {
	return cmdline.Group("plan", "Check and try an effects.toml, on a build machine", planCheckCommand(), planTryCommand())
}

// readPlan reads the plan in a directory, or the plan that a path names.
func readPlan(path string) (*plan.Plan, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return plan.AtPath(path).Read()
	}
	return plan.InDir(path).Read()
}

// checkResult has a reason if the check fails.
type checkResult struct {
	*reason.Reason
	plan.Findings
	// Warnings is always empty: whatever the check finds fails it.
	Warnings []string `json:"warnings"`
}

func planCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check DIR", Short: "List what a plan runs where, and find its mistakes", Args: cobra.ExactArgs(1),
		Long: "List what a plan runs where, and find its mistakes.\nDIR holds effects.toml and, for a bundle, manifest.raucm. Nothing in it is run.",
	}
	against := cmd.Flags().String("against", "", "the `DIR` of a plan that has shipped, to find changed inputs under an unchanged key")
	cmd.RunE = cmdline.Run(func(_ context.Context, out *cmdline.Output, args []string) error {
		result, err := checkPlan(args[0], *against)
		if err != nil {
			return err
		}
		if err := cmdline.Result(out, result, func() { printInventory(out, result.Inventory) }); err != nil {
			return err
		}
		problems := &cmdline.Output{Stdout: out.Stderr}
		for _, mistake := range result.Errors {
			problems.Linef("error: %s", mistake)
		}
		if result.Reason != nil {
			return cmdline.Exited(result.Code.Exit())
		}
		return nil
	})
	return cmd
}

func checkPlan(dir, against string) (result checkResult, err error) {
	p, err := readPlan(dir)
	if err != nil {
		return result, err
	}
	manifest, err := p.Manifest()
	if err != nil {
		return result, err
	}
	if result.Findings = p.Check(manifest); len(result.Errors) > 0 {
		result.Reason = reason.BadPlan.Because("%s", result.Errors[0])
	}
	if against == "" || result.Reason != nil {
		return result, nil
	}
	old, err := readPlan(against)
	if err != nil {
		return result, err
	}
	changes, err := p.CompareWith(old)
	if result.Errors = changes.Errors; len(result.Errors) > 0 {
		result.Reason = reason.EffectConflict.Because("%s", result.Errors[0])
	}
	return result, err
}

func printInventory(out *cmdline.Output, inventory []plan.Invocation) {
	if len(inventory) == 0 {
		out.Linef("The plan runs nothing.")
		return
	}
	orDash := func(text string) string {
		if text == "" {
			return "-"
		}
		return text
	}
	rows := [][]string{{"HOOK", "SLOT CLASS", "ONCE PER", "EFFECT", "VERSION", "CLASS", "IN DOUBT"}}
	for _, i := range inventory {
		rows = append(rows, []string{
			string(i.Hook), orDash(string(i.SlotClass)), orDash(string(i.OncePer)), i.Effect, strconv.Itoa(i.Version), string(i.Class), i.Replay,
		})
	}
	out.Table(rows)
}
