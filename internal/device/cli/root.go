// Package cli is the command line of the device binary, one file to a command.
package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
)

// Main runs pawl and returns its exit code.
func Main() int { return cmdline.Main(Root()) }

// Root is the command tree of pawl.
func Root() *cobra.Command {
	root := cmdline.Group("pawl", "Safe over-the-air updates for a device that uses RAUC",
		initCommand(), submitCommand(), statusCommand(), logCommand(), agentCommand(), doctorCommand(),
		approveCommand(), retryCommand(), confirmCommand(), checkInCommand(), reportCommand(), handlerCommand(),
		cmdline.Group("attempt", "Resolve an attempt whose outcome is unknown", attemptResolveCommand()),
		cmdline.Group("stage", "Run a confirmed stage that is owed", stageRunCommand()),
		cmdline.Group("hold", "Lift the fleet's hold", holdLiftCommand()),
		cmdline.Group("recover", "Replace a record that is lost", recoverCampaignCommand(), recoverLedgerCommand(), recoverPastCommand()),
		hookCommand(), effectCommand(), planCommand(), waiveBudgetCommand(),
	)
	root.AddCommand(bundleHookCommands()...)
	root.PersistentFlags().String("config", "", "config `FILE` (default $PAWL_CONFIG, else /etc/pawl/config.toml)")
	return root
}
