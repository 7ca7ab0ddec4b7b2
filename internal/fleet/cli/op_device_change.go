package cli

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// selectionFlags lets a command take a list's filter in place of ids. It returns what reads them.
func selectionFlags(cmd *cobra.Command) func() fleet.DeviceChange {
	var query fleet.DeviceQuery
	filterFlags(cmd, &query)
	selectorFlag(cmd, &query.Selector)
	count := cmd.Flags().Uint("count", 0, "with a filter: refuse unless it picks `N` devices")
	return func() fleet.DeviceChange {
		change := fleet.DeviceChange{Among: query.Among()}
		if cmd.Flags().Changed("count") {
			change.Count = new(int(*count))
		}
		return change
	}
}

func changeDevices(ctx context.Context, op operatorSession, change fleet.DeviceChange, done, already string) error {
	changed, err := op.fleet.ChangeDevices(ctx, change)
	if err != nil {
		return err
	}
	return cmdline.Result(op.Output, changed, func() {
		op.Linef(done, english.Plural(changed.Changed, "device", ""))
		if changed.Unchanged > 0 {
			op.Linef("%s: %d.", already, changed.Unchanged)
		}
	})
}

func deviceLabelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "label (ID | FILTER --count N) [KEY=VALUE]... [--remove KEY]...", Short: "Set and remove the labels of a device, or of all that a filter picks",
		Example: `  pawl-fleet device label gw-1 ring=canary --remove site
  pawl-fleet device label --selector site=Porto --count 12 site=porto`, Args: cobra.ArbitraryArgs,
	}
	selection := selectionFlags(cmd)
	remove := cmd.Flags().StringArray("remove", nil, "remove the label with this `KEY`; may be repeated")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, pairs []string) (err error) {
		change, id := selection(), ""
		if change.Among == "" && len(pairs) > 0 {
			id, pairs = pairs[0], pairs[1:]
		}
		if change.Remove = *remove; len(pairs)+len(change.Remove) == 0 {
			return reason.Usage.Because("no label is given to set or to remove")
		}
		if change.Set, err = parseLabels(pairs); err != nil {
			return err
		}
		if id == "" {
			return changeDevices(ctx, op, change, "Changed the labels of %s.", "Had them already")
		}
		device, err := op.fleet.Label(ctx, statement.DeviceID(id), change.LabelChange)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, device, func() { op.Linef("The labels of %s are now: %s", device.ID, labelList(device.Labels)) })
	})
}

func deviceRetireCommand() *cobra.Command {
	return serviceCommand(&cobra.Command{
		Use: "retire (ID... | FILTER --count N)", Short: "Take devices out of lists, waves and counts, and keep their history",
		Long: `Take devices out of lists, waves and counts, and keep their history.

A retired device is given no install, not even by a recall. It may still check
in: to shut it out, revoke it too. "device list --condition retired" lists them.`,
		Example: `  pawl-fleet device retire gw-7 gw-9
  pawl-fleet device retire --not-seen-for 180d --count 41`,
	}, true, "Retired %s.", "Retired already")
}

func deviceUnretireCommand() *cobra.Command {
	return serviceCommand(&cobra.Command{Use: "unretire (ID... | FILTER --count N)", Short: "Bring retired devices back into service"},
		false, "Brought %s back into service.", "In service already")
}

func serviceCommand(cmd *cobra.Command, retired bool, done, already string) *cobra.Command {
	cmd.Args = cobra.ArbitraryArgs
	selection := selectionFlags(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, ids []string) error {
		change := selection()
		for _, id := range ids {
			change.Devices = append(change.Devices, statement.DeviceID(id))
		}
		change.Retired = &retired
		return changeDevices(ctx, op, change, done, already)
	})
}
