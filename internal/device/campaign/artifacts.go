package campaign

import (
	"time"

	"pawl/internal/device/window"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// RAUC activates a bundle's artifacts as it installs them, on the system that
// runs. No withdrawal and no fall-back takes them away again.

// closedArtifactWindow makes the install of a bundle with artifacts wait as a reboot would.
func closedArtifactWindow(now clock.Instant, s Settings) (gate Step, closed bool) {
	timeKnown := now.Trusted && s.InstallWindows.Err() == nil && s.RebootWindows.Err() == nil
	if timeKnown && !overlap(s.InstallWindows, s.RebootWindows, now.Wall) {
		return Step{Wait: maxBackoff, Hold: reason.AwaitingWindow.Because(
			"the bundle's artifacts go live as they are installed, and install_windows and reboot_windows are never open together").
			Then("make the two overlap, or ship the artifacts in an image")}, true
	}
	return closedWindow(s.RebootWindows, now, reason.AwaitingWindow, "activation of the bundle's artifacts")
}

// overlap reports whether two weekly schedules are ever open at the same time.
func overlap(one, other window.Schedule, from time.Time) bool {
	if one.Always() || other.Always() {
		return true
	}
	for at := from; at.Before(from.AddDate(0, 0, 15)); {
		open := one.NextOpen(at)
		if at = other.NextOpen(open); at.Equal(open) {
			return true
		}
	}
	return false
}

// LeftArtifacts reports whether the attempt ended without success and may have activated artifacts.
func (a *Attempt) LeftArtifacts() bool {
	hasArtifacts := a.Manifest != nil && a.Manifest.Artifacts > 0
	return hasArtifacts && a.State.Ended() && !a.State.Succeeded() && a.Why.Code != reason.InstallNotStarted && !a.NeverOpened
}

// withArtifacts adds to the reason of such an attempt what its end has not undone.
func (a *Attempt) withArtifacts(why *reason.Reason) *reason.Reason {
	left := "the bundle's artifacts are not taken back, and stay live"
	if a.brokeOff() {
		left = "any artifact that RAUC had installed by then stays live"
	}
	return why.Code.Because("%s; %s", reason.Clip(why.Text, reason.MaxTextBytes-2*len(left)), left).Then("to replace them, install a bundle with the artifacts that should run")
}
