package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func deviceCommand() *cobra.Command {
	return cmdline.Group("device", "Find, inspect and label a fleet's devices",
		deviceListCommand(), deviceShowCommand(), deviceTimelineCommand(), deviceLabelCommand(),
		deviceImportCommand(), deviceExportCommand(), deviceRevokeCommand())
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

func deviceShowCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "show ID", Short: "Show a device, and why it has not updated"},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
			return op.fleet.Device(ctx, id)
		}, printDevice)
}

func printDevice(op operatorSession, device fleet.DeviceDetail) {
	link := "offline"
	if device.Online {
		link = "online"
	}
	rows := append([][]string{{"Device", fmt.Sprintf("%s, %s", device.ID, device.Condition)}, {"Goal", goalText(device)}}, whyRows("Why", device.Why)...)
	rows = append(rows, []string{"Desired", assignment(device.Desired)})
	if device.Upcoming != nil {
		rows = append(rows, []string{"Upcoming", assignment(device.Upcoming)})
	}
	active := none
	if attempt := device.Active; attempt != nil {
		active = fmt.Sprintf("attempt %s of generation %d is %s", attempt.ID, attempt.Generation, attempt.State)
	}
	rows = append(rows, []string{"Active", active})
	if device.Status != nil {
		observed := device.Status.Observed
		rows = append(rows, []string{"Observed", fmt.Sprintf("%s in slot %s, %s",
			cmp.Or(observed.Version, "an unknown version"), orNone(observed.Booted), cmp.Or(string(observed.Health), "not checked"))})
	}
	op.Table(append(rows,
		[]string{"Seen", utc(device.SeenAt) + ", " + link},
		[]string{"Labels", labelList(device.Labels)},
		[]string{"Compatible", orNone(device.Compatible)},
		[]string{"Fingerprint", orNone(device.Fingerprint)},
	))
	for _, item := range device.Queue {
		op.Linef("")
		printQuestion(op, item)
	}
}

func goalText(device fleet.DeviceDetail) string {
	switch device.Goal {
	case rollout.ActionInstall:
		if device.Desired != nil && device.Desired.Bundle != nil {
			return "install " + device.Desired.Bundle.Title()
		}
	case rollout.ActionHold:
		if desired := device.Desired; desired != nil && (desired.State == rollout.Paused || desired.State == rollout.Halted) {
			return fmt.Sprintf("hold, while campaign %s is %s", desired.Name, desired.State)
		}
		return "hold: stay where it is"
	case rollout.ActionStop:
		return "stop: give up work that was taken back"
	case rollout.ActionNone:
	}
	return orNone(device.Goal)
}

func assignment(assigned *fleet.Assignment) string {
	if assigned == nil {
		return none
	}
	return fmt.Sprintf("%s, generation %d of campaign %s, wave %d: %s",
		carried(assigned.Bundle, "no install"), assigned.Generation, assigned.Name, assigned.Wave, assigned.Progress)
}

func deviceTimelineCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "timeline ID", Short: "List what a device and the fleet decided about it, newest first", Args: cobra.ExactArgs(1)}
	return listed(cmd, listing[fleet.Event]{
		fetch: func(ctx context.Context, op operatorSession, args []string, paging fleet.Paging) (fleet.Page[fleet.Event], error) {
			return op.fleet.Timeline(ctx, statement.DeviceID(args[0]), paging)
		},
		header: []string{"TIME", "BY", "DECISION", "REASON"},
		row: func(event fleet.Event) []string {
			by := cmp.Or(event.Operator, "server")
			if event.FromDevice {
				by = "device"
			}
			return []string{utc(event.At), by, string(event.Decision), event.Text}
		},
		empty: "Nothing has happened to this device yet.",
	})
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

func deviceImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Add and label the devices of a CSV file", Args: cobra.ExactArgs(1),
		Long: `Add and label the devices of a CSV file, or of standard input for "-".

The file needs a column named id. One named compatible gives each device's board,
and every other becomes a label. If any row is wrong, nothing is imported.
Importing a file again changes nothing, or completes an import that stopped.`,
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		list, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer list.Close()
		imported, err := op.fleet.ImportDevices(ctx, list)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, imported, func() {
			op.Linef("%d added, %d updated, %d unchanged.", imported.Added, imported.Updated, imported.Unchanged)
		})
	})
}

func deviceRevokeCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "revoke ID", Short: "Revoke a device's credential"},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
			return op.fleet.RevokeDevice(ctx, id)
		}, withNotice("Revoked the credential of %s."))
}
