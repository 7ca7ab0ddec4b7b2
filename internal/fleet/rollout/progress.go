package rollout

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// idle stands for the steps at which a device has no attempt under way and no result. Its goal tells them apart.
const idle Progress = ""

// result is what the device's own word shows of its progress in a campaign.
func (f *FleetState) result(c *Campaign, d *Device, member Member) Progress {
	latest, a := d.latestAttempt(c.ID)
	accepted, retried := d.hasAccepted(c.ID), d.Commands.Retry == c.ID && !member.Cancelled
	hasAttemptsLeft := accepted && d.desired().AttemptsLeft > 0
	succeeded := latest != nil && latest.State.Succeeded() && (c.Kind == KindRecall || c.owns(a.Bundle))
	switch {
	case d.Revoked && !member.Progress.HasResult(), member.Progress == Soaking && (d.Revoked || member.Cancelled):
		return Dropped
	case succeeded && !retried && d.Running.Bundle == a.Bundle && !d.Status().Observed.Drift:
		return c.afterSuccess(d, member, a) // Any intent that it has again is only for its confirmed stage.
	case accepted && isPermanentHold(d.Report.Status.HoldCode) && d.ActiveAttempt() == nil:
		return Failed
	case latest == nil && member.Progress == Soaking:
		if own, _ := f.bundleFor(c.Final().Bundles, d.Compatible()); d.Running.Bundle == "" && f.runsOther(d, own.SHA256) {
			return Failed // It has drifted, and has lost the record that would show it.
		}
		return c.afterSuccess(d, member, nil)
	case latest == nil && (member.Progress == Silent || member.Progress == InDoubt):
		return Failed // It is back, and can no longer say how the attempt ended.
	case latest == nil && member.Progress.HasResult():
		return member.Progress // The device has forgotten; the fleet has not.
	case latest == nil:
		return idle
	case !latest.State.Ended():
		return activeProgress(d, latest)
	case hasAttemptsLeft && member.Cancelled && member.Progress.IsFailure():
		return Failed
	case !retried && accepted && d.fellOffStone(c, latest, a):
		return Failed
	case hasAttemptsLeft, retried:
		return idle
	case succeeded && accepted && latest == d.LastAttempt() && f.takesBack(c, d):
		return Failed // It is on the recalled bundle again, and will not install its way back twice by itself.
	case succeeded:
		return c.afterSuccess(d, member, a)
	}
	return afterSetback(d, latest, accepted || member.Progress == Failed || needsRetry(latest, a, member))
}

// fellOffStone reports whether the device has fallen back from a stepping stone, on which it was given the next intent too soon.
func (d *Device) fellOffStone(c *Campaign, attempt *protocol.Attempt, a *Assignment) bool {
	next := d.accepted()
	return c.Kind == KindInstall && next.Bundle != a.Bundle && attempt.State == protocol.RolledBack && afterSetback(d, attempt, false) == Failed &&
		!Install{FromVersions: next.Intent().Policy.FromVersions}.admits(d.version())
}

// afterSetback judges an attempt that has ended without the campaign's bundle. spent means that no other will follow.
func afterSetback(d *Device, attempt *protocol.Attempt, spent bool) Progress {
	undecided := attempt.Code == reason.LinkUndecided
	switch {
	case undecided && attempt == d.LastAttempt() && d.hasWork():
		return Verifying // Its next report says whether the release was at fault.
	case undecided, attempt.Code == reason.AttemptGivenBack, attempt.State.Succeeded():
		return idle
	case attempt.State == protocol.RolledBack, attempt.State == protocol.Unhealthy, spent:
		return Failed
	}
	return idle
}

// afterSuccess watches a device that has confirmed the bundle until the next wave opens. It counts
// once it has been heard, and healthy, at the end of the soak. a is nil if it has lost its attempts.
func (c *Campaign) afterSuccess(d *Device, member Member, a *Assignment) Progress {
	observed := d.Status().Observed
	watched := c.soaks(member.Wave) && member.Wave >= c.OpenWave() && !c.State.Ended()
	movedOn := d.Running.Cause > c.ID || member.Cancelled
	latest, _ := d.latestAttempt(c.ID)
	switch soakedAt := c.Waves[member.Wave-1].SoakedAt; {
	case a != nil && a.Outcome == Failed && a.Attempt == latest.ID:
		return Failed
	case movedOn && member.Progress == Dropped && c.soaks(member.Wave):
		return Dropped // The wave has passed without it.
	case !watched, movedOn && member.Progress == Succeeded:
		return Succeeded
	case movedOn:
		return Dropped // It says nothing more of this release.
	case observed.Health == protocol.HealthFailed, observed.Health == protocol.HealthFallingBack, observed.Drift:
		return Failed
	case member.Progress == Succeeded:
		return Succeeded
	case d.Running.Bundle != "" && !c.owns(d.Running.Bundle):
		return Dropped // A campaign that a restore has lost has moved it on.
	case d.isHealthy() && !soakedAt.IsZero() && !d.heardAt().Before(soakedAt):
		return Succeeded
	}
	return Soaking
}

