package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
)

func logCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "log", Short: "List the device's decisions and their reasons, oldest first", Args: cobra.NoArgs}
	last := cmd.Flags().UintP("last", "n", 0, "only the last `N` entries")
	cmd.RunE = runWarning("the command", func(ctx context.Context, env *environment, _ []string) error {
		d, err := env.OpenExistingDevice()
		if err != nil {
			return err
		}
		log, err := d.Store.ReadLog(ctx)
		if err != nil {
			return err
		}
		entries := log.Entries
		if *last > 0 && *last < uint(len(entries)) {
			entries = entries[uint(len(entries))-*last:]
		}
		return cmdline.Result(env.Output, entries, func() {
			var rows [][]string
			for _, entry := range entries {
				text := entry.Text
				if entry.Repeats > 0 {
					text += fmt.Sprintf(" (%d times)", entry.Repeats+1)
				}
				rows = append(rows, []string{entry.Time.UTC().Format(time.RFC3339), string(entry.Decision), text})
				rows = append(rows, cmdline.QuotedRows(2, entry.Output)...)
			}
			env.Table(rows)
		})
	})
	return cmd
}
