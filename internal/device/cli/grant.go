package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func approveCommand() *cobra.Command {
	return grantCommand(statement.Approve, "Approve the desired intent")
}

func retryCommand() *cobra.Command {
	return grantCommand(statement.Retry, "Allow the desired intent one more attempt")
}

func grantCommand(permission statement.Permission, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(permission), Short: short, Args: cobra.NoArgs}
	var generation cmdline.GenerationFlag
	cmd.Flags().Var(&generation, "generation", "only if this `GENERATION` is still the desired one")
	cmd.RunE = runWarning("the command", func(ctx context.Context, env *environment, _ []string) error {
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		return env.printAnswer(d.Grant(ctx, permission, statement.Generation(generation), cmdline.Login()))
	})
	return cmd
}
