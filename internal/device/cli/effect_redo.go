package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/device/effect"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func effectRedoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "redo KEY --reason TEXT", Short: "Have a finished effect done once more, as for a swapped part", Args: cobra.ExactArgs(1),
		Long: "Have a finished effect done once more, as for a swapped part.\nIt is owed from now on, under a new key, and runs when its hook or stage next does.",
	}
	by, why := operatorFlags(cmd)
	cmd.RunE = run(func(ctx context.Context, env *environment, args []string) error {
		if strings.TrimSpace(*why) == "" {
			return reason.Usage.Because("give a --reason that is not empty")
		}
		store, ledger, record, err := env.selectEffect(ctx, args[0])
		if err != nil {
			return err
		}
		return env.printVerdict(store.RedoEffect(ctx, effect.Redo{Ledger: ledger.Header().ID, Key: record.Key, Dispatch: record.Dispatch, By: *by, Reason: *why}))
	})
	return cmd
}

// operatorFlags adds --by and --reason to a command.
func operatorFlags(cmd *cobra.Command) (by, why *string) {
	why = cmd.Flags().String("reason", "", "`TEXT` that says why; it is kept")
	by = cmd.Flags().String("by", cmdline.Login(), "your `NAME`")
	cmd.Flag("by").DefValue = "your login"
	cmdline.Require(cmd, "reason")
	return by, why
}
