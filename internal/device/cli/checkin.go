package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent"
	"pawl/internal/platform/cmdline"
)

func checkInCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check-in", Short: "Check in with the fleet now", Args: cobra.NoArgs,
		Long: "Check in with the fleet now: through the agent if it runs, and else directly.\nIt exits 0 only if the fleet answered and accepted the device.",
		RunE: runWarning("the command", func(ctx context.Context, env *environment, _ []string) error {
			contact, err := agent.CheckIn(ctx, &env.Host, cmdline.Version())
			if err != nil {
				return err
			}
			return cmdline.Result(env.Output, env.describeFleet(contact), func() { env.Linef("The fleet has accepted the check-in.") })
		}),
	}
}
