package campaign

import (
	"strings"
	"time"

	"pawl/internal/wire/reason"
)

// This file is the download's gate. Unlike the others, it stays in force once the step has begun.
// It concerns only what crosses the network: not a stick, nor a bundle that has arrived.

// cachedRecheck is how soon the gate closes on a cached bundle that proves damaged.
const cachedRecheck = time.Second

// GatesDownloads reports whether anything can keep a download waiting.
func (s Settings) GatesDownloads() bool {
	return s.Gates[DownloadGate].HasCommand || !s.DownloadWindows.Always()
}

// WindowsAllowStream reports whether the device may ever download and install at once, as a stream does.
func (s Settings) WindowsAllowStream() bool {
	if s.DownloadWindows.Err() != nil || s.InstallWindows.Err() != nil {
		return true // Nothing opens until that is corrected.
	}
	return overlap(s.DownloadWindows, s.InstallWindows, time.Unix(0, 0))
}

func (r *Record) wantsRemoteBundle(f Facts, s Settings) bool {
	return s.GatesDownloads() && r.WantsBundle(f.Now, s) && r.Desired.IsRemote()
}

// IsRemote reports whether the bundle is to come over the network.
func (d Delivery) IsRemote() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(d.Location), "://")
	return scheme == "http" || scheme == "https"
}

// isBeingAttempted reports whether a fetch of the desired bundle could only be for a retry.
func (r *Record) isBeingAttempted() bool { return r.Active() != nil && r.Active() == r.Latest() }

// DownloadWaits reports whether the desired bundle must not be fetched now. A transfer goes on while the product is asked again.
func (r *Record) DownloadWaits(f Facts, s Settings) bool {
	if f.Cached || !r.wantsRemoteBundle(f, s) {
		return false
	}
	if r.isBeingAttempted() {
		return true
	}
	intent := r.Desired.IntentID
	_, closed := closedWindow(s.DownloadWindows, f.Now, reason.AwaitingWindow, "download")
	hasSay := r.question(DownloadGate, intent, f.Now, s) != nil
	return closed || (hasSay && !f.Answers[DownloadGate].isYes(intent, f.Now))
}

// nextForDownload keeps an eye on the gate for as long as the bundle is being fetched, whatever else holds its install.
func (r *Record) nextForDownload(f Facts, s Settings) Step {
	switch {
	case !r.wantsRemoteBundle(f, s) || f.Bundle.Ready || r.isBeingAttempted():
		return Step{}
	case f.Cached:
		return Step{Wait: cachedRecheck}
	}
	if gate, closed := closedWindow(s.DownloadWindows, f.Now, reason.AwaitingWindow, "download"); closed {
		return gate
	}
	// A window closes on the minute.
	recheck := min(f.Now.Wall.Truncate(time.Minute).Add(time.Minute).Sub(f.Now.Wall), wallRecheck)
	intent, answer := r.Desired.IntentID, &f.Answers[DownloadGate]
	yesLasts := s.ReadyInterval - f.Now.AtLeastSince(answer.At)
	if answer.Stale = yesLasts <= 0; !answer.Stale {
		recheck = min(recheck, yesLasts)
	}
	if step, waits := r.awaitProduct(DownloadGate, intent, f, s); waits {
		return step
	}
	return Step{Wait: recheck}
}

// awaitStream asks the product just before a streamed install, which cannot be stopped once it has begun.
func (r *Record) awaitStream(f Facts, s Settings) (step Step, waits bool) {
	if !f.Bundle.Streamed {
		return Step{}, false
	}
	if gate, closed := closedWindow(s.DownloadWindows, f.Now, reason.AwaitingWindow, "download"); closed {
		return gate, true
	}
	return r.awaitProduct(DownloadGate, r.Desired.IntentID, f, s)
}