func activeProgress(d *Device, attempt *protocol.Attempt) Progress {
	switch status := d.Status(); {
	case attempt.State != protocol.Dispatched && attempt.State != protocol.Written:
		return InDoubt
	case d.Silent:
		return Silent
	case attempt.State == protocol.Dispatched:
		return Installing
	case hasBooted(*attempt, status.Observed):
		return Verifying
	case d.Rebooting == attempt.ID && status.HoldCode != reason.RebootFailed && status.HoldCode != reason.RebootDeferred:
		return Rebooting
	}
	return Written
}

// noteOutcome keeps a result with the assignment that had it.
func (d *Device) noteOutcome(c *Campaign, result Progress) {
	attempt, a := d.latestAttempt(c.ID)
	if accepted := d.accepted(); d.hasAccepted(c.ID) && isPermanentHold(d.Report.Status.HoldCode) && result == Failed {
		accepted.Outcome = Failed
		return
	}
	switch {
	case attempt == nil:
	// A way back has failed even if the device was given it again while it was on trial.
	case result == Failed, c.Kind == KindRecall && afterSetback(d, attempt, false) == Failed:
		a.Outcome, a.Attempt = Failed, attempt.ID
	case attempt.State.Succeeded():
		a.Outcome, a.Attempt = Succeeded, attempt.ID
	case !attempt.State.Ended():
		a.Outcome, a.Attempt = "", ""
	}
}

// forgotFailure reports whether the device went back to before its failure, and would install again.
func (d *Device) forgotFailure(member Member) bool {
	return d.Behind != nil && member.Progress.IsFailure() && d.ActiveAttempt() == nil && d.hasAccepted(member.Campaign) && d.desired().AttemptsLeft > 0
}

// idleProgress places a device that has no attempt under way and no result in a campaign.
func (f *FleetState) idleProgress(c *Campaign, d *Device, member Member, goal Goal) Progress {
	wanted := goal.Cause == c.ID || slices.Contains(goal.Waiting, c.ID)
	given := d.wasGiven(member)
	takenBack := c.State.Ended() || member.Cancelled
	switch {
	case c.OpenWave() == 0 && !takenBack:
		return member.Progress
	case member.Cancelled && !c.State.Ended():
		return Dropped // Its wave must not wait for it, since it may never be heard again.
	case d.hasAccepted(c.ID) && (wanted || takenBack):
		return Accepted
	case takenBack && slices.ContainsFunc(f.work(d), func(w work) bool { return f.causeOf(w) == c }):
		return Released // It has yet to show that it has stopped.
	case !wanted:
		return Dropped
	case !given && member.Wave > c.OpenWave():
		return Pending
	case !given && c.Spec.MaxInFlight > 0:
		return Queued
	}
	return Released
}

// recallProgress places a device in a recall. It returns idle if the recall has nothing to do with it.
func (f *FleetState) recallProgress(recall *Campaign, d *Device, member Member, goal Goal) Progress {
	underway := slices.Contains(InFlight(), member.Progress) || member.Progress == Silent || member.Progress == InDoubt
	takesBack, given := f.takesBack(recall, d), d.lastInstallFor(recall.ID)
	switch {
	case underway && d.attempting(recall.ID) != nil:
		return member.Progress
	case d.Revoked && takesBack:
		return Dropped
	case recall.State.Ended() || member.Cancelled:
		if member.Progress.HasResult() && member.Progress != Stranded {
			return member.Progress
		}
		return f.idleProgress(recall, d, Member{Campaign: recall.ID, Cancelled: true}, Goal{})
	case takesBack && goal.Stranded != nil && given != nil && given.Outcome == Failed && !given.foundNoSlot():
		return Failed
	case takesBack && goal.Stranded != nil:
		return Stranded
	case takesBack && d.hasAccepted(recall.ID):
		return Accepted
	case takesBack, f.mayComeToRun(recall, d):
		return Released
	case member.Progress == Failed && given != nil && d.Running.Bundle == given.Bundle:
		return Failed
	case given != nil || member.From != "":
		return Succeeded
	}
	return idle
}

// mayComeToRun reports whether the device was given a recalled bundle, and has yet to show that it has stopped.
func (f *FleetState) mayComeToRun(recall *Campaign, d *Device) bool {
	threatens := func(w work) bool { return f.forbids(recall, d, f.causeOf(w), w.bundle) && d.Running.Bundle != w.bundle }
	var all []work
	if active := d.ActiveAttempt(); active != nil {
		all = append(all, work{active.Bundle, d.AssignmentWith(active.Digest)})
	}
	if desired := d.desired(); desired.Action == statement.Install && desired.AttemptsLeft > 0 {
		all = append(all, work{desired.Artifact.SHA256, d.AssignmentWith(desired.Digest)})
	}
	for i := range d.Assignments {
		if a := &d.Assignments[i]; f.mayYetAccept(d, a) {
			all = append(all, work{a.Bundle, a})
		}
	}
	return !d.Revoked && slices.ContainsFunc(all, threatens)
}
