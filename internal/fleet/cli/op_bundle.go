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
	"pawl/internal/rauc/bundlefile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

func bundleCommand() *cobra.Command {
	return cmdline.Group("bundle", "Give a fleet the bundles that campaigns install", bundleListCommand(), bundleShowCommand(), bundleUploadCommand(), bundleRegisterCommand(),
		bundleNotesCommand(), bundleRecallCommand(), bundleReinstateCommand(), bundleDeleteCommand())
}

func bundleListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List bundles, newest first"}
	deleted := cmd.Flags().Bool("deleted", false, "list those that were deleted")
	return listed(cmd, listing[fleet.Bundle]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
			if *deleted {
				return op.fleet.DeletedBundles(ctx, paging)
			}
			return op.fleet.Bundles(ctx, paging)
		},
		header: []string{"SHA-256", "VERSION", "COMPATIBLE", "SIZE", "ADDED", "NAME", "RECALLED", "DAMAGE"},
		row: func(bundle fleet.Bundle) []string {
			return []string{
				bundle.SHA256.Short(), orNone(bundle.Version), orNone(bundle.Compatible), humanize.IBytes(uint64(bundle.Size)),
				utc(bundle.AddedAt), orNone(bundle.Name), orNone(bundle.RecallReason), orNone(bundle.Damage),
			}
		},
		empty: "The fleet has no bundle to list.",
	})
}

func bundleFlags(cmd *cobra.Command, info *fleet.BundleInfo) {
	cmd.Flags().StringVar(&info.Name, "name", "", "a `NAME` for people (default: the file's)")
	cmd.Flags().StringVar(&info.Version, "version", "", "the `VERSION`, if the manifest is encrypted or not at hand")
	cmd.Flags().StringVar(&info.Compatible, "compatible", "", "the compatible `STRING`, if the manifest is encrypted or not at hand")
	cmd.Flags().StringVar((*string)(&info.ManifestHash), "manifest-hash", "", "the `HASH` that rauc info shows, if the manifest is encrypted or not at hand; lets devices stream")
}

// readBundle reads a file as the server would, and fills in its name and digest.
func readBundle(path string, info *fleet.BundleInfo) (manifest fleet.BundleManifest, size int64, err error) {
	// A pipe could be read only once.
	if found, err := os.Stat(path); err == nil && !found.Mode().IsRegular() {
		return manifest, 0, reason.Usage.Because("%s is not a regular file", path).Then("name the bundle's file")
	}
	artifact, err := measureBundle(path)
	if err != nil {
		return manifest, 0, err
	}
	info.Name, info.SHA256 = cmp.Or(info.Name, filepath.Base(path)), artifact.SHA256
	file, err := os.Open(path)
	if err != nil {
		return manifest, 0, err
	}
	defer file.Close()
	read, err := bundlefile.Read(file, artifact.Size)
	return fleet.ManifestOf(read), artifact.Size, err
}

func bundleUploadCommand() *cobra.Command {
	var (
		info  fleet.BundleInfo
		notes notesFlags
	)
	cmd := &cobra.Command{
		Use: "upload FILE", Short: "Upload a bundle for the server to serve",
		Example: "  pawl-fleet bundle upload gateway-2.1.raucb --notes-file NOTES.txt", Args: cobra.ExactArgs(1),
	}
	bundleFlags(cmd, &info)
	notes.addTo(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		// A refusal in the middle of an upload may arrive as no more than a broken connection.
		if me, err := op.fleet.Me(ctx); err != nil {
			return err
		} else if !me.May(fleet.Upload) {
			return reason.Forbidden.Because("an upload needs the role %s or %s, and %s has the role %s", fleet.Upload, fleet.Operate, me.Name, me.Role)
		}
		text, err := notes.read()
		if err != nil {
			return err
		}
		// The server reads it too, but only after the whole upload.
		_, size, err := readBundle(args[0], &info)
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
		if err == nil && text != "" {
			// An upload's notes would be in its URL, which a proxy may find too long.
			_, err = op.fleet.SetBundleNotes(ctx, string(bundle.SHA256), text)
			bundle.Notes = text
		}
		return printBundle(op, bundle, err)
	})
}

func bundleRegisterCommand() *cobra.Command {
	var (
		remote fleet.RemoteBundle
		file   string
		notes  notesFlags
	)
	cmd := &cobra.Command{
		Use: "register URL (--file FILE | --sha256 HASH --size BYTES)", Short: "Register a bundle that a CDN or a bucket serves",
		Example: "  pawl-fleet bundle register https://cdn.example.com/2.1.raucb --file 2.1.raucb", Args: cobra.ExactArgs(1),
	}
	bundleFlags(cmd, &remote.BundleInfo)
	notes.addTo(cmd)
	cmd.Flags().StringVar(&file, "file", "", "take the digest, size and manifest from this local copy, a `FILE`")
	cmd.Flags().StringVar((*string)(&remote.SHA256), "sha256", "", "the bundle's SHA-256 `HASH`")
	cmd.Flags().Int64Var(&remote.Size, "size", 0, "the bundle's size in `BYTES`")
	cmd.Flags().StringVar(&remote.SHA1, "sha1", "", "the bundle's SHA-1 `HASH`, which hawkBit clients need")
	cmd.MarkFlagsOneRequired("file", "sha256")
	cmd.MarkFlagsMutuallyExclusive("file", "sha1")
	cmd.MarkFlagsMutuallyExclusive("file", "sha256")
	cmd.MarkFlagsRequiredTogether("sha256", "size")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		remote.URL, remote.SHA256 = args[0], digest.SHA256(strings.ToLower(string(remote.SHA256)))
		if remote.Notes, err = notes.read(); err != nil {
			return err
		}
		if file != "" {
			remote.Manifest = new(fleet.BundleManifest)
			if *remote.Manifest, remote.Size, err = readBundle(file, &remote.BundleInfo); err != nil {
				return err
			}
			if remote.HawkbitHashes, err = hashForHawkbit(file); err != nil {
				return err
			}
		}
		bundle, err := op.fleet.RegisterBundle(ctx, remote)
		return printBundle(op, bundle, err)
	})
}

func hashForHawkbit(path string) (fleet.HawkbitHashes, error) {
	file, err := os.Open(path)
	if err != nil {
		return fleet.HawkbitHashes{}, err
	}
	defer file.Close()
	return fleet.HashForHawkbit(file)
}

func printBundle(op operatorSession, bundle fleet.Bundle, err error) error {
	if err != nil {
		return err
	}
	return cmdline.Result(op.Output, bundle, func() {
		op.Linef("The fleet has bundle %s for %s, with SHA-256 %s.", bundle.Title(), cmp.Or(bundle.Compatible, "any board"), bundle.SHA256)
		if bundle.Unchecked != "" {
			op.Warnf("it was not checked against the keyring: %s", bundle.Unchecked)
		}
		if bundle.NeedsEncrypting() {
			op.notef("It is a crypt bundle that is not encrypted yet, and RAUC will not install it. Use the file that rauc encrypt makes of it.")
		}
		if bundle.RecalledBy != "" {
			op.notef("It is recalled by %s: %s", bundle.RecalledBy, bundle.RecallReason)
		}
	})
}
