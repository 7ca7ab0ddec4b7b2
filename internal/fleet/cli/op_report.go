package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// broughtReport is what became of one file.
type broughtReport struct {
	Path string `json:"path"`
	fleet.Receipt
}

func deviceReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report FILE...", Short: "Take in the reports that devices wrote to a USB stick", Args: cobra.MinimumNArgs(1),
		Long: `Take in the reports that devices wrote to a USB stick, as if they had checked in.
A directory stands for the reports in it, and "-" for standard input.

A report that is repeated or old changes nothing. If one is refused or waits for
an admin, the others are taken all the same, and the exit code is 1.`,
		Example: "  pawl-fleet device report /media/stick/pawl",
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		paths, err := findReports(args)
		if err != nil {
			return err
		}
		var brought []broughtReport
		for _, path := range paths {
			receipt, err := bringReport(ctx, op, path)
			if err != nil && len(brought) > 0 {
				op.notef("It stopped at %s, after %d of %d files. To go on, run the command again.", path, len(brought), len(paths))
			}
			if err != nil {
				return err
			}
			brought = append(brought, broughtReport{path, receipt})
		}
		err = cmdline.Result(op.Output, brought, func() { printReports(op, brought) })
		failed := func(each broughtReport) bool {
			return each.Result == fleet.ReportRefused || each.Result == fleet.ReportPending
		}
		if err == nil && slices.ContainsFunc(brought, failed) {
			return cmdline.Exited(reason.ExitFailure)
		}
		return err
	})
}

// findReports checks every argument before the first report is sent.
func findReports(args []string) (paths []string, err error) {
	for _, arg := range args {
		switch info, err := os.Stat(arg); {
		case arg == "-", err == nil && !info.IsDir():
			paths = append(paths, arg)
			continue
		case err != nil:
			return nil, reason.Usage.Because("%v", err).Then("check its path")
		}
		entries, err := os.ReadDir(arg)
		if err != nil {
			return nil, reason.Usage.Because("%v", err).Then("check its path")
		}
		before := len(paths)
		for _, entry := range entries {
			if path := filepath.Join(arg, entry.Name()); entry.Type().IsRegular() && looksLikeReport(path) {
				paths = append(paths, path)
			}
		}
		if len(paths) == before {
			return nil, reason.Usage.Because("%s has no report", arg).Then("name the directory that the devices have in inbox_dirs; on a device, run: pawl report -o FILE")
		}
	}
	return paths, nil
}

// looksLikeReport goes by the name too, so that a damaged report is not passed over in silence.
func looksLikeReport(path string) bool {
	if strings.HasPrefix(filepath.Base(path), ".") {
		return false // It is a copy in progress, or what macOS leaves.
	}
	if strings.HasSuffix(path, protocol.ReportSuffix) {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 2*int64(len(protocol.ReportPrefix))))
	return err == nil && protocol.IsReportFile(start)
}

// bringReport makes a receipt of whatever is wrong with the one file.
func bringReport(ctx context.Context, op operatorSession, path string) (fleet.Receipt, error) {
	content, err := readSmallFile(path)
	if err != nil {
		return fleet.Receipt{Result: fleet.ReportRefused, Reason: *reason.Of(err)}, nil
	}
	receipt, err := op.fleet.TakeReport(ctx, []byte(content))
	if reason.Is(err, reason.BadReport) {
		return fleet.Receipt{Result: fleet.ReportRefused, Reason: *reason.Of(err)}, nil
	}
	return receipt, err
}

func printReports(op operatorSession, brought []broughtReport) {
	taken := 0
	for _, each := range brought {
		subject := each.Path
		if each.Result == fleet.ReportTaken {
			subject = string(each.Device)
			taken++
		}
		if op.Linef("%s: %s: %s", subject, each.Result, each.Text); each.Next != "" {
			op.Linef("  next: %s", each.Next)
		}
	}
	if taken == 0 && !slices.ContainsFunc(brought, func(each broughtReport) bool { return each.Result == fleet.ReportPending }) {
		op.Linef("Nothing was changed.")
	} else {
		op.Linef("Took %d of %s.", taken, english.Plural(len(brought), "report", ""))
	}
}
