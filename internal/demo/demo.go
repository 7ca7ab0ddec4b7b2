// Package demo plays Pawl's story on make-believe boards, with the agent and the
// hook that ship, and checks each claim that it makes.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"pawl/internal/demo/board"
	devicecli "pawl/internal/device/cli"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/test/rig"
)

// Main runs pawl-demo and returns its exit code. Under the name pawl, as its
// boards call it, it is the device binary.
func Main() int {
	if filepath.Base(os.Args[0]) == "pawl" {
		return devicecli.Main()
	}
	return cmdline.Main(Root())
}

// options are the command line's.
type options struct {
	once, simulated bool
	boards          int
	listen          string
}

// Root is the command line of pawl-demo.
func Root() *cobra.Command {
	var chosen options
	root := &cobra.Command{
		Use: "pawl-demo", Short: "Show Pawl on one device and on a fleet, through power cuts, lost replies, a halt and a recall", Args: cobra.NoArgs,
		Long: `Show Pawl beside a plain shell hook, through a power cut and a late campaign.
Then roll three releases out to a fleet, and leave its console open until Ctrl-C.

The boards live in a temporary directory. The first two run real RAUC if it is
installed and you are root, and a simulated one otherwise; the fleet's are always
simulated. This machine's own RAUC, slots and bootloader are never touched.`,
		RunE: cmdline.Run(func(ctx context.Context, out *cmdline.Output, _ []string) error { return play(ctx, out, chosen) }),
	}
	root.Flags().BoolVar(&chosen.once, "once", false, "play the story without pauses, check its outcome and exit")
	root.Flags().BoolVar(&chosen.simulated, "simulated", false, "use the simulated RAUC even where the real one can run")
	root.Flags().IntVar(&chosen.boards, "boards", defaultBoards, fmt.Sprintf("give the fleet `N` boards, from %d to %d; 0 leaves the fleet out", minBoards, maxBoards))
	root.Flags().StringVar(&chosen.listen, "listen", "127.0.0.1:0", "serve the console at this `ADDRESS`; port 0 takes a free one")
	return root
}

func play(ctx context.Context, out *cmdline.Output, chosen options) error {
	outOfRange := chosen.boards < minBoards || chosen.boards > maxBoards
	if chosen.boards != 0 && outOfRange {
		return reason.Usage.Because("--boards must be 0, or from %d to %d", minBoards, maxBoards).Then("pawl-demo --help")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pawl-demo-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return reason.Failure.Because("make a directory for the boards: %v", err).Then("set TMPDIR to a directory that you can write")
	}
	// Output piped into head must not keep the directory from being removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	slog.SetDefault(slog.New(slog.DiscardHandler)) // Simulated boards have their agents in this process.

	page := newPage(out, !chosen.once)
	lab := board.Lab{Dir: dir, Pawl: self, Real: announce(page, chosen.simulated)}
	switch err = runStories(ctx, out, page, lab, chosen); {
	case err != nil && ctx.Err() != nil:
		err = reason.Failure.Because("the demo was interrupted").Then("pawl-demo")
	case err != nil:
		return reason.Failure.Because("%v", err).Then("read the boards' logs in %s", dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// runStories plays both stories. Unless it is to do so once, the fleet then runs until the context ends.
func runStories(ctx context.Context, out *cmdline.Output, page *page, lab board.Lab, chosen options) (err error) {
	var whole struct {
		outcome
		Fleet fleetOutcome `json:"fleet,omitzero"`
	}
	if whole.outcome, err = runGatewayStory(ctx, page, lab); err != nil {
		return err
	} else if chosen.boards == 0 {
		return cmdline.Result(out, whole, func() {})
	}
	lab.Real = false
	return runFleetStory(ctx, page, lab, chosen, func(told fleetOutcome) error {
		whole.Fleet = told
		err := cmdline.Result(out, whole, func() {})
		if err == nil && !chosen.once {
			<-ctx.Done()
		}
		return err
	})
}

// announce says in the first line which RAUC the boards run.
func announce(page *page, wantsSimulated bool) (isReal bool) {
	obstacle := "you asked for it"
	if !wantsSimulated {
		err := rig.Check()
		if err == nil {
			page.title("Pawl demo, on real RAUC " + rig.Version() + " (its slots are files, its bootloader is a script)")
			return true
		}
		obstacle = err.Error()
	}
	page.title("Pawl demo, on a simulated RAUC (" + cmdline.Plain(obstacle) + ")")
	return false
}
