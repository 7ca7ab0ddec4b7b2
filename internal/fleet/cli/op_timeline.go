package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

func timelineCommands() []*cobra.Command { return []*cobra.Command{deviceTimelineCommand()} }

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
