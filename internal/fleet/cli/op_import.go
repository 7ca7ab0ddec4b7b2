package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
)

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
