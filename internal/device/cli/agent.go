package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent"
	"pawl/internal/device/config"
	"pawl/internal/platform/cmdline"
)

func agentCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "agent", Short: "Install what is desired and confirm it, until told to stop", Args: cobra.NoArgs}
	cmd.RunE = runAround(func(ctx context.Context, env *environment, _ []string) error {
		env.logToStderr()
		limitRuntime()
		options := agent.RunOptions{
			Version: cmdline.Version(), Stderr: env.Stderr, OnIdle: showActivity, Watchdog: feedWatchdog,
			Reload: func() config.Config { return loadConfig(cmd) },
		}
		if err := agent.Run(ctx, &env.Host, options); err != nil {
			return err
		}
		return cmdline.Result(env.Output, struct{}{}, func() {})
	})
	return cmd
}

// limitRuntime suits the runtime to a guest on somebody's product. By default its heap
// grows to 4 MiB before a collection, and it keeps caches for each processor.
func limitRuntime() {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(1)
}
