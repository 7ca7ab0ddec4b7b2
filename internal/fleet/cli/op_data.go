package cli

import (
	"context"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func campaignWaiveBudgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "waive-budget NAME", Short: "Let devices fetch an urgent campaign whatever their limits on data", Args: cobra.ExactArgs(1),
		Long: `Let devices fetch an urgent campaign whatever their limits on data.

It lifts budget and stream_only for this campaign's bundles, also in waves that open later.
The bytes still count against the budget for the next campaign.`,
	}
	subset := subsetFlags(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		waived, err := op.fleet.WaiveBudget(ctx, args[0], subset())
		if err != nil {
			return err
		}
		return printAffected(op, "Waived the data budget of %s.", waived)
	})
}

func signWaiverCommand() *cobra.Command {
	grant := statement.Grant{Grant: statement.WaiveBudget}
	return signingGrant(&grant, &cobra.Command{Use: "waiver INTENT-FILE --device ID", Short: "Sign a grant to pass the device's limits on data"})
}

// dataCell is the bytes of bundles that a device has used in its period.
func dataCell(device fleet.Device) string {
	if device.Data == nil {
		return none
	}
	return humanize.Bytes(uint64(device.Data.UsedBytes))
}

func dataText(device fleet.Device) string {
	if device.Data == nil {
		return "none reported"
	}
	return cmdline.DataUse(*device.Data)
}
