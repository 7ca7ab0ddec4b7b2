package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pawl/internal/device"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/progress"
	"pawl/internal/device/state"
	"pawl/internal/device/state/volume"
	"pawl/internal/device/watch"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// progressInterval paces a watch, since progress changes no record.
const progressInterval = time.Second

// statusView is the saved status with what only this moment can tell.
type statusView struct {
	protocol.Status
	AgentRunning bool `json:"agent_running"`
	// Phase is shown only by a watch.
	Phase    progress.Phase `json:"phase,omitempty"`
	Progress *progressView  `json:"progress"`
	Fleet    fleetView      `json:"fleet,omitzero"`
	// LedgerSpace is set if the ledger will run out of space.
	LedgerSpace *reason.Reason `json:"ledger_space,omitzero"`
	// Faults are the config's mistakes, and the files of it that cannot be used.
	Faults []*reason.Reason `json:"faults,omitempty"`
	// Mistake puts the first of those mistakes where every command's error is.
	Mistake *reason.Reason `json:",embed"`
}

// progressView is that of a download, which has bytes, or RAUC's of a write.
type progressView struct {
	Percent    int    `json:"percent"`
	Step       string `json:"step"`
	Bytes      int64  `json:"bytes,omitzero"`
	TotalBytes int64  `json:"total_bytes,omitzero"`
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show what is desired, what runs, and what holds the device", Args: cobra.NoArgs}
	follow := cmd.Flags().BoolP("watch", "w", false, "print again at every change, until interrupted")
	cmd.RunE = runAround(func(ctx context.Context, env *environment, _ []string) error {
		if *follow {
			return env.watchStatus(ctx)
		}
		view, err := env.readStatus(ctx)
		if err != nil {
			return cmp.Or(env.Config.Err(), err)
		}
		view.Phase = ""
		err = cmdline.Result(env.Output, &view, func() { env.Table(view.rows()) })
		if mistake := env.Config.Err(); err == nil && mistake != nil {
			env.Warnf("%v", mistake)
			return cmdline.Exited(reason.ExitUsage)
		}
		stateLost := view.HoldCode == reason.StateMissing || view.HoldCode == reason.StateDamaged
		if err == nil && stateLost {
			return cmdline.Exited(reason.ExitState)
		}
		return err
	})
	return cmd
}

func (e *environment) readStatus(ctx context.Context) (view statusView, err error) {
	view.Fleet, view.Faults = e.readFleet(ctx), append(e.Config.Faults(), inbox.Faults(e.Config)...)
	if mistakes := e.Config.Mistakes; len(mistakes) > 0 {
		view.Mistake = mistakes[0].Why
	}
	d, err := e.OpenExistingDevice()
	if err == nil {
		view.Status, err = d.Status(ctx)
	}
	if denied := cmp.Or(needsRoot(e.Config.Err()), needsRoot(err)); denied != nil {
		return view, denied
	} else if state.IsLost(err) {
		view.Status, view.Phase = device.WithHold(protocol.Status{Reconciling: true}, reason.Of(err)), progress.Unknown
		return view, nil
	} else if err != nil {
		return view, err
	}
	view.Phase, view.Progress = e.progress(ctx, &view.Status)
	view.LedgerSpace = volume.CheckLedgerSpace(e.Config.StateDir, e.Config.MirrorDir)
	view.AgentRunning, err = d.Store.AgentRunning()
	return view, err
}

// progress is nil unless a download or a write is under way.
func (e *environment) progress(ctx context.Context, status *protocol.Status) (progress.Phase, *progressView) {
	var cached int64
	if status.Desired != nil {
		cached = download.Received(e.Config.CacheDir(), status.Desired.Artifact.SHA256)
	}
	now := progress.Of(*status, cached)
	if progress.Writing(status) {
		if written := e.QueryProgress(ctx); written.Step != "" {
			return now.Phase, &progressView{Percent: written.Percent, Step: written.Step}
		}
	}
	if now.Phase != progress.Downloading {
		return now.Phase, nil
	}
	return now.Phase, &progressView{
		Percent: now.DownloadPercent(), Bytes: now.Bytes, TotalBytes: now.TotalBytes,
		Step: fmt.Sprintf("Fetched %s of %s", humanize.IBytes(uint64(now.Bytes)), humanize.IBytes(uint64(now.TotalBytes))),
	}
}

func (e *environment) watchStatus(ctx context.Context) error {
	changed := watch.NewSignal()
	_ = watch.Dirs(ctx, changed, e.Config.StateDir) // Without it, a change shows at the next tick.
	var shown *statusView
	for ticks := time.Tick(progressInterval); ; {
		e.Config = e.Config.WithSite()
		view, err := e.readStatus(ctx)
		if err == nil && !reflect.DeepEqual(shown, &view) {
			err = cmdline.Event(e.Output, &view, func() { e.printChange(shown, &view) })
			shown = &view
		}
		if err != nil && ctx.Err() == nil && !reason.Is(err, reason.StateBusy) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-ticks:
		}
	}
}

// printChange prints all of a status, unless only its progress is news.
func (e *environment) printChange(shown, view *statusView) {
	if shown == nil {
		e.Table(view.rows())
		return
	}
	progressed := *shown
	progressed.Progress, progressed.Fleet.LastContact = view.Progress, view.Fleet.LastContact
	switch {
	case !reflect.DeepEqual(progressed.rows(), view.rows()):
		e.Linef("")
		e.Table(view.rows())
	case view.Progress != nil && !reflect.DeepEqual(shown.Progress, view.Progress):
		e.Table(view.progressRows())
	}
}
