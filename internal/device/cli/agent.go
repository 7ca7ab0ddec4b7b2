package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent"
	"pawl/internal/device/config"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
)

func agentCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "agent", Short: "Install what is desired and confirm it, until told to stop", Args: cobra.NoArgs}
	cmd.RunE = runAround(func(ctx context.Context, env *environment, _ []string) error {
		env.logToStderr()
		limitRuntime()
		options := agent.RunOptions{
			Version: cmdline.Version(), Stderr: env.Stderr, OnIdle: showActivity, Watchdog: feedWatchdog,
			BusAddress: rauc.SystemBusAddress(), Reload: func() config.Config { return loadConfig(cmd) },
		}
		if err := agent.Run(ctx, &env.Host, options); err != nil {
			return err
		}
		return cmdline.Result(env.Output, struct{}{}, func() {})
	})
	return cmd
}
