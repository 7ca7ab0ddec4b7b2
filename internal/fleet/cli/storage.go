package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/datadir"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// variablePrefix and a flag's name make the variable that stands in for it.
const (
	variablePrefix = "PAWL_FLEET_"
	secretVariable = variablePrefix + "S3_SECRET"
)

// bucketFlags adds the flags that name a bucket. It must follow dataFlags.
func bucketFlags(cmd *cobra.Command, options *datadir.Options) {
	var secretFile string
	named := &options.Bucket
	settings := []struct {
		flag, usage string
		value       *string
	}{
		{"s3-url", "keep bundles in the bucket at this `URL`, as in https://s3.example.com/BUCKET/FOLDER", &named.URL},
		{"s3-access-key", "the `ID` of the bucket's access key", &named.AccessKey},
		{"s3-secret-file", "the `FILE` with that key's secret, unless it is in " + secretVariable, &secretFile},
		{"s3-region", "the bucket's `REGION`, if it is not in the URL or us-east-1", &named.Region},
		{"s3-ca-file", "trust the certificate authorities in this PEM `FILE` for the bucket", &named.CAFile},
	}
	variableOf := func(flag string) string { return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")) }
	for _, setting := range settings {
		cmd.Flags().StringVar(setting.value, setting.flag, "", setting.usage+" (or set "+variableOf(setting.flag)+")")
	}
	before := cmd.PreRun
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		before(cmd, args)
		for _, setting := range settings {
			*setting.value = cmp.Or(*setting.value, strings.TrimSpace(os.Getenv(variableOf(setting.flag))))
		}
		if named.URL == "" {
			return checkNoBucketFlag(cmd)
		}
		named.SecretKey, err = readBucketSecret(secretFile)
		return err
	}
}

func checkNoBucketFlag(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "s3-") && flag.Name != "s3-url" {
			err = reason.Usage.Because("--%s is given, and no bucket is named", flag.Name).Then("add --s3-url")
		}
	})
	return err
}

func readBucketSecret(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(secretVariable)), nil
	}
	content, err := smallfile.Read(file, smallfile.Value)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	// The name is left out, since it may be the secret itself.
	if failed, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		err = failed.Err
	}
	if err != nil {
		return "", reason.Usage.Because("read --s3-secret-file: %v", err).Then("name a file that holds only the secret")
	}
	return strings.TrimSpace(string(content)), nil
}

// linkFlags adds the flags that say how devices fetch from the bucket.
func linkFlags(cmd *cobra.Command, options *bucket.Options) {
	cmd.Flags().StringVar(&options.PublicURL, "s3-public-url", "", "the `URL` by which devices reach the bucket's service (default: from --s3-url)")
	cmd.Flags().DurationVar(&options.LinkLifetime, "s3-link-lifetime", bucket.DefaultLinkLifetime, "a link to the bucket expires after this `DURATION`")
	cmd.Flags().BoolVar(&options.Relay, "s3-relay", false, "give out no links: pass every download through the server")
	cmd.MarkFlagsMutuallyExclusive("s3-relay", "s3-public-url")
	cmd.MarkFlagsMutuallyExclusive("s3-relay", "s3-link-lifetime")
}

func storageCommand() *cobra.Command {
	return cmdline.Group("storage", "Check and move the content of bundles, on the server", storageCheckCommand(), storageMoveCommand())
}

func storageCheckCommand() *cobra.Command {
	var options datadir.Options
	cmd := &cobra.Command{Use: "check --data DIR", Short: "Read every bundle that the fleet keeps, while it runs", Args: cobra.NoArgs}
	dataFlags(cmd, &options)
	bucketFlags(cmd, &options)
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, _ []string) error {
		checked, err := datadir.Check(ctx, options)
		if err != nil {
			return err
		}
		return printHandled(out, "Whole", checked)
	})
	return cmd
}

func storageMoveCommand() *cobra.Command {
	var (
		options datadir.Options
		back    bool
	)
	cmd := &cobra.Command{
		Use:   "move --data DIR --s3-url URL",
		Short: "Move the fleet's bundles into a bucket, while it runs",
		Long: `Move the fleet's bundles into a bucket, while it runs.

First restart every replica with the same bucket. Each bundle is read back from
its new place before its old copy is removed. If the command breaks off, run it
again: it goes on with the rest.`,
		Args: cobra.NoArgs,
	}
	dataFlags(cmd, &options)
	bucketFlags(cmd, &options)
	cmd.Flags().BoolVar(&back, "back", false, "move them out of the bucket again")
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, _ []string) error {
		moved, err := datadir.Move(ctx, options, !back, func(title string, size int64) {
			if !out.JSON {
				out.Linef("Moved %s (%s).", title, humanize.IBytes(uint64(size)))
			}
		})
		if err != nil {
			return err
		}
		return printHandled(out, "Moved", moved)
	})
	return cmd
}

func printHandled(out *cmdline.Output, heading string, handled datadir.Handled) error {
	return cmp.Or(cmdline.Result(out, handled, func() {
		out.Linef("%s: %s, with %s.", heading, english.Plural(handled.Bundles, "bundle", ""), humanize.IBytes(uint64(handled.Bytes)))
		for _, location := range handled.Unknown {
			out.Linef("The fleet does not use %s.", location)
		}
	}), failFor(out, "is damaged", handled.Damaged, "Upload it again, or delete it."))
}

// failFor names some bundles on standard error, and sets the exit code if there are any.
func failFor(out *cmdline.Output, what string, faults []datadir.Fault, next string) error {
	warnOf(out, what, faults, next)
	if len(faults) > 0 {
		return cmdline.Exited(reason.ExitFailure)
	}
	return nil
}

func warnOf(out *cmdline.Output, what string, faults []datadir.Fault, next string) {
	for _, fault := range faults {
		out.Warnf("bundle %s (%s) %s: %s. %s", fault.Title, fault.SHA256, what, fault.Cause, next)
	}
}
