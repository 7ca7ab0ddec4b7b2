// Package cmdline holds what Pawl's commands have in common: --json on every exit
// code, errors that name a next step, and text that cannot drive a terminal.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pawl/internal/wire/reason"
)

// version is set by the linker in release builds.
var version string

// Version names this build.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Exited is an error that only sets the exit code: the command has already
// printed its result.
type Exited reason.Exit

func (e Exited) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Run makes a cobra RunE of an action. Errors that cobra raises before the
// action starts are usage errors; the action's own keep their reason.
func Run(action func(ctx context.Context, out *Output, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		asJSON, _ := cmd.Flags().GetBool("json") // Main defines it on the root.
		out := &Output{Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), JSON: asJSON}
		err := action(cmd.Context(), out, args)
		if _, exited := errors.AsType[Exited](err); err == nil || exited {
			return err
		}
		return reason.Of(err)
	}
}

// Group makes a command that only holds others.
func Group(use, short string, children ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	group.RunE = func(cmd *cobra.Command, _ []string) error {
		cmd.PrintErr(cmd.UsageString())
		return errors.New("name one of its commands")
	}
	group.AddCommand(children...)
	return group
}

// Main runs a program until it ends or is told to stop, and returns its exit code.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return int(Execute(ctx, root, os.Args[1:], os.Stdout, os.Stderr))
}

// Complete gives a program what all have: --version and --json.
func Complete(root *cobra.Command) (asJSON *bool) {
	root.Version = Version()
	return root.PersistentFlags().Bool("json", false, "print JSON on standard output, whatever the exit code")
}

// Execute runs one command line.
func Execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) reason.Exit {
	asJSON := Complete(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return reason.ExitOK
	}
	if exited, ok := errors.AsType[Exited](err); ok {
		return reason.Exit(exited)
	}
	why, ok := errors.AsType[*reason.Reason](err)
	if !ok {
		if strings.Contains(err.Error(), " arg(s)") { // Cobra gives only the counts.
			err = fmt.Errorf("wrong number of arguments; the form is: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		why = reason.Usage.Because("%v", err).Then("%s --help", cmd.CommandPath())
	}
	// Parsing stops at a bad flag, perhaps before it reaches --json.
	out := &Output{Stdout: stdout, Stderr: stderr, JSON: *asJSON || slices.Contains(args, "--json")}
	out.fail(root.Name(), why)
	return why.Code.Exit()
}

// Require marks flags of a command as required.
func Require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag)) // Only a misspelt name in our own code fails.
	}
}
