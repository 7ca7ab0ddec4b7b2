package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/device/agent/download"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/state"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func submitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "submit FILE [--bundle PATH|URL]", Short: "Hand the device a signed statement", Args: cobra.ExactArgs(1),
		Long: `Hand the device a signed statement of any kind; "-" reads standard input.
The answer is saved before it is printed. The agent need not be running.

Exit codes: 0 accepted or duplicate, 14 conflict, 15 deferred while the state is
lost, 20 superseded, 21 rejected.`,
	}
	bundle := cmd.Flags().String("bundle", "", "the `PATH` or URL of an intent's bundle")
	cmd.RunE = runWarning("the command", func(ctx context.Context, env *environment, args []string) error {
		location, err := resolveLocation(*bundle)
		if err != nil {
			return err
		}
		// A mistyped path must not keep the statement from superseding an older one.
		if _, err := os.Stat(location); err != nil && filepath.IsAbs(location) {
			env.Warnf("the bundle cannot be read yet (%v); to correct its path, submit again", err)
		}
		content, err := cmdline.ReadStatement(args[0])
		if err != nil {
			return reason.Usage.Because("read the statement: %v", err).Then("check its path")
		}
		d, err := env.OpenExistingDevice()
		if state.IsLost(err) {
			return env.printAnswer(reason.Of(err).Entry(reason.Deferred), nil)
		} else if err != nil {
			return err
		}
		return env.printAnswer(d.SubmitWithNotes(ctx, content, location, inbox.NotesBeside(args[0], content)))
	})
	return cmd
}

// resolveLocation makes a bundle's path absolute, since the agent has another working directory.
func resolveLocation(bundle string) (location string, err error) {
	switch {
	case bundle == "":
		return "", nil
	case !strings.Contains(bundle, "://"):
		return filepath.Abs(bundle)
	}
	if err := download.CheckLocation(bundle); err != nil {
		return "", reason.Usage.Because("--bundle: %v", err).Then("give a path, or an http or https URL")
	}
	return bundle, nil
}
