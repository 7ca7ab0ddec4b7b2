package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent"
)

func confirmCommand() *cobra.Command {
	return &cobra.Command{
		Use: "confirm", Short: "Say that the running slot works, and mark it good", Args: cobra.NoArgs,
		Long: "Say that the running slot works, and mark it good.\nWith confirm = \"external\", the product's own service calls this in every boot.",
		RunE: runWarning("the command", func(ctx context.Context, env *environment, _ []string) error {
			if denied := env.lacksRights(ctx); denied != nil {
				return denied
			}
			return env.printAnswer(agent.Confirm(ctx, &env.Host, env.Stderr))
		}),
	}
}
