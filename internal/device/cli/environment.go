package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/device/config"
	"pawl/internal/device/host"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
)

// environment is what a command starts from.
type environment struct {
	*cmdline.Output
	host.Host
}

// run makes a cobra RunE of an action that needs the config.
func run(action func(ctx context.Context, env *environment, args []string) error) func(*cobra.Command, []string) error {
	return runWith(config.Load, action)
}

func runWith(load func(path string) (config.Config, error), action func(context.Context, *environment, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
			loaded, err := load(cmd.Flag("config").Value.String())
			if err != nil {
				return err
			}
			if loaded.Skipped != nil {
				out.Warnf("%v; the hook goes on", loaded.Skipped)
			}
			return action(ctx, &environment{Output: out, Host: host.Host{Config: loaded, Connect: rauc.OverSystemBus}}, args)
		})(cmd, args)
	}
}
