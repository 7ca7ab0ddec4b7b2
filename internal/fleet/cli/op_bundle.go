package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

func bundleCommand() *cobra.Command {
	return cmdline.Group("bundle", "Give a fleet the bundles that campaigns install", bundleListCommand(), bundleUploadCommand(), bundleRegisterCommand(),
		bundleRecallCommand(), bundleReinstateCommand())
}

func bundleListCommand() *cobra.Command {
	return listed(&cobra.Command{Use: "list", Short: "List bundles, newest first"}, listing[fleet.Bundle]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
			return op.fleet.Bundles(ctx, paging)
		},
		header: []string{"SHA-256", "VERSION", "COMPATIBLE", "SIZE", "ADDED", "NAME", "RECALLED"},
		row: func(bundle fleet.Bundle) []string {
			return []string{
				bundle.SHA256.Short(), orNone(bundle.Version), orNone(bundle.Compatible), humanize.IBytes(uint64(bundle.Size)),
				utc(bundle.AddedAt), orNone(bundle.Name), orNone(bundle.RecallReason),
			}
		},
		empty: "The fleet has no bundle yet.",
	})
}

func bundleFlags(cmd *cobra.Command, info *fleet.BundleInfo) {
	cmd.Flags().StringVar(&info.Name, "name", "", "a `NAME` for people (default: the file's)")
	cmd.Flags().StringVar(&info.Version, "version", "", "the manifest's `VERSION` (default: what rauc info shows)")
	cmd.Flags().StringVar(&info.Compatible, "compatible", "", "the manifest's compatible `STRING` (default: what rauc info shows)")
	cmd.Flags().StringVar((*string)(&info.ManifestHash), "manifest-hash", "", "the `HASH` that rauc info shows for a verity bundle; lets devices stream it")
}

// describeBundle fills in from a file what the flags left open, and returns its size.
func describeBundle(ctx context.Context, op operatorSession, path string, info *fleet.BundleInfo) (size int64, err error) {
	// A pipe could be read only once.
	if found, err := os.Stat(path); err == nil && !found.Mode().IsRegular() {
		return 0, reason.Usage.Because("%s is not a regular file", path).Then("name the bundle's file")
	}
	artifact, err := measureBundle(path)
	if err != nil {
		return 0, err
	}
	info.Name, info.SHA256 = cmp.Or(info.Name, filepath.Base(path)), artifact.SHA256
	if info.Version == "" || info.Compatible == "" {
		manifest, err := rauc.InspectFile(ctx, path)
		info.Version, info.Compatible = cmp.Or(info.Version, manifest.Version), cmp.Or(info.Compatible, manifest.Compatible)
		if err != nil {
			op.notef("The manifest could not be read (%v). Give --version and --compatible, so that campaigns can leave out other boards and recalls can find this bundle.", err)
		}
	}
	return artifact.Size, nil
}

func bundleUploadCommand() *cobra.Command {
	var info fleet.BundleInfo
	cmd := &cobra.Command{Use: "upload FILE", Short: "Upload a bundle for the server to serve", Args: cobra.ExactArgs(1)}
	bundleFlags(cmd, &info)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		// A refusal in the middle of an upload may arrive as no more than a broken connection.
		if me, err := op.fleet.Me(ctx); err != nil {
			return err
		} else if !me.May(fleet.Operate) {
			return reason.Forbidden.Because("an upload needs the role %s, and %s has the role %s", fleet.Operate, me.Name, me.Role)
		}
		size, err := describeBundle(ctx, op, args[0], &info)
		if err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		meter := newMeter(op.Stderr, "Uploading "+info.Name, size)
		bundle, err := op.fleet.UploadBundle(ctx, info, io.TeeReader(file, meter))
		meter.finish()
		return printBundle(op, bundle, err)
	})
}

func bundleRegisterCommand() *cobra.Command {
	var (
		remote fleet.RemoteBundle
		file   string
	)
	cmd := &cobra.Command{
		Use: "register URL (--file FILE | --sha256 HASH --size BYTES)", Short: "Register a bundle that a CDN or a bucket serves",
		Example: "  pawl-fleet bundle register https://cdn.example.com/2.1.raucb --file 2.1.raucb", Args: cobra.ExactArgs(1),
	}
	bundleFlags(cmd, &remote.BundleInfo)
	cmd.Flags().StringVar(&file, "file", "", "take the digest, size and manifest from this local copy, a `FILE`")
	cmd.Flags().StringVar((*string)(&remote.SHA256), "sha256", "", "the bundle's SHA-256 `HASH`")
	cmd.Flags().Int64Var(&remote.Size, "size", 0, "the bundle's size in `BYTES`")
	cmd.MarkFlagsOneRequired("file", "sha256")
	cmd.MarkFlagsMutuallyExclusive("file", "sha256")
	cmd.MarkFlagsRequiredTogether("sha256", "size")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		remote.URL, remote.SHA256 = args[0], digest.SHA256(strings.ToLower(string(remote.SHA256)))
		if file != "" {
			if remote.Size, err = describeBundle(ctx, op, file, &remote.BundleInfo); err != nil {
				return err
			}
		}
		bundle, err := op.fleet.RegisterBundle(ctx, remote)
		return printBundle(op, bundle, err)
	})
}

func printBundle(op operatorSession, bundle fleet.Bundle, err error) error {
	if err != nil {
		return err
	}
	return cmdline.Result(op.Output, bundle, func() {
		op.Linef("The fleet has bundle %s for %s, with SHA-256 %s.", bundle.Title(), cmp.Or(bundle.Compatible, "any board"), bundle.SHA256)
		if bundle.RecalledBy != "" {
			op.notef("It is recalled by %s: %s", bundle.RecalledBy, bundle.RecallReason)
		}
	})
}
