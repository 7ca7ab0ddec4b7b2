package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
)

func campaignPreviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "preview" + specUsage, Short: "Show whom a campaign would reach, and start nothing", Args: cobra.ExactArgs(1),
		Long: `Show whom a campaign would reach, and start nothing.

It lists every device, and ends with a summary. Give its id to "campaign create
--preview" to start no more than it showed.`,
	}
	readSpec := specFlags(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		spec, err := readSpec(args[0])
		if err != nil {
			return err
		}
		preview, err := op.fleet.Preview(ctx, spec)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, preview, func() { printPreview(op, preview) })
	})
}

// printPreview puts the summary last, where a long list leaves it on the screen.
func printPreview(op operatorSession, preview fleet.Preview) {
	if len(preview.Members) > 0 {
		byWave := slices.SortedStableFunc(slices.Values(preview.Members), func(a, b fleet.PreviewMember) int { return cmp.Compare(a.Wave, b.Wave) })
		printTable(op, byWave, []string{"DEVICE", "WAVE", "RUNS", "COMPATIBLE", "NOTE"}, previewRow, "")
		op.Linef("")
	}
	rows := append(bundleRows("Installs", preview.Bundles), [][]string{
		{"Devices", strconv.Itoa(preview.Devices)},
		{"In each wave", commaList(preview.Waves)},
		{"First to go", commaList(preview.Sample)},
		{"They run", versionList(preview.Versions)},
		{"Downgraded", strconv.Itoa(preview.Downgraded)},
		{"Dropped", strconv.Itoa(preview.Dropped)},
		{"Taken from other campaigns", strconv.Itoa(preview.Taken)},
	}...)
	if preview.Spec.CountWritten {
		rows = append(rows, []string{"Counts written", fleet.CountsWritten})
	}
	for _, warning := range preview.Warnings {
		rows = append(rows, []string{"Warning", warning})
	}
	op.Table(append(rows, []string{"Preview", preview.ID}))
}

func previewRow(member fleet.PreviewMember) []string {
	var notes []string
	if member.Downgraded {
		notes = append(notes, "downgraded")
	}
	if member.Dropped != "" {
		notes = append(notes, "dropped: "+member.Dropped)
	}
	if member.TakenFrom != "" {
		notes = append(notes, "taken from "+member.TakenFrom)
	}
	return []string{string(member.ID), strconv.Itoa(member.Wave), orNone(member.Version), orNone(member.Compatible), orNone(strings.Join(notes, "; "))}
}
