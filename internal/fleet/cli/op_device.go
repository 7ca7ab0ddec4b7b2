package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func deviceCommand() *cobra.Command {
	group := cmdline.Group("device", "Find, inspect and label a fleet's devices",
		deviceListCommand(), deviceShowCommand(), deviceLabelCommand(), deviceImportCommand(), deviceExportCommand(), deviceRevokeCommand())
	group.AddCommand(timelineCommands()...)
	return group
}

func deviceListCommand() *cobra.Command {
	var query fleet.DeviceQuery
	cmd := &cobra.Command{Use: "list", Short: "List devices", Example: "  pawl-fleet device list --selector 'site=berlin, version>=2.0, version<3'"}
	cmd.Flags().StringVar(&query.Search, "search", "", "only devices with this `TEXT` in their id")
	cmd.Flags().StringVar(&query.Selector, "selector", "", "only devices that match this `SELECTOR`")
	cmd.Flags().StringVar((*string)(&query.Condition), "condition", "", "only devices in this `CONDITION`, such as failed or held")
	cmd.Flags().BoolVar(&query.Attention, "attention", false, "only devices that need attention")
	cmd.Flags().BoolVar(&query.Ahead, "ahead", false, "only devices that hold what the database does not know")
	return listed(cmd, listing[fleet.Device]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Device], error) {
			query.Paging = paging
			return op.fleet.Devices(ctx, query)
		},
		header: []string{"DEVICE", "CONDITION", "VERSION", "SEEN", "LABELS"},
		row: func(device fleet.Device) []string {
			return []string{string(device.ID), string(device.Condition), orNone(device.Version), utc(device.SeenAt), labelList(device.Labels)}
		},
		empty: "No device matches.",
	})
}

// onDevice completes a command whose first argument is a device, and whose
// result is that device as it is afterwards.
func onDevice(cmd *cobra.Command, run func(ctx context.Context, op operatorSession, id statement.DeviceID, rest []string) (fleet.DeviceDetail, error), forPeople func(operatorSession, fleet.DeviceDetail)) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		device, err := run(ctx, op, statement.DeviceID(args[0]), args[1:])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, device, func() { forPeople(op, device) })
	})
}

// withNotice prints a sentence with the device's id in it.
func withNotice(format string) func(operatorSession, fleet.DeviceDetail) {
	return func(op operatorSession, device fleet.DeviceDetail) { op.Linef(format, device.ID) }
}

func deviceLabelCommand() *cobra.Command {
	var change fleet.LabelChange
	cmd := &cobra.Command{
		Use: "label ID [KEY=VALUE]... [--remove KEY]...", Short: "Set and remove a device's labels",
		Example: "  pawl-fleet device label gw-1 ring=canary --remove site", Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().StringArrayVar(&change.Remove, "remove", nil, "remove the label with this `KEY`; may be repeated")
	return onDevice(cmd, func(ctx context.Context, op operatorSession, id statement.DeviceID, pairs []string) (device fleet.DeviceDetail, err error) {
		if len(pairs)+len(change.Remove) == 0 {
			return device, reason.Usage.Because("no label is given to set or to remove")
		}
		if change.Set, err = parseLabels(pairs); err != nil {
			return device, err
		}
		return op.fleet.Label(ctx, id, change)
	}, func(op operatorSession, device fleet.DeviceDetail) {
		op.Linef("The labels of %s are now: %s", device.ID, labelList(device.Labels))
	})
}

func deviceRevokeCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "revoke ID", Short: "Revoke a device's credential"},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
			return op.fleet.RevokeDevice(ctx, id)
		}, withNotice("Revoked the credential of %s."))
}
