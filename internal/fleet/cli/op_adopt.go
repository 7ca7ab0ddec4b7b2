package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func deviceAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt (ID [--secret-file FILE] [--attribute KEY=VALUE]... | --file LIST [--dry-run])",
		Short: "Take over devices from hawkBit, with their target tokens and attributes", Args: cobra.ArbitraryArgs,
		Long: `Take over devices from hawkBit, with their target tokens and attributes.

LIST is a CSV file with a column id or controllerId, and one named token or
securityToken. Every other column is an attribute, version and compatible too.
Attributes stand until the device sends its own. If any row is wrong or in doubt,
nothing is adopted. Adopting a file again changes nothing, or completes an
adoption that stopped.

With an ID and nothing else, it also lets a gateway token speak again for a
device that has gone back from the agent to its hawkBit client.`,
		Example: `  pawl-fleet device adopt gw-1 --secret-file gw-1.token --attribute version=1.0
  pawl-fleet device adopt --file targets.csv --dry-run`,
	}
	flags := cmd.Flags()
	secretFile := flags.String("secret-file", "", "read the device's target token from `FILE` (- for standard input)")
	attributes := flags.StringArray("attribute", nil, "take this `KEY=VALUE` until the device sends its own attributes; may be repeated")
	list := flags.String("file", "", "adopt the devices of the CSV file `LIST` (- for standard input)")
	dryRun := flags.Bool("dry-run", false, "with --file: show what would be added, changed and skipped, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("file", "secret-file")
	cmd.MarkFlagsMutuallyExclusive("file", "attribute")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		switch isList := flags.Changed("file"); {
		case isList && len(args) > 0, !isList && len(args) != 1: // An argument too many may be a token, and is not quoted.
			return reason.Usage.Because("it takes either one device's id or --file").Then("give a token with --secret-file, and a list with --file")
		case isList && *dryRun:
			return sendList(ctx, op, *list, op.fleet.PreviewAdoption)
		case isList:
			return sendList(ctx, op, *list, op.fleet.AdoptDevices)
		case *dryRun:
			return reason.Usage.Because("--dry-run is for a list").Then("give --file")
		}
		adoption := fleet.Adoption{Attributes: map[string]string{}}
		for _, pair := range *attributes {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return reason.Usage.Because("an attribute has no value").Then("write it as KEY=VALUE")
			}
			adoption.Attributes[name] = value
		}
		if flags.Changed("secret-file") {
			if adoption.Token, err = readSecret(*secretFile); err != nil {
				return err
			}
		}
		return adoptDevice(ctx, op, statement.DeviceID(args[0]), adoption)
	})
}

func adoptDevice(ctx context.Context, op operatorSession, id statement.DeviceID, adoption fleet.Adoption) error {
	device, err := op.fleet.Adopt(ctx, id, adoption)
	if err != nil {
		return err
	}
	return cmdline.Result(op.Output, device, func() {
		switch {
		case op.saidUnchanged(device.Unchanged):
		case adoption.Token != "":
			op.Linef("Adopted %s, with its target token.", device.ID)
		case len(adoption.Attributes) > 0:
			op.Linef("Adopted %s.", device.ID)
		default:
			op.Linef("Adopted %s. A gateway token may speak for it.", device.ID)
		}
	})
}
