// Package cli is the command line of the fleet binary, one file to a command.
package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
)

// Main runs pawl-fleet and returns its exit code.
func Main() int { return cmdline.Main(Root()) }

// Root is the command tree of pawl-fleet.
func Root() *cobra.Command {
	return cmdline.Group("pawl-fleet", "Sign campaigns for Pawl devices, and run their fleet",
		serveCommand(),
		backupCommand(),
		restoreCommand(),
		storageCommand(),
		rebuildCommand(),
		recoverAdminCommand(),
		authorityCommand(),
		signCommand(),
		inspectCommand(),
		statusCommand(), deviceCommand(), bundleCommand(), campaignCommand(), queueCommand(), effectCommand(),
		historyCommand(), auditCommand(), webhookCommand(), tokenCommand(), settingsCommand(), trustCommand(), reviewCommand(), handoverCommand(),
	)
}
