package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
)

func bundleDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete BUNDLE", Short: "Free the space of a bundle, or of all of a version",
		Long: `Free the space of a bundle, or of all of a version.

Its history and its recalls stay, and uploading it brings it back. A bundle that
a campaign or a recall needs is refused, with exit code 14.`,
		Args: cobra.ExactArgs(1),
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		deleted, err := op.fleet.DeleteBundle(ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, deleted, func() {
			for _, bundle := range deleted.Items {
				op.Linef("Deleted bundle %s.", bundleText(bundle))
				if bundle.InBucket {
					op.notef("The bucket has not removed it yet. The server keeps trying, and its log says why.")
				}
				if bundle.URL != "" {
					op.notef("Its file is not the fleet's, and stays where it is served.")
				}
			}
		})
	})
}
