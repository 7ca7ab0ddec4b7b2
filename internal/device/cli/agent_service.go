package cli

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// logToStderr sends the agent's own messages, and each reason that it saves, to
// the service's log.
func (e *environment) logToStderr() {
	log.SetFlags(0)
	if os.Getenv("JOURNAL_STREAM") == "" {
		log.SetOutput(timedLines{e.Stderr})
	} else {
		log.SetOutput(e.Stderr) // The journal has its own times.
	}
	e.OnLog = func(entry reason.Entry) { logline.Info(entry.Text, "decision", entry.Decision, "code", entry.Code) }
}

// timedLines puts the time before each line that package log writes.
type timedLines struct{ to io.Writer }

func (t timedLines) Write(line []byte) (int, error) {
	_, err := fmt.Fprintf(t.to, "time=%s %s", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), line)
	return len(line), err
}

// notify tells systemd. Under any other init system it does nothing.
func notify(message string) {
	if _, err := daemon.SdNotify(false, message); err != nil {
		logline.Warn("notify systemd", "error", err)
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
