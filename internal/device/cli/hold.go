package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/device"
)

func holdLiftCommand() *cobra.Command {
	return withReason(&cobra.Command{
		Use: "lift --reason TEXT", Short: "Lift the hold of a fleet that is gone", Args: cobra.NoArgs,
		Long: `Lift the hold of a fleet that is gone.

The device goes on with the campaign that was paused or halted, which may be a bad release.
A fleet that still answers puts its hold back at the next check-in.`,
	}, "`TEXT` that says why the device may go on; it is kept", (*device.Device).LiftHold)
}
