package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func stageRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run --reason TEXT", Short: "Let the agent run the confirmed stage that the running slot is owed", Args: cobra.NoArgs,
		Long: `Let the agent run the confirmed stage that the running slot is owed.

A stage is owed when nothing shows that the running release is wanted, as after a
cancel or a lost record. This is your word that it is: its effects may be irreversible.
The soak still applies, and a newer intent takes the request back.`,
	}
	because := cmd.Flags().String("reason", "", "`TEXT` that says why the release is wanted; it is kept")
	cmdline.Require(cmd, "reason")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		if strings.TrimSpace(*because) == "" {
			return reason.Usage.Because("give a --reason that is not empty")
		}
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		return env.printAnswer(d.RequestStage(ctx, cmdline.Login(), *because))
	})
	return cmd
}
