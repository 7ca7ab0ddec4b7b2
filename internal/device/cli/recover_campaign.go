package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func recoverCampaignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "campaign --mark GENERATION", Short: "Resume the order of campaigns after its record was lost", Args: cobra.NoArgs,
		Long: `Resume the order of campaigns after its record was lost. Damaged files are kept.

The mark is the highest generation that the authority has issued in the epoch that
pawl status shows. Only higher ones install from then on. If in doubt, choose a
higher mark: one that is too low lets a stale campaign in.`,
	}
	var mark cmdline.GenerationFlag
	cmd.Flags().Var(&mark, "mark", "the highest `GENERATION` that this device may have accepted")
	named := cmd.Flags().String("device", "", "the device's `ID`, if that is lost too")
	trustFile := trustFlag(cmd)
	cmdline.Require(cmd, "mark")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		if _, err := trustFile(env); err != nil {
			return err
		}
		d, err := env.OpenDevice()
		if err != nil {
			return err
		}
		if err := d.Store.MakeDirs(); err != nil {
			return err
		}
		return env.printAnswer(d.RecoverCampaign(ctx, statement.DeviceID(*named), statement.Generation(mark)))
	})
	return cmd
}
