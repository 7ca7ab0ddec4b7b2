package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func attemptResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resolve ID --done|--not-done --reason TEXT", Short: "Record what you found out about an unknown attempt", Args: cobra.ExactArgs(1),
		Long: `Record what you found out about an unknown attempt.

--not-done ends it as interrupted, and marks its slot bad unless that already runs.
It is always safe: a slot that runs gets no confirmed stage from it.
--done treats the slot as written: it is booted and must pass its health check.`,
	}
	verdict := cmdline.VerdictFlags(cmd)
	cmd.RunE = run(func(ctx context.Context, env *environment, args []string) error {
		resolution := verdict()
		if resolution.Attempt = statement.AttemptID(args[0]); resolution.Verdict == "" || strings.TrimSpace(resolution.Reason) == "" {
			return reason.Usage.Because("give --done or --not-done, and a --reason that is not empty")
		}
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		return env.printAnswer(d.ResolveAttempt(ctx, resolution))
	})
	return cmd
}
