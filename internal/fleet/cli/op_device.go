package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func deviceCommand() *cobra.Command {
	group := cmdline.Group("device", "Find, inspect, label and retire a fleet's devices",
		deviceListCommand(), deviceShowCommand(), deviceLabelCommand(), deviceImportCommand(), deviceAdoptCommand(), deviceExportCommand(), deviceReportCommand(),
		deviceRevokeCommand(), deviceRetireCommand(), deviceUnretireCommand())
	group.AddCommand(timelineCommands()...)
	return group
}

// filterFlags adds a device list's filters to a command, but for the selector.
func filterFlags(cmd *cobra.Command, query *fleet.DeviceQuery) {
	flags := cmd.Flags()
	flags.StringVar(&query.Search, "search", "", "only devices with this `TEXT` in their id")
	flags.StringVar((*string)(&query.Condition), "condition", "", "only devices in this `CONDITION`, such as failed, held or retired")
	flags.BoolVar(&query.Attention, "attention", false, "only devices that need attention")
	flags.BoolVar(&query.Ahead, "ahead", false, "only devices that hold what the database does not know")
	flags.StringVar(&query.Need, "need", "", "only the devices of the need with this `ID`")
	flags.StringVar(&query.Epoch, "epoch", "", "only devices that follow this `EPOCH`; retired stands for all past ones")
	flags.StringVar(&query.NotSeenFor, "not-seen-for", "", "only devices not heard for this `DURATION`, such as 7d, or never")
	flags.StringVar(&query.SeenWithin, "seen-within", "", "only devices heard within this `DURATION`")
}

func selectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVar(selector, "selector", "", "only devices that match this `SELECTOR`")
}

func deviceListCommand() *cobra.Command {
	var query fleet.DeviceQuery
	cmd := &cobra.Command{Use: "list", Short: "List devices", Example: `  pawl-fleet device list --selector 'site=berlin, version>=2.0, version<3'
  pawl-fleet device list --not-seen-for 7d --sort oldest-contact --csv > quiet.csv`}
	filterFlags(cmd, &query)
	selectorFlag(cmd, &query.Selector)
	cmd.Flags().StringVar((*string)(&query.Sort), "sort", "", "the `ORDER`: oldest-contact or newest-contact (default: by id)")
	return listed(cmd, listing[fleet.Device]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Device], error) {
			query.Paging, query.Count = paging, paging.After == ""
			return op.fleet.Devices(ctx, query)
		},
		header: []string{"DEVICE", "CONDITION", "VERSION", "SEEN", "BUNDLE DATA", "LABELS"},
		row: func(device fleet.Device) []string {
			return []string{string(device.ID), string(device.Condition), orNone(device.Version), utc(device.SeenAt), dataCell(device), labelList(device.Labels)}
		},
		empty: "No device matches.", sheet: &sheet.Devices,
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

func deviceRevokeCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "revoke ID", Short: "Revoke a device's credential"},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
			return op.fleet.RevokeDevice(ctx, id)
		}, withNotice("Revoked the credential of %s."))
}
