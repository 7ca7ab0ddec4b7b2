package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/device"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func stageRunCommand() *cobra.Command {
	return withReason(&cobra.Command{
		Use: "run --reason TEXT", Short: "Let the agent run the confirmed stage that the running slot is owed", Args: cobra.NoArgs,
		Long: `Let the agent run the confirmed stage that the running slot is owed.

A stage is owed when nothing shows that the running release is wanted, as after a
cancel or a lost record, or in a pause. This is your word that it is: its effects may be irreversible.
The soak still applies, and a newer intent takes the request back.`,
	}, "`TEXT` that says why the release is wanted; it is kept", (*device.Device).RequestStage)
}

// withReason completes a command that gives the device an operator's word, with a reason.
func withReason(cmd *cobra.Command, usage string, say func(d *device.Device, ctx context.Context, by, because string) (reason.Entry, error)) *cobra.Command {
	because := cmd.Flags().String("reason", "", usage)
	cmdline.Require(cmd, "reason")
	cmd.RunE = run(func(ctx context.Context, env *environment, _ []string) error {
		if strings.TrimSpace(*because) == "" {
			return reason.Usage.Because("give a --reason that is not empty")
		}
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		return env.printAnswer(say(d, ctx, cmdline.Login(), *because))
	})
	return cmd
}
