package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// wayBack finds where a recall takes a device: to the release of a campaign that it could
// install now, or else to the newest that it ran before, or else to the fallback.
func (f *FleetState) wayBack(d *Device, recall *Campaign, now time.Time) (target Target, found bool) {
	retried := d.Commands.Retry == recall.ID
	failure := func(pick func(*Assignment) bool) *Assignment {
		return d.newestAssignment(func(a *Assignment) bool { return !retried && a.Cause == recall.ID && a.Outcome == Failed && pick(a) })
	}
	usable := func(bundle digest.SHA256) bool {
		failed := failure(func(a *Assignment) bool { return a.Bundle == bundle }) != nil
		return bundle != "" && !failed && !f.Bundles[bundle].IsDeleted() && !f.runs(d, bundle) && f.forbidding(d, nil, bundle) == nil
	}
	// Once another intent is given, keeping to the attempt would take a new one, which withdraws it all the same.
	if a := d.attempting(recall.ID); a != nil && a == d.lastAssignment() && usable(a.Bundle) {
		return f.backTo(d, recall, f.bundleOrSlot(d, a.Bundle).Artifact), true
	}
	// Schema 1 chose by other rules, and an upgrade replaces no intent.
	if a := d.lastInstallFor(recall.ID); a != nil && a.Generation <= f.Reserved && a.Outcome == "" && usable(a.Bundle) {
		return f.backTo(d, recall, f.bundleOrSlot(d, a.Bundle).Artifact), true
	}
	for _, c := range slices.Backward(f.Campaigns[min(d.RestoreFloor, f.LastCampaign()):]) {
		if bundle, offered := f.offeredNow(c, d, now); offered && usable(bundle.SHA256) && !f.hadSpared(c, d, recall, usable) {
			return f.backTo(d, recall, bundle), true
		}
	}
	// After a failure, a still older release is no safer bet. Only one that an operator adds is tried.
	lastFailure := failure(func(a *Assignment) bool { return !a.foundNoSlot() })
	for _, run := range slices.Backward(d.Ran) {
		bundle := f.wayTo(run, d, recall)
		if isNews := lastFailure == nil || bundle.AddedAt.After(lastFailure.At); isNews && usable(bundle.SHA256) {
			return f.backTo(d, recall, bundle.Artifact), true
		}
	}
	bundle, _ := f.bundleFor(recall.Recall.Fallback, d.Compatible())
	return f.backTo(d, recall, bundle), usable(bundle.SHA256) && !recall.isGated()
}

func (f *FleetState) backTo(d *Device, recall *Campaign, bundle statement.Artifact) Target {
	target := Target{Bundle: bundle, Transition: f.pastTransition(d, bundle.SHA256), FromVersions: f.onlyFrom(d, bundle.SHA256)}
	return f.withReuse(target, f.bundleOrSlot(d, bundle.SHA256), d, recall)
}

// offeredNow returns a campaign's own bundle if the device could install it at once, were it no step back.
func (f *FleetState) offeredNow(c *Campaign, d *Device, now time.Time) (bundle statement.Artifact, offered bool) {
	member, _, in := f.memberOf(c, d)
	if !in || member.Wave > c.OpenWave() || c.Full && !d.wasGiven(member) || member.Progress.IsFailure() {
		return bundle, false
	}
	bundle, _ = f.bundleFor(c.Final().Bundles, d.Compatible())
	return bundle, f.canInstallNow(d, Goal{Cause: c.ID, Target: Target{Bundle: bundle, FromVersions: c.Final().FromVersions}}, now)
}

// hadSpared reports whether the device can go back to a release that it came with, and from which the campaign may not downgrade it.
func (f *FleetState) hadSpared(c *Campaign, d *Device, recall *Campaign, usable func(digest.SHA256) bool) bool {
	before := d.lastRun(Run{}, func(run Run) bool { return usable(f.wayTo(run, d, recall).SHA256) })
	member, _ := d.Member(c.ID)
	return before.Cause == 0 && f.isDowngradeIn(c, before.Version, f.versionOf(c.Final().Bundles)) &&
		f.checkDowngrade(c, c.Final(), before.Version, member.From) != nil
}

