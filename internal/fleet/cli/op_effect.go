package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func effectCommand() *cobra.Command {
	return cmdline.Group("effect", "Say what has run before the ledgers began, or have an effect done again",
		effectAssumeCommand(), effectAssumptionsCommand(), effectWithdrawCommand(), effectListCommand(), effectRedoCommand())
}

func effectAssumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "assume NAME (--selector SELECTOR | --devices FILE) (--done | --not-done) --reason TEXT",
		Short: "Say whether an effect ran before the devices' ledgers began", Args: cobra.ExactArgs(1),
		Long: `Say whether an effect ran before the devices' ledgers began.

This answers that doubt on each device, now or when it arises, until it is
withdrawn. It never answers a doubt about a dispatch. Where assumptions overlap,
the newest counts. --not-done does not hold for a ledger that is lost later.`,
		Example: `  pawl-fleet effect assume register-terminal --selector site=berlin --done --reason "the old hook did it"
  pawl-fleet effect assume register-terminal --devices unsold.csv --not-done --reason "never left the warehouse"`,
	}
	verdict := cmdline.UnsignedVerdictFlags(cmd)
	selector := cmd.Flags().String("selector", "", "a `SELECTOR` such as 'site=berlin|paris, ring!=canary', or all")
	list := cmd.Flags().String("devices", "", "only the devices in `FILE`: one id on each line, or a CSV file with a column id; - is standard input")
	cmd.MarkFlagsOneRequired("selector", "devices")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		said := verdict()
		request := fleet.AssumptionRequest{Effect: args[0], Selector: *selector, Verdict: said.Verdict, Reason: said.Reason}
		if cmd.Flags().Changed("devices") {
			if request.Devices, err = readIDs(op, *list); err != nil {
				return err
			}
		}
		assumed, err := op.fleet.Assume(ctx, request)
		if err != nil {
			return err
		}
		if assumed.Unknown > 0 {
			op.notef("The fleet does not have %d of the listed ids, such as %s. They are covered if they enrol.", assumed.Unknown, commaList(assumed.UnknownSample))
		}
		return cmdline.Result(op.Output, assumed, func() {
			op.Linef("Assumption %d stands: %s is %s. Devices covered now: %d, of which %d had asked.", assumed.Number, assumed.Effect, assumed.Verdict, assumed.Devices, assumed.Answered)
		})
	})
}

func readIDs(op operatorSession, path string) ([]statement.DeviceID, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	ids, skipped, err := devicelist.ReadIDList(file)
	if err != nil {
		return nil, reason.Of(fmt.Errorf("%s: %w", path, err))
	}
	printSkipped(op.notef, skipped)
	return ids, nil
}

func effectAssumptionsCommand() *cobra.Command {
	return asOperator(&cobra.Command{Use: "assumptions", Short: "List the assumptions that stand"}, func(ctx context.Context, op operatorSession, _ []string) error {
		page, err := op.fleet.Assumptions(ctx)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, page, func() {
			printTable(op, page.Items, []string{"NUMBER", "EFFECT", "VERDICT", "DEVICES", "BY", "SINCE", "REASON"}, assumptionRow, "No assumption stands.")
		})
	})
}

func assumptionRow(a fleet.Assumption) []string {
	verdict, devices := string(a.Verdict), a.Selector
	if a.Suspended {
		verdict += " (suspended by a restore)"
	}
	if a.Listed > 0 {
		devices += fmt.Sprintf(" of %d listed", a.Listed)
	}
	return []string{fmt.Sprint(a.Number), a.Effect, verdict, devices, a.By, utc(a.At), a.Reason}
}

func effectWithdrawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "withdraw NUMBER", Short: "End an assumption", Args: cobra.ExactArgs(1),
		Long: "End an assumption.\n\nEach device drops it when it next checks in. Doubts that it has answered stay answered.",
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		withdrawn, err := op.fleet.WithdrawAssumption(ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, withdrawn, func() { op.Linef("Withdrew assumption %d, about %s.", withdrawn.Number, withdrawn.Effect) })
	})
}

func effectListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list DEVICE", Short: "List the finished effects that a device can do again", Args: cobra.ExactArgs(1)}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		page, err := op.fleet.FinishedEffects(ctx, statement.DeviceID(args[0]))
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, page, func() {
			printTable(op, page.Items, []string{"EFFECT", "KEY", "REDO ORDERED BY"}, func(e fleet.FinishedEffect) []string {
				return []string{e.Name, fmt.Sprintf("%.*s", shortKey, e.Key), orNone(e.RedoBy)}
			}, "The device has reported no finished effect.")
		})
	})
}

func effectRedoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "redo DEVICE EFFECT --reason TEXT", Short: "Have one device do a finished effect again, as for a swapped part", Args: cobra.ExactArgs(2),
		Long: `Have one device do a finished effect again, as for a swapped part.

EFFECT is a name, or the start of a key from "effect list". The effect is then
owed under a new key, and runs when its hook or stage next does. A script should
give the key: repeating the command then cannot order a second redo.`,
		Example: `  pawl-fleet effect redo gw-1 calibrate-valve --reason "the valve was replaced"`,
	}
	why := cmd.Flags().String("reason", "", "`TEXT` that says why; it is kept")
	cmdline.Require(cmd, "reason")
	return onDevice(cmd, func(ctx context.Context, op operatorSession, id statement.DeviceID, effect []string) (fleet.DeviceDetail, error) {
		return op.fleet.Redo(ctx, id, fleet.RedoRequest{Effect: effect[0], Reason: *why})
	}, withNotice("Signed the redo. %s gets it when it next checks in."))
}
