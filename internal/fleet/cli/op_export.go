package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func deviceExportCommand() *cobra.Command {
	var (
		noBundle bool
		selector string
	)
	cmd := &cobra.Command{
		Use: "export {ID | --selector SELECTOR} DIR", Short: "Put what the fleet has to tell devices on a USB stick", Args: cobra.RangeArgs(1, 2),
		Long: `Put what the fleet has to tell devices on a USB stick: their signed statements,
and once each the bundles that their intents name, with the release notes. What an
earlier export left there for the same devices is replaced, and all else stays.

Devices that get no intent are named, with the reason.

If the fleet has bundles for several boards, it must know a device's compatible,
from a report or from "device import". For a single ID, the exit code is otherwise 14.`,
		Example: `  pawl-fleet device export gw-1 /media/stick/pawl
  pawl-fleet device export --selector site=mine /media/stick/pawl`,
	}
	cmd.Flags().BoolVar(&noBundle, "no-bundle", false, "leave the bundles out")
	cmd.Flags().StringVar(&selector, "selector", "", "export for all devices that match this `SELECTOR`")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		to := &stick{op: op, dir: args[len(args)-1], withBundles: !noBundle}
		switch bySelector := cmd.Flags().Changed("selector"); {
		case bySelector && len(args) == 1:
			return exportSelection(ctx, to, selector)
		case !bySelector && len(args) == 2:
			return exportDevice(ctx, to, statement.DeviceID(args[0]))
		}
		return reason.Usage.Because("an export takes a directory, and either a device or --selector").Then("%s --help", cmd.CommandPath())
	})
}

func exportDevice(ctx context.Context, to *stick, id statement.DeviceID) error {
	op := to.op
	statements, err := op.fleet.Statements(ctx, id)
	if err != nil {
		return err
	}
	if err := to.add(ctx, id, statements.Deliveries); err != nil {
		return err
	}
	device, err := op.fleet.Device(ctx, id)
	if err != nil {
		return err
	}
	// A stamp alone is of no use to a device that has never reported.
	if _, missing := os.Stat(to.dir); missing == nil || device.Status != nil {
		if err := to.finish(ctx); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(to.files, func(file exported) bool { return file.Holds == string(statement.KindIntent) }) {
		op.notef("The export has no intent: %s.", device.WhyNoIntent())
	}
	return cmdline.Result(op.Output, to.files, func() {
		printTable(op, to.files, []string{"FILE", "HOLDS"}, func(file exported) []string { return []string{file.Path, file.Holds} },
			"The fleet has nothing to tell this device. For more: pawl-fleet device show "+rollout.Operand(id))
	})
}

// idleNamed is how many devices with no intent are named for each cause.
const idleNamed = 50

// siteExport is the result of an export by selector.
type siteExport struct {
	Devices  int          `json:"devices"`
	Files    []exported   `json:"files"`
	NoIntent []idleDevice `json:"no_intent"`
}

type idleDevice struct {
	Device statement.DeviceID `json:"device"`
	reason.Reason
}

func exportSelection(ctx context.Context, to *stick, selector string) error {
	var result siteExport
	for asked, more := (fleet.ExportRequest{Selector: selector}), true; more; {
		page, err := to.op.fleet.Export(ctx, asked)
		if err != nil {
			return err
		}
		for _, export := range page.Items {
			if err := to.add(ctx, export.Device, export.Deliveries); err != nil {
				return err
			}
			if result.Devices++; export.NoIntent != nil {
				result.NoIntent = append(result.NoIntent, idleDevice{export.Device, *export.NoIntent})
			}
		}
		asked.After, more = page.Next, page.Next != ""
	}
	if result.Devices == 0 {
		return reason.NoDevices.Because("no device matches the selector %s", selector).Then("check it with: pawl-fleet device list --selector %s", rollout.Quote(selector))
	}
	if err := to.finish(ctx); err != nil {
		return err
	}
	result.Files = to.files
	return cmdline.Result(to.op.Output, result, func() { printSiteExport(to.op, to.dir, result) })
}

func printSiteExport(op operatorSession, dir string, result siteExport) {
	holds := map[string]int{}
	for _, file := range result.Files {
		holds[file.Holds]++
	}
	op.Linef("Exported %s and %s to %s. %s of %s got an intent.",
		english.Plural(len(result.Files)-holds[holdsBundle]-holds[holdsNotes], "statement", ""), english.Plural(holds[holdsBundle], "bundle", ""), dir,
		humanize.Comma(int64(result.Devices-len(result.NoIntent))), english.Plural(result.Devices, "device", ""))
	byCause := map[string][]string{}
	for _, idle := range result.NoIntent {
		byCause[idle.Text] = append(byCause[idle.Text], string(idle.Device))
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		ids := byCause[cause]
		named := strings.Join(ids[:min(len(ids), idleNamed)], ", ")
		if len(ids) > idleNamed {
			named += fmt.Sprintf(" and %d more, which --json lists,", len(ids)-idleNamed)
		}
		op.Linef("  %s %s none: %s", named, english.PluralWord(len(ids), "has", "have"), cause)
	}
}
