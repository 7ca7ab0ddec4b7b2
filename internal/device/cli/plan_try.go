package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/device/hook/trial"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

var outcomeLegend = []struct {
	outcome trial.Outcome
	meaning string
}{
	{trial.Once, "the target acts once, and the install goes on"},
	{trial.Later, "the same, but a retry fails until the settle time has passed"},
	{trial.Again, "the target acts a second time, as the effect's class or scope asks"},
	{trial.Conflict, "the hook refuses with exit code 14, and sends nothing more"},
	{trial.Operator, "the effect stays unresolved (exit code 13) until someone resolves it"},
	{trial.Broken, "Pawl broke a promise; please report this, with the plan"},
}

type tryResult struct {
	Effects []trial.Row `json:"effects"`
	// NeedOperator names the effects that some case leaves unresolved.
	NeedOperator []string `json:"need_operator"`
}

func planTryCommand() *cobra.Command {
	return &cobra.Command{
		Use: "try DIR", Short: "Show what retries, lost replies and power cuts would do to each effect", Args: cobra.ExactArgs(1),
		Long: `Show what retries, lost replies and power cuts would do to each effect.

Each effect is played against a fake target that behaves as the plan says its
target does. No command is run, no URL is called, and nothing is written.`,
		RunE: cmdline.Run(tryPlan),
	}
}

func tryPlan(ctx context.Context, out *cmdline.Output, args []string) error {
	p, err := readPlan(args[0])
	if err != nil {
		return err
	}
	if slips := p.Slips(); len(slips) > 0 {
		return reason.BadPlan.Because("%v", slips[0])
	}
	var result tryResult
	if result.Effects, err = trial.Try(ctx, p); err != nil {
		return err
	}
	for _, row := range result.Effects {
		if row.Has(trial.Operator) {
			result.NeedOperator = append(result.NeedOperator, row.Effect)
		}
	}
	if err := cmdline.Result(out, result, func() { result.print(out) }); err != nil || !result.has(trial.Broken) {
		return err
	}
	return cmdline.Exited(reason.ExitFailure)
}

func (r tryResult) has(outcome trial.Outcome) bool {
	return slices.ContainsFunc(r.Effects, func(row trial.Row) bool { return row.Has(outcome) })
}

func (r tryResult) print(out *cmdline.Output) {
	if len(r.Effects) == 0 {
		out.Linef("The plan runs nothing.")
		return
	}
	matrix, legend := [][]string{{"EFFECT"}}, [][]string{{}}
	for _, c := range trial.Cases {
		matrix[0], legend = append(matrix[0], strings.ToUpper(c.Name)), append(legend, []string{strings.ToUpper(c.Name), c.Description})
	}
	for _, row := range r.Effects {
		cells := []string{row.Effect}
		for _, result := range row.Results {
			cells = append(cells, string(result.Outcome))
		}
		matrix = append(matrix, cells)
	}
	legend = append(legend, nil)
	for _, entry := range outcomeLegend {
		if r.has(entry.outcome) {
			legend = append(legend, []string{string(entry.outcome), entry.meaning})
		}
	}
	out.Table(matrix)
	out.Table(append(legend, nil))
	if len(r.NeedOperator) == 0 {
		out.Linef("No effect needs an operator, as long as its target does what the plan says.")
	} else {
		out.Linef("Can end up needing an operator: %s", strings.Join(r.NeedOperator, ", "))
	}
}
