package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func deviceAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "adopt ID [--secret-file FILE] [--attribute KEY=VALUE]...", Short: "Take over a device from hawkBit", Args: cobra.ExactArgs(1),
	}
	secretFile := cmd.Flags().String("secret-file", "", "read the device's target token from `FILE` (- for standard input)")
	attributes := cmd.Flags().StringArray("attribute", nil, "take this `KEY=VALUE` until the device sends its own attributes; may be repeated")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		var adoption fleet.Adoption
		if adoption.Attributes, err = parseLabels(*attributes); err != nil {
			return err
		}
		if cmd.Flags().Changed("secret-file") {
			if adoption.Token, err = readSecret(*secretFile); err != nil {
				return err
			}
		}
		device, err := op.fleet.Adopt(ctx, statement.DeviceID(args[0]), adoption)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, device, func() {
			if !op.saidUnchanged(device.Unchanged) {
				op.Linef("Adopted %s.", device.ID)
			}
		})
	})
}
