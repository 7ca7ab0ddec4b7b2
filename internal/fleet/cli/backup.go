package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/service"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The commands of this file work on a fleet's database itself, and need no token.

func backupCommand() *cobra.Command {
	var options datadir.Options
	cmd := &cobra.Command{
		Use:   "backup BACKUP-DIR --data DIR",
		Short: "Copy the fleet's database and bundles, while it runs",
		Long: `Copy the fleet's database and bundles, while it runs.

An earlier backup in the same directory is replaced only once the new one is
written, and its bundles are checked. If a bundle has no whole copy, the rest is
backed up and the exit code is 1. A backup holds the signing key: keep it secret.`,
		Args: cobra.ExactArgs(1),
	}
	dataFlags(cmd, &options)
	bucketFlags(cmd, &options)
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		copied, err := datadir.Backup(ctx, options, args[0])
		if err != nil {
			return err
		}
		warnOf(out, "was copied again", copied.Replaced, "Check the backup's disk.")
		warnOf(out, "is whole only in the backup", copied.DamagedOnServer, "Upload it from there.")
		return cmp.Or(
			cmdline.Result(out, copied, func() { printCopied(out, "Backed up", copied) }),
			failFor(out, "is missing from the backup", copied.Missing, "Mend that or delete the bundle, and back up again."),
		)
	})
	return cmd
}

func restoreCommand() *cobra.Command {
	var (
		options datadir.Options
		replace bool
	)
	cmd := &cobra.Command{
		Use:   "restore BACKUP-DIR --data DIR",
		Short: "Put a backup into a database, frozen until a handover",
		Long: `Put a backup into a database, frozen until a handover.

Devices may hold what the backup does not know, so the restored fleet issues
nothing until the root key has handed them over to a new epoch. A backup of
either kind of database restores into either, with or without a bucket. If a
bundle has no whole copy, the rest is restored and the exit code is 1.`,
		Args: cobra.ExactArgs(1),
	}
	dataFlags(cmd, &options)
	bucketFlags(cmd, &options)
	cmd.Flags().BoolVar(&replace, "replace", false, "replace the fleet that the database holds")
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		copied, err := datadir.Restore(ctx, args[0], options, replace)
		if err != nil {
			return err
		}
		return cmp.Or(cmdline.Result(out, copied, func() {
			printCopied(out, "Restored", copied)
			out.Linef("The fleet is frozen. Start the server, let devices check in, and run: pawl-fleet review")
		}), failFor(out, "was not restored", copied.Missing, "Upload it again after the handover."))
	})
	return cmd
}

func printCopied(out *cmdline.Output, verb string, copied datadir.Copied) {
	out.Linef("%s %s as of %s. Devices: %d, campaigns: %d, bundles: %d.",
		verb, copied.Domain, copied.BackedUpAt.Format(time.RFC3339), copied.Devices, copied.Campaigns, copied.Bundles)
}

func rebuildCommand() *cobra.Command {
	var (
		options                  datadir.Options
		trustFile, rootKey, name string
	)
	cmd := &cobra.Command{
		Use:   "rebuild DEVICES.csv --data DIR (--trust FILE | --root-key FILE --name NAME)",
		Short: "Start again from a list of devices, when there is no backup",
		Long: `Start again from a list of devices, when there is no backup.

The new database is frozen, and knows no credentials: each device's first
check-in is a claim for an admin to admit. Only the public half of the root
key is kept, so a device's trust file serves as well, and keeps that key offline.`,
		Args: cobra.ExactArgs(1),
	}
	dataFlags(cmd, &options)
	cmd.Flags().StringVar(&trustFile, "trust", "", "the fleet's trust `FILE`, of any epoch with the present root key")
	cmd.Flags().StringVar(&rootKey, "root-key", "", "the root key's PEM `FILE`")
	cmd.Flags().StringVar(&name, "name", "", "the authority's `NAME`, as pawl status shows it")
	cmd.MarkFlagsOneRequired("trust", "root-key")
	cmd.MarkFlagsMutuallyExclusive("trust", "root-key")
	cmd.MarkFlagsRequiredTogether("root-key", "name")
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		trust, err := rebuildTrust(trustFile, rootKey, name)
		if err != nil {
			return err
		}
		list, err := os.Open(args[0])
		if err != nil {
			return reason.Usage.Because("read the list of devices: %v", err)
		}
		defer list.Close()
		if err := options.CheckEmpty(ctx); err != nil {
			return err
		}
		return withService(ctx, options, func(service *service.Service) error {
			rebuilt, err := service.Authority.Rebuild(ctx, trust, list)
			if err != nil {
				return err
			}
			return cmdline.Result(out, rebuilt, func() {
				out.Linef("Rebuilt the fleet of authority %s. Devices: %d.", trust.Authority, rebuilt.Devices)
				printSkipped(out.Linef, rebuilt.Skipped)
				printAdmin(out, rebuilt.Admin)
				out.Linef("The fleet is frozen. Start the server, admit the devices from its queue, and run: pawl-fleet review")
			})
		})
	})
	return cmd
}

func rebuildTrust(trustFile, rootKey, name string) (statement.Trust, error) {
	if trustFile != "" {
		return authority.ReadTrust(trustFile)
	}
	root, err := authority.ReadKey(rootKey)
	if err != nil {
		return statement.Trust{}, err
	}
	// Nothing is ever signed in this epoch. It only carries the name and the root key to the handover.
	trust := authority.New(name, root, authority.NewKey()).Trust
	_, err = authority.EncodeTrust(trust)
	return trust, err
}

func recoverAdminCommand() *cobra.Command {
	var options datadir.Options
	cmd := &cobra.Command{
		Use:   "recover-admin --data DIR",
		Short: "Make a new admin token, on the server, when all are lost",
		Args:  cobra.NoArgs,
	}
	dataFlags(cmd, &options)
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, _ []string) error {
		if err := options.CheckExists(); err != nil {
			return err
		}
		return withService(ctx, options, func(service *service.Service) error {
			token, err := service.Tokens.RecoverAdmin(ctx)
			if err != nil {
				return err
			}
			return cmdline.Result(out, token, func() { printAdmin(out, token) })
		})
	})
	return cmd
}

func printAdmin(out *cmdline.Output, token fleet.Token) {
	out.Linef("The admin token %s is shown only this once:", token.Name)
	out.Linef("  export PAWL_FLEET_TOKEN=%s", token.Secret)
}

func withService(ctx context.Context, options datadir.Options, use func(*service.Service) error) error {
	options.IgnoreBundles = true
	service, err := datadir.Open(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(use(service), service.Close())
}
