package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device"
	"pawl/internal/platform/cmdline"
)

func recoverPastCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "past", Short: "Tell a valid ledger that it may have forgotten effects", Args: cobra.NoArgs,
		Long: `Tell a valid ledger that it may have forgotten effects, as after its partition
was restored from a copy. It keeps its receipts, and doubts all else that a new
ledger would. Effects that were owed are then in doubt too.`,
	}
	told := pastFlags(cmd)
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		past, err := d.UnknownPast(ctx, *told)
		if err != nil {
			return err
		}
		entry, err := d.Store.RewindLedger(ctx, cmdline.Login()+" says that the ledger may have forgotten effects", past)
		if err != nil {
			return err
		}
		return env.printVerdict(entry, d.Store.Log(ctx, entry))
	})
	return cmd
}

// pastFlags adds the flags with which an operator describes an unknown past.
func pastFlags(cmd *cobra.Command) *device.Told {
	var told device.Told
	cmd.Flags().StringArrayVar(&told.Releases, "release", nil, "a release `NAME` whose effects may have happened; repeatable")
	cmd.Flags().StringArrayVar(&told.Transitions, "transition", nil, "a transition `NAME` whose effects may have happened; repeatable")
	cmd.Flags().BoolVar(&told.Only, "only", false, "give your word that no other release or transition has run")
	return &told
}
