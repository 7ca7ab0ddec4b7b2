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

// action is the work of a command that needs the config.
type action = func(ctx context.Context, env *environment, args []string) error

// run makes a cobra RunE of an action, and refuses a config with a mistake.
func run(act action) func(*cobra.Command, []string) error {
	return runAround(func(ctx context.Context, env *environment, args []string) error {
		if err := env.Config.Err(); err != nil {
			return err
		}
		return act(ctx, env, args)
	})
}

// runWarning is run for an action that keeps a device alive or repairs it, and so goes on after a mistake.
func runWarning(who string, act action) func(*cobra.Command, []string) error {
	return runAround(func(ctx context.Context, env *environment, args []string) error {
		if denied := needsRoot(env.Config.Err()); denied != nil {
			return denied
		}
		for _, mistake := range env.Config.Mistakes {
			env.Warnf("%v; %s goes on", mistake.Why, who)
		}
		return act(ctx, env, args)
	})
}

// runAround is run for an action that tells of the config's mistakes itself.
func runAround(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
			err := act(ctx, &environment{Output: out, Host: host.Host{Config: loadConfig(cmd), Connect: rauc.OverSystemBus}}, args)
			if denied := needsRoot(err); denied != nil {
				return denied
			}
			return err
		})(cmd, args)
	}
}

func loadConfig(cmd *cobra.Command) config.Config {
	return config.LoadAround(cmd.Flag("config").Value.String())
}
