package cli

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

// logToStderr sends the agent's own messages, and each reason that it saves, to
// the service's log.
func (e *environment) logToStderr() {
	options := &slog.HandlerOptions{}
	if os.Getenv("JOURNAL_STREAM") != "" {
		options.ReplaceAttr = func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Attr{} // The journal has its own.
			}
			return attr
		}
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(e.Stderr, options)))
	e.OnLog = func(entry reason.Entry) { slog.Info(entry.Text, "decision", entry.Decision, "code", entry.Code) }
}

// notify tells systemd. Under any other init system it does nothing.
func notify(message string) {
	if _, err := daemon.SdNotify(false, message); err != nil {
		slog.Warn("notify systemd", "error", err)
	}
}

// showActivity sets the line that systemctl status shows.
func showActivity(activity string) { notify("STATUS=" + cmdline.Plain(activity)) }

// feedWatchdog says that the agent is ready, and then that it is alive for as long as it is.
func feedWatchdog(ctx context.Context, alive func() bool) {
	notify(daemon.SdNotifyReady)
	limit, _ := daemon.SdWatchdogEnabled(false) // A malformed limit is none.
	for ticks := time.Tick(limit / 2); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if alive() {
				notify(daemon.SdNotifyWatchdog)
			}
		}
	}
}