// bundleOf returns the bundle that a run names or, lacking one, the only one of its version for the device. It may be zero.
func (f *FleetState) bundleOf(run Run, d *Device) Bundle {
	if bundle, known := f.Bundles[run.Bundle]; known || run.Version == "" {
		return bundle
	}
	matches := slices.DeleteFunc(f.bundlesLike(run, d), func(b Bundle) bool { return !f.isSeen(b) })
	if len(matches) != 1 {
		return Bundle{}
	}
	return matches[0]
}

func (f *FleetState) bundlesLike(run Run, d *Device) []Bundle {
	return f.bundlesWhere(func(b Bundle) bool {
		return b.Version == run.Version && !b.IsDeleted() && b.fits(d.Compatible()) && b.mayStandFor(d) && f.forbidding(d, nil, b.SHA256) == nil
	})
}

// orWayBackTaken keeps a device with the recall that has moved it, until a campaign wants something else.
func (f *FleetState) orWayBackTaken(d *Device, goal Goal) Goal {
	recall := f.Campaign(d.Running.Cause)
	if recall == nil || recall.Kind != KindRecall || recall.State.Ended() || recall.ID <= d.RestoreFloor || !recall.reaches(d) {
		return goal
	}
	// A campaign that is done with the device neither holds its way back nor gives the intent for its confirmed stage.
	followed, _ := d.Member(goal.Cause)
	isPast := followed.Progress.IsFailure() || d.attempting(recall.ID) != nil || goal.Bundle.SHA256 != d.Running.Bundle
	if isDone := goal.Settled && isPast; goal.Cause != 0 && !isDone {
		return goal
	}
	if member, _ := d.Member(recall.ID); !member.Cancelled {
		goal.Action, goal.Cause, goal.Target = ActionInstall, recall.ID, f.backTo(d, recall, f.bundleOrSlot(d, d.Running.Bundle).Artifact)
		goal.Settled = d.isSettled(member, d.Running.Bundle)
	}
	return goal
}

// WayBack is the bundle that a recall gives the device, or has given it. It is empty if there is none.
func (d *Device) WayBack(recall ID, goal Goal) digest.SHA256 {
	if goal.Cause == recall && goal.Bundle.HasFile() {
		return goal.Bundle.SHA256
	}
	if given := d.lastInstallFor(recall); given != nil && goal.Cause != recall {
		return given.Intent().Artifact.SHA256
	}
	return ""
}

// strandedByRestore names a device that runs the bundle of a recall which may not move it, since it has had lost campaigns.
func (f *FleetState) strandedByRestore(d *Device, goal Goal) *reason.Reason {
	recall := f.takingBackAmong(f.Campaigns[:min(d.RestoreFloor, f.LastCampaign())], d)
	if recall == nil || goal.gives() {
		return nil
	}
	return reason.Stranded.Because("the device still runs the bundle of %s, which does not move it: it had a campaign that a restore has lost", recall.Spec.Name).
		Then("give it a new campaign, or cancel %s and recall again", recall.Spec.Name)
}

func (f *FleetState) strandedReason(d *Device, recall *Campaign) *reason.Reason {
	if recall.isGated() {
		return reason.Stranded.Because("the device still runs the bundle of %s, whose fallback waits for a second person", recall.Spec.Name).Then("%s", recall.howToRelease())
	}
	switch last := d.lastInstallFor(recall.ID); {
	case last == nil:
	case last.foundNoSlot():
		return reason.Stranded.Because("the device still runs the bundle of %s: it has no slot with %s to reuse, and the fleet has no bundle of that", recall.Spec.Name, f.bundleOrSlot(d, last.Bundle).Title())
	case last.Outcome == Failed:
		return reason.Stranded.Because("the device still runs the bundle of %s: its way back to %s failed", recall.Spec.Name, f.bundleOrSlot(d, last.Bundle).Title()).
			Then("retry the device, or give the recall another fallback")
	}
	for _, run := range slices.Backward(d.Ran) {
		if like := f.bundlesLike(run, d); run.Bundle == "" && run.Version != "" && len(like) == 1 && !f.isSeen(like[0]) {
			return reason.Stranded.Because("the device still runs the bundle of %s: no second person has seen that bundle %s is the %s that it ran before", recall.Spec.Name, like[0].SHA256.Short(), run.Version).
				Then("make that bundle the recall's fallback, and have it released")
		}
	}
	return reason.Stranded.Because("the device still runs the bundle of %s: the fleet has no bundle that it ran before", recall.Spec.Name)
}
