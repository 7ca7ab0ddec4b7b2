package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// reportView is a report that was written.
type reportView struct {
	Path   string             `json:"path"`
	Device statement.DeviceID `json:"device"`
	// Fingerprint is what an admin compares if the report becomes a claim.
	Fingerprint string `json:"fingerprint"`
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report -o FILE", Short: "Write what a check-in would say to a file", Args: cobra.NoArgs,
		Long: `Write what a check-in would say to a file, for "pawl-fleet device report". The
file is signed, and holds no secret. The agent need not be running.

Write it beside the fleet's last export, whose stamp shows that the report is new.`,
		Example: "  pawl report -o /media/stick/pawl",
	}
	output := cmd.Flags().StringP("output", "o", "", "the `FILE` or directory to write to; \"-\" is standard output")
	cmdline.Require(cmd, "output")
	cmd.RunE = runWarning("the command", func(ctx context.Context, env *environment, _ []string) error {
		unsent, err := agent.Report(ctx, &env.Host, cmdline.Version())
		now, clockErr := env.Clock().Now()
		if err = cmp.Or(err, clockErr); err != nil {
			return err
		}
		view := reportView{*output, unsent.Credential.Device, protocol.Fingerprint(unsent.Credential.ReportKey().Hash())}
		switch info, err := os.Stat(view.Path); {
		case err != nil, info.Mode().IsRegular():
		case info.IsDir():
			view.Path = filepath.Join(view.Path, protocol.ReportFileName(view.Device))
		default: // A rename would replace it.
			return reason.Usage.Because("%s is not a regular file", view.Path).Then(`name a file, or "-" for standard output`)
		}
		content, err := unsent.Sign(now.Wall, inbox.StampIn(filepath.Dir(view.Path)))
		if err != nil {
			return err
		}
		if view.Path == "-" {
			_, err := env.Stdout.Write(content)
			return err
		}
		if err := inbox.SaveReport(view.Path, content); err != nil {
			return reason.Failure.Because("the report is not written to %s: %v", view.Path, cmp.Or(errors.Unwrap(err), err)).
				Then("check that the directory is there, can be written to, and has room")
		}
		return cmdline.Result(env.Output, view, func() {
			env.Linef("Wrote the report of %s to %s. Its fingerprint is %s.", view.Device, view.Path, view.Fingerprint)
		})
	})
	return cmd
}
