package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func effectResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resolve KEY --done|--not-done --reason TEXT", Short: "Record what you found out about an unresolved effect", Args: cobra.ExactArgs(1),
		Long: "Record what you found out about an unresolved effect.\nAfter --not-done the next install sends it again, so be sure.",
	}
	verdict := cmdline.VerdictFlags(cmd)
	cmd.RunE = run(func(ctx context.Context, env *environment, args []string) error {
		resolution := verdict()
		if resolution.Verdict == "" || strings.TrimSpace(resolution.Reason) == "" {
			return reason.Usage.Because("give --done or --not-done, and a --reason that is not empty")
		}
		store, ledger, record, err := env.selectEffect(ctx, args[0])
		if err != nil {
			return err
		}
		entry, err := store.ResolveEffect(ctx, effect.Resolution{
			Ledger: ledger.Header().ID, Key: record.Key, Dispatch: record.Dispatch, Verdict: effect.Verdict(resolution.Verdict), By: resolution.By, Reason: resolution.Reason,
		})
		return env.printVerdict(entry, err)
	})
	return cmd
}

func effectDismissCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dismiss KEY --reason TEXT", Short: "Stop showing an effect as owed, as when its release was abandoned", Args: cobra.ExactArgs(1),
	}
	by, why := operatorFlags(cmd)
	cmd.RunE = run(func(ctx context.Context, env *environment, args []string) error {
		store, _, record, err := env.selectEffect(ctx, args[0])
		if err != nil {
			return err
		}
		return env.printVerdict(store.DismissEffect(ctx, record.Key, *by, *why))
	})
	return cmd
}

func (e *environment) printVerdict(entry reason.Entry, err error) error {
	if err != nil {
		return err
	}
	if entry.Code.Exit() != reason.ExitOK {
		return &entry.Reason
	}
	return cmdline.Result(e.Output, entry, func() { e.Linef("%s", entry.Text) })
}

func effectReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reconcile", Short: "Ask targets about the effects in doubt; nothing is dispatched", Args: cobra.NoArgs,
		Long: "Ask targets about the effects in doubt; nothing is dispatched.\nIt exits 13 if any effect is still in doubt.",
	}
	dir := cmd.Flags().String("bundle", "", "`DIR` with the bundle's content, for queries that are commands")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		plans, err := env.plansToQuery(*dir)
		if err != nil {
			return err
		}
		hooks, err := env.hookRunner(plans[0])
		if err != nil {
			return err
		}
		results, err := hooks.QueryDoubts(ctx, plans...)
		if err != nil {
			return err
		}
		if err := cmdline.Result(env.Output, results, func() { env.printQueryResults(results) }); err != nil {
			return err
		}
		if slices.ContainsFunc(results, func(r hook.Result) bool { return r.State != effect.Done && r.State != effect.Planned }) {
			return cmdline.Exited(reason.ExitUnresolved)
		}
		return nil
	})
	return cmd
}

// plansToQuery returns the bundle's plan, if one is named, and the root filesystem's.
func (e *environment) plansToQuery(dir string) ([]*plan.Plan, error) {
	stages, err := plan.ReadStages(e.Config.EffectsFile)
	if err != nil || dir == "" {
		return []*plan.Plan{stages}, err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, reason.Usage.Because("--bundle takes a directory, so that only what RAUC has verified is run").
			Then("run rauc mount %s, and give the directory that it prints", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	bundled, err := plan.InDir(dir).Read()
	return []*plan.Plan{bundled, stages}, err
}

func (e *environment) printQueryResults(results []hook.Result) {
	if len(results) == 0 {
		e.Linef("No effect is in doubt.")
	}
	for _, result := range results {
		e.printResults([]hook.Result{result})
		if result.Why != nil && result.Why.Next != "" {
			e.Linef("  next: %s", result.Why.Next)
		}
	}
}
