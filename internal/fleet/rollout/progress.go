package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// UpdateProgress returns a released member with the progress that the device's last report shows.
func (f *FleetState) UpdateProgress(d *Device, member Member) Member {
	if !member.Released {
		return member
	}
	c := f.Campaign(member.Campaign)
	if f.forgotFailure(c, d, member) {
		member.Cancelled = true // Only a tombstone stops a device that has the intent.
	}
	member.Progress, member.SilenceTimeout = f.progress(c, d, member), 0
	silence := time.Duration(c.Spec.SilenceSeconds) * time.Second
	switch member.Progress {
	case Rebooting:
		member.SilenceTimeout = silence
	case Installing, Written, Verifying:
		// The announcement of the reboot may have been lost, or a handler may reboot with none, so these can fall silent too.
		member.SilenceTimeout = silence + time.Duration(d.Report.Interval)*time.Second + LastSeenLag
	default:
	}
	return member
}

// forgotFailure reports whether the device went back to before its failure, and would install again.
func (f *FleetState) forgotFailure(c *Campaign, d *Device, member Member) bool {
	return d.Behind != nil && member.Progress.IsFailure() && d.Campaign == c.ID && d.ActiveAttempt() == nil &&
		f.holds(c, d.Status()) && d.Status().Desired.AttemptsLeft > 0
}

func (f *FleetState) progress(c *Campaign, d *Device, member Member) Progress {
	status := d.Status()
	holds, idle := f.holds(c, status), f.idle(c, d, member)
	latest := f.latest(c, member, status)
	failureStands := holds || member.Progress == Failed
	switch {
	case d.Revoked && !member.Progress.HasResult():
		return Dropped
	case member.Progress == Succeeded && succeededBeforeHandover(latest, status):
		return Succeeded // It has its intent again only for its confirmed stage.
	case holds && isPermanentHold(status.HoldCode) && d.ActiveAttempt() == nil:
		return Failed
	case latest == nil && member.Progress.HasResult():
		return member.Progress // The device has forgotten; the fleet has not.
	case latest == nil:
		return idle
	case !latest.State.Ended():
		return activeProgress(d, latest)
	case holds && status.Desired.AttemptsLeft > 0 && member.Cancelled && member.Progress.IsFailure():
		return Failed
	case holds && status.Desired.AttemptsLeft > 0, d.Commands.Retry == c.ID && idle != Dropped:
		return idle
	case latest.State.Succeeded() && latest.Generation == c.Final().Generation:
		return Succeeded
	case latest.Code == reason.LinkUndecided && idle != Dropped:
		return Verifying // Its next report says whether the release was at fault.
	case latest.Code == reason.LinkUndecided || latest.Code == reason.AttemptGivenBack:
		return idle
	case latest.State == protocol.RolledBack || latest.State == protocol.Unhealthy:
		return Failed
	case latest.State == protocol.Withdrawn && failureStands:
		return Failed // A foreign install overwrote the slot, and the device waits for a retry.
	case latest.State == protocol.Failed && failureStands, latest.State == protocol.Interrupted && failureStands:
		return Failed
	}
	return idle
}

// succeededBeforeHandover reports whether the attempt is a success of an earlier epoch whose bundle still runs.
func succeededBeforeHandover(latest *protocol.Attempt, status protocol.Status) bool {
	return latest != nil && latest.State.Succeeded() && latest.Epoch != status.Epoch && !status.Observed.Drift
}

// idle is the progress of a device that has no attempt under way and no result.
func (f *FleetState) idle(c *Campaign, d *Device, member Member) Progress {
	status := d.Status()
	needs := c.Final().Generation
	if status.Desired != nil && status.Desired.Reconciled {
		needs = min(needs, f.DueGeneration(c, f.Position(d, member))) // Its mark may bar the stone that it needs.
	}
	passed := domainOf(status) == f.Trust.Domain && markOf(status) >= needs && !f.holds(c, status)
	staysDropped := c.State.Ended() && member.Progress == Dropped
	switch {
	case d.Campaign != c.ID || member.Cancelled || passed || staysDropped:
		return Dropped
	case f.holds(c, status):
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
func (f *FleetState) holds(c *Campaign, status protocol.Status) bool {
	desired := status.Desired
	return desired != nil && !desired.Reconciled && !status.Reconciling &&
		f.Owner(status.Epoch, desired.Generation) == c && c.installIndex(desired.Generation) >= 0
}

// latest returns the device's last attempt in the campaign, or nil.
func (f *FleetState) latest(c *Campaign, member Member, status protocol.Status) *protocol.Attempt {
	for _, attempt := range slices.Backward(status.Attempts) {
		if f.attempted(c, member, attempt) {
			return &attempt
		}
	}
	return nil
}

// attempted compares digests, since a restored database gives out generations
// that lost campaigns had.
func (f *FleetState) attempted(c *Campaign, member Member, attempt protocol.Attempt) bool {
	return f.Owner(attempt.Epoch, attempt.Generation) == c &&
		attempt.Digest == digest.Of(Payload(c.Intent(f.Domain(attempt.Epoch), attempt.Generation, member)))
}
