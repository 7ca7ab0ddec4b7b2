package cmdline

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"pawl/internal/wire/statement"
)

// VerdictFlags adds --done, --not-done, --reason and --by to a command, and
// returns what reads them into a resolution.
func VerdictFlags(cmd *cobra.Command) func() statement.Resolution {
	verdict := UnsignedVerdictFlags(cmd)
	by := cmd.Flags().String("by", "", "your `NAME` (default: your login)")
	return func() statement.Resolution {
		resolution := verdict()
		resolution.By = cmp.Or(*by, Login())
		return resolution
	}
}

// UnsignedVerdictFlags is VerdictFlags without --by, for where a token says who acts.
func UnsignedVerdictFlags(cmd *cobra.Command) func() statement.Resolution {
	var (
		resolution    statement.Resolution
		done, notDone bool
	)
	cmd.Flags().BoolVar(&done, "done", false, "you found that it happened")
	cmd.Flags().BoolVar(&notDone, "not-done", false, "you found that it did not happen, and that it no longer can")
	cmd.Flags().StringVar(&resolution.Reason, "reason", "", "`TEXT` that says how you know; it is kept")
	cmd.MarkFlagsOneRequired("done", "not-done")
	cmd.MarkFlagsMutuallyExclusive("done", "not-done")
	Require(cmd, "reason")
	return func() statement.Resolution {
		// --done=false alone gives no verdict, which is then refused.
		if done {
			resolution.Verdict = statement.Done
		} else if notDone {
			resolution.Verdict = statement.NotDone
		}
		return resolution
	}
}

// Login names the person at the keyboard, for the record.
func Login() string {
	return cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), os.Getenv("LOGNAME"), "a local operator")
}
