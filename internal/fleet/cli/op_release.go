package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func queueReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "release (DEVICE... | --all)", Short: "Let devices move that wait since an upgrade of the server or a restore",
		Long: `Let devices move that wait since an upgrade of the server or a restore.

Neither of those moves a device by itself. "queue list --question release" shows
what each would do.`,
	}
	all := cmd.Flags().Bool("all", false, "release every device that waits for it")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return reason.Usage.Because("name the devices to release, or give --all, but not both").Then("%s --help", cmd.CommandPath())
		}
		return nil
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		var released fleet.Affected
		if *all {
			released, err = op.fleet.ReleaseAll(ctx)
		} else {
			released, err = releaseEach(ctx, op, args)
		}
		if err != nil {
			return err
		}
		return printAffected(op, "Released %s.", released)
	})
}

// releaseEach goes on past a device that is refused, so that a list which was half done can be given again.
func releaseEach(ctx context.Context, op operatorSession, ids []string) (released fleet.Affected, refusal error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	for _, id := range ids {
		_, err := op.fleet.Release(ctx, statement.DeviceID(id))
		if err == nil {
			released.Devices++
			continue
		}
		if aboutThisDevice := reason.Is(err, reason.WrongState) || reason.Is(err, reason.NotFound); !aboutThisDevice {
			refusal = err
			break
		}
		if refusal != nil {
			op.notef("%v", err)
		}
		refusal = cmp.Or(refusal, err)
	}
	if refusal != nil && len(ids) > 1 {
		op.notef("Released %d of the %d devices.", released.Devices, len(ids))
	}
	return released, refusal
}
