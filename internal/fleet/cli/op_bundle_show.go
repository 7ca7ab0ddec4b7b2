package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

func bundleShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show BUNDLE", Short: "Show a bundle, with its signer and release notes", Args: cobra.ExactArgs(1)}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		bundle, err := op.fleet.Bundle(ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, bundle, func() { op.Table(bundleDetails(bundle)) })
	})
}

func bundleDetails(bundle fleet.Bundle) [][]string {
	streaming := "no: devices download it"
	if bundle.ManifestHash != "" {
		streaming = "with manifest hash " + string(bundle.ManifestHash)
	}
	rows := [][]string{{"Name", orNone(bundle.Name)}}
	servedBy := cmp.Or(bundle.URL, "the fleet")
	switch {
	case bundle.IsDeleted():
		rows, servedBy = append(rows, []string{"Deleted", utc(bundle.DeletedAt) + " by " + bundle.DeletedBy}), none
	case bundle.InBucket && bundle.URL == "":
		servedBy += ", from its bucket"
	}
	if bundle.Damage != "" {
		rows = append(rows, []string{"Damaged", bundle.Damage}, []string{"Next", "upload it again"})
	}
	if bundle.RecalledBy != "" {
		rows = append(rows, []string{"Recalled", "by " + bundle.RecalledBy + ": " + bundle.RecallReason})
	}
	rows = append(rows, [][]string{
		{"Version", orNone(bundle.Version)},
		{"Compatible", orNone(bundle.Compatible)},
		{"SHA-256", string(bundle.SHA256)},
		{"Size", fmt.Sprintf("%s (%d bytes)", humanize.IBytes(uint64(bundle.Size)), bundle.Size)},
		{"Format", orNone(bundle.FormatText())},
		{"Signer", orNone(bundle.Signer)},
		{"Keyring", orNone(bundle.KeyringText())},
		{"Streaming", streaming},
		{"Served by", servedBy},
		{"Added", utc(bundle.AddedAt) + " by " + bundle.AddedBy},
	}...)
	heading := "Notes"
	for line := range strings.SplitSeq(orNone(bundle.Notes), "\n") {
		rows, heading = append(rows, []string{heading, line}), ""
	}
	return rows
}

// notesFlags are the two ways to give release notes.
type notesFlags struct{ text, file string }

func (n *notesFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&n.text, "notes", "", "release notes for the device's application to show: plain `TEXT`, up to "+humanize.IBytes(rollout.MaxNotesBytes))
	cmd.Flags().StringVar(&n.file, "notes-file", "", "take the release notes from this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("notes", "notes-file")
}

func (n *notesFlags) read() (string, error) {
	if n.file == "" {
		return rollout.CleanNotes(n.text)
	}
	content, err := smallfile.Read(n.file, smallfile.Value)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return "", reason.Usage.Because("read the release notes: %v", err).Then("name a text file of up to %d bytes", rollout.MaxNotesBytes)
	}
	return rollout.CleanNotes(string(content))
}

func bundleNotesCommand() *cobra.Command {
	var notes notesFlags
	cmd := &cobra.Command{
		Use: "notes BUNDLE (--notes TEXT | --notes-file FILE)", Short: "Replace the release notes of a bundle, or of all of a version",
		Example: "  pawl-fleet bundle notes 2.1 --notes-file NOTES.txt\n  pawl-fleet bundle notes 2.1 --notes ''", Args: cobra.ExactArgs(1),
	}
	notes.addTo(cmd)
	cmd.MarkFlagsOneRequired("notes", "notes-file")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		text, err := notes.read()
		if err != nil {
			return err
		}
		changed, err := op.fleet.SetBundleNotes(ctx, args[0], text)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, changed, func() {
			verb := "Set"
			if text == "" {
				verb = "Removed"
			}
			op.Linef("%s the release notes of %s (%s).", verb, releaseTitle(changed.Items), english.Plural(len(changed.Items), "bundle", ""))
		})
	})
}
