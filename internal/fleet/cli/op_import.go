package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/platform/cmdline"
)

func deviceImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Add and label the devices of a CSV file", Args: cobra.ExactArgs(1),
		Long: `Add and label the devices of a CSV file, or of standard input for "-".

The file needs a column named id. One named compatible gives each device's board,
and every other becomes a label. An empty cell leaves a label as it is.

Titles, sums and page numbers are skipped and listed. If any row is wrong or in
doubt, nothing is imported. To have odd ids taken as they are written, name their
column exact-id. Importing a file again changes nothing, or completes an import
that stopped.`,
		Example: `  pawl-fleet device import devices.csv --dry-run`,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would be added, changed and skipped, and change nothing")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		if *dryRun {
			return sendList(ctx, op, args[0], op.fleet.PreviewImport)
		}
		return sendList(ctx, op, args[0], op.fleet.ImportDevices)
	})
}

func sendList(ctx context.Context, op operatorSession, path string, send func(context.Context, io.Reader) (fleet.Imported, error)) error {
	list, err := openInput(path)
	if err != nil {
		return err
	}
	defer list.Close()
	if info, err := list.Stat(); err == nil {
		if err := devicelist.CheckSize(info.Size()); err != nil {
			return err
		}
	}
	imported, err := send(ctx, list)
	if err != nil {
		return err
	}
	return cmdline.Result(op.Output, imported, func() { printImported(op, imported) })
}

func printImported(op operatorSession, imported fleet.Imported) {
	if imported.DryRun {
		op.Linef("Dry run: %d to add, %d to update, %d unchanged. Nothing was changed.", imported.Added, imported.Updated, imported.Unchanged)
		printSample(op.Linef, "To add:", imported.Added, imported.Additions, spellListed)
		printSample(op.Linef, "To update:", imported.Updated, imported.Updates, spellListed)
	} else {
		op.Linef("%d added, %d updated, %d unchanged.", imported.Added, imported.Updated, imported.Unchanged)
	}
	if imported.WithoutToken > 0 {
		op.Linef("With no target token, and so in need of a gateway token or a client certificate: %d.", imported.WithoutToken)
	}
	printSkipped(op.Linef, imported.Skipped)
	if kept := imported.Kept; kept.Count > 0 {
		heading := english.Plural(kept.Count, "empty cell keeps its label:", "empty cells keep their labels:")
		printSample(op.Linef, heading, kept.Count, kept.Labels, func(label fleet.KeptLabel) string {
			return fmt.Sprintf("line %d: %s keeps %s=%s", label.Line, label.Device, label.Key, label.Value)
		})
		op.Linef("To remove a label: %s", kept.Next)
	}
}

func spellListed(device fleet.ListedDevice) string {
	words := []string{fmt.Sprintf("line %d: %s", device.Line, device.ID)}
	for _, change := range device.Changes {
		word := change.Key + "=" + change.New
		if change.Reported {
			word += " (it reports " + change.Old + ")"
		} else if change.Old != "" {
			word += " (was " + change.Old + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, "  ")
}

func printSkipped(printf func(string, ...any), skipped fleet.Skipped) {
	printSample(printf, english.Plural(skipped.Count, "row", "")+" skipped:", skipped.Count, skipped.Rows, func(row fleet.SkippedRow) string {
		return fmt.Sprintf("line %d: %q, since %s", row.Line, row.Text, row.Why)
	})
}

// printSample prints the first items of a total, if there are any.
func printSample[Item any](printf func(string, ...any), heading string, total int, items []Item, spell func(Item) string) {
	if total == 0 {
		return
	}
	printf("%s", heading)
	for _, item := range items {
		printf("  %s", spell(item))
	}
	if total > len(items) {
		printf("  and %d more", total-len(items))
	}
}
