package campaign

import (
	"slices"
	"strings"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// maxUnopenedStreams is how often in one boot RAUC is asked for a stream that it cannot open.
const maxUnopenedStreams = 3

// openingErrors are how RAUC's errors begin while it has no bundle mounted, and so has run
// no hook and written nothing. All its errors share one name, so only the text can tell.
var openingErrors = []string{
	"Failed to stream bundle", "Failed to download bundle", "Remote bundle access not supported",
	"Invalid bundle format", "Failed mounting bundle", "Refusing to install bundle with unexpected hash",
	"Refusing to install plain bundle", "Bundle format 'plain' not supported",
}

// refundUnopenedStream gives back an attempt that ended because RAUC could not stream,
// since the same bundle may install well from a download.
func (r *Record) refundUnopenedStream(a *Attempt, e *evidence, f Facts) {
	if !a.Streamed || !r.IsDesired(a.IntentID) || e.anySlot(e.changed) {
		return
	}
	failure := e.failure()
	if f.Completion != nil {
		failure = f.Completion.Error
	}
	refused := slices.ContainsFunc(openingErrors, func(start string) bool { return strings.HasPrefix(failure, start) })
	// RAUC aborts if the process that it starts for a stream dies, as when that may not change its user.
	aborted := failure == "" && f.Effects == "" && f.Now.Boot == a.Started.Boot && e.after.Service != e.before.Service &&
		!e.anySlot(func(now slot.Slot) bool { return now.Good != e.before.Find(now.Name).Good })
	if refused || aborted {
		a.NeverOpened = true
		r.Desired.AttemptsUsed--
	}
}

// PrefersDownload reports whether the desired intent's last attempt speaks against streaming the
// next. RAUC does not always say whether a stream was at fault, and a download can resume.
func (r *Record) PrefersDownload() bool {
	latest := r.Latest()
	if latest == nil {
		return false
	}
	mayBeCached := latest.State == protocol.Interrupted && !latest.Streamed
	return latest.State == protocol.Failed || mayBeCached
}

// GaveUpStreaming reports whether RAUC has failed to open the stream too often. Such
// attempts cost nothing, so this is what ends them. A reboot or a retry grant starts anew.
func (r *Record) GaveUpStreaming(now clock.Instant) bool {
	unopened := 0
	for _, a := range r.Attempts {
		switch {
		case r.Desired != nil && a.ID == r.Desired.RetryAfter:
			unopened = 0
		case a.NeverOpened && r.IsDesired(a.IntentID) && a.Started.Boot == now.Boot:
			unopened++
		}
	}
	return unopened >= maxUnopenedStreams
}
