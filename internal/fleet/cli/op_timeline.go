package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func timelineCommands() []*cobra.Command {
	return []*cobra.Command{deviceTimelineCommand(), deviceLogCommand()}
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

func deviceLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log ID", Short: "List a device's own reasons and the output of what failed, newest first", Args: cobra.ExactArgs(1),
		Long: `List a device's own reasons, newest first. Below a hook's command or a health
check that failed are the last 4 KiB of its output, with secrets blanked.
It is what the device has sent so far: the device need not be online.`,
	}
	limit := cmd.Flags().Uint("limit", 100, "print at most `N`; 0 prints all")
	after := cmd.Flags().String("after", "", "go on from the `NEXT` that an earlier list ended with")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		log, err := fetchDeviceLog(ctx, op, statement.DeviceID(args[0]), *after, int(min(cmp.Or(*limit, math.MaxInt32), math.MaxInt32)))
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, log, func() { printDeviceLog(op, log) })
	})
}

func fetchDeviceLog(ctx context.Context, op operatorSession, id statement.DeviceID, after string, limit int) (fleet.LogPage, error) {
	log := fleet.LogPage{Next: after}
	for more := true; more; more = log.Next != "" && len(log.Items) < limit {
		page, err := op.fleet.DeviceLog(ctx, id, fleet.Paging{After: log.Next, Limit: min(limit-len(log.Items), fleet.MaxPageSize)})
		if err != nil {
			return log, err
		}
		page.Items = append(log.Items, page.Items...)
		log = page
	}
	return log, nil
}

func printDeviceLog(op operatorSession, log fleet.LogPage) {
	const shortAttempt = 8
	rows := [][]string{{"RECEIVED", "ATTEMPT", "DECISION", "REASON"}}
	for _, event := range log.Items {
		text := event.Text
		if event.Repeats > 0 {
			text += fmt.Sprintf(" (%d times)", event.Repeats+1)
		}
		rows = append(rows, []string{utc(event.At), cmp.Or(event.Attempt[:min(len(event.Attempt), shortAttempt)], "-"), string(event.Decision), text})
		rows = append(rows, cmdline.QuotedRows(3, event.Output)...)
	}
	if len(log.Items) == 0 {
		op.Linef("The fleet has nothing from this device's log.")
	} else {
		op.Table(rows)
	}
	if log.Note != "" {
		op.Linef("%s", log.Note)
	}
	if log.Next != "" {
		op.notef("There are more: add --limit 0, or --after %s", rollout.Quote(log.Next))
	}
}
