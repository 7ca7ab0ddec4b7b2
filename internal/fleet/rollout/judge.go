package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// SeenGrain is how far a device's SeenAt may lag, since idle check-ins are saved in batches.
const SeenGrain = 30 * time.Second

// Judge returns a released target with the progress that the device's last report shows.
func (w *World) Judge(d *Device, target Target) Target {
	if !target.Released {
		return target
	}
	c := w.Campaign(target.Campaign)
	if w.forgotFailure(c, d, target) {
		target.Cancelled = true // Only a tombstone stops a device that has the intent.
	}
	target.Progress, target.Patience = w.progress(c, d, target), 0
	silence := time.Duration(c.Spec.SilenceSeconds) * time.Second
	switch target.Progress {
	case Rebooting:
		target.Patience = silence
	case Installing, Written, Verifying:
		// The announcement of the reboot may have been lost, or a handler may reboot with none, so these can fall silent too.
		target.Patience = silence + time.Duration(d.Report.Interval)*time.Second + SeenGrain
	default:
	}
	return target
}

// forgotFailure reports whether the device went back to before its failure, and would install again.
func (w *World) forgotFailure(c *Campaign, d *Device, target Target) bool {
	return d.Behind != nil && target.Progress.Failure() && d.Campaign == c.ID && d.Active() == nil &&
		w.holds(c, d.Status()) && d.Status().Desired.AttemptsLeft > 0
}

func (w *World) progress(c *Campaign, d *Device, target Target) Progress {
	status := d.Status()
	holds, idle := w.holds(c, status), w.idle(c, d, target)
	latest := w.latest(c, target, status)
	switch {
	case d.Revoked && !target.Progress.Result():
		return Dropped
	case holds && hopeless(status.HoldCode) && d.Active() == nil:
		return Failed
	case latest == nil && target.Progress.Result():
		return target.Progress // The device has forgotten; the fleet has not.
	case latest == nil:
		return idle
	case !latest.State.Ended():
		return activeProgress(d, latest)
	case holds && status.Desired.AttemptsLeft > 0 && target.Cancelled && target.Progress.Failure():
		return Failed
	case holds && status.Desired.AttemptsLeft > 0, d.Orders.Retry == c.ID && idle != Dropped:
		return idle
	case latest.State.Succeeded() && latest.Generation == c.Final().Generation:
		return Succeeded
	case latest.State == protocol.RolledBack || latest.State == protocol.Unhealthy:
		return Failed
	case latest.State == protocol.Withdrawn && (holds || target.Progress == Failed):
		return Failed // An install by hand overwrote the slot, and the device waits for a retry.
	case (latest.State == protocol.Failed || latest.State == protocol.Interrupted) && (holds || target.Progress == Failed):
		return Failed
	}
	return idle
}

// idle is the progress of a device that has no attempt under way and no result.
func (w *World) idle(c *Campaign, d *Device, target Target) Progress {
	status := d.Status()
	needs := c.Final().Generation
	if status.Desired != nil && status.Desired.Reconciled {
		needs = min(needs, w.Due(c, w.Position(d, target))) // Its mark may bar the stone that it needs.
	}
	passed := domainOf(status) == w.Trust.Domain && markOf(status) >= needs && !w.holds(c, status)
	switch {
	case d.Campaign != c.ID || target.Cancelled || passed || c.State.Ended() && target.Progress == Dropped:
		return Dropped
	case w.holds(c, status):
		return Accepted
	}
	return Released
}

func activeProgress(d *Device, attempt *protocol.Attempt) Progress {
	switch status := d.Status(); {
	case attempt.State != protocol.Dispatched && attempt.State != protocol.Written:
		return InDoubt
	case d.Silent:
		return Silent
	case attempt.State == protocol.Dispatched:
		return Installing
	case attempt.Slot != "" && attempt.Slot == status.Observed.Booted:
		return Verifying
	case d.Rebooting == attempt.ID && status.HoldCode != reason.RebootFailed:
		return Rebooting
	}
	return Written
}

// holds reports whether the device's desired intent is one of the campaign's installs.
func (w *World) holds(c *Campaign, status protocol.Status) bool {
	desired := status.Desired
	return desired != nil && !desired.Reconciled && !status.Reconciling &&
		w.Owner(status.Epoch, desired.Generation) == c && c.stage(desired.Generation) >= 0
}

// latest returns the device's last attempt in the campaign, or nil.
func (w *World) latest(c *Campaign, target Target, status protocol.Status) *protocol.Attempt {
	for _, attempt := range slices.Backward(status.Attempts) {
		if w.attempted(c, target, attempt) {
			return &attempt
		}
	}
	return nil
}

// attempted compares digests, since a restored database gives out generations
// that lost campaigns had.
func (w *World) attempted(c *Campaign, target Target, attempt protocol.Attempt) bool {
	return w.Owner(attempt.Epoch, attempt.Generation) == c &&
		attempt.Digest == digest.Of(Payload(c.Intent(w.Domain(attempt.Epoch), attempt.Generation, target)))
}
