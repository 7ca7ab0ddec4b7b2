// Package fleetcmd is the command line of the fleet binary, one file to a command.
package fleetcmd

import (
	"github.com/spf13/cobra"

	"pawl/internal/cli"
)

// Main runs pawl-fleet and returns its exit code.
func Main() int { return cli.Main(Root()) }

// Root is the command tree of pawl-fleet.
func Root() *cobra.Command {
	return cli.Group("pawl-fleet", "Sign campaigns for Pawl devices, and run their fleet",
		serveCommand(),
		backupCommand(),
		restoreCommand(),
		rebuildCommand(),
		recoverAdminCommand(),
		authorityCommand(),
		signCommand(),
		inspectCommand(),
		statusCommand(), deviceCommand(), bundleCommand(), campaignCommand(), queueCommand(),
		tokenCommand(), auditCommand(), trustCommand(), reviewCommand(), handoverCommand(),
	)
}
