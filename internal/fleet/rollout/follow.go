package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// follow finds the newest campaign that is open to the device. One that refuses it hides the older
// ones, whose release it was meant to replace, unless the device has been given theirs already.
// recalled means that a recall is taking the device off what it runs.
func (f *FleetState) follow(d *Device, recalled bool) Goal {
	goal, hidden := Goal{Action: ActionNone}, false
	for id, floor := f.LastCampaign(), f.floor(d); id >= floor; id-- {
		c := f.Campaign(id)
		member, own, in := f.memberOf(c, d)
		if !in {
			continue
		}
		given := d.wasGiven(member)
		// A recall takes no device out of a campaign whose bundle it has installed. One that only has the version would be written.
		spared := !recalled && given && d.Running.Bundle == own
		var refusal *reason.Reason
		switch recall := f.forbidding(d, c, own); {
		case recall != nil && !spared:
			refusal = f.whyForbidden(recall, own)
		case !given && !c.hasRoomFor(member):
			// Nothing looks at its row again when room comes, so it must not wait for what will refuse it.
			if _, refusal = f.targetIn(c, d, member); refusal == nil {
				goal.Waiting = append(goal.Waiting, id)
			}
		case given || !hidden:
			var target Target
			if target, refusal = f.targetIn(c, d, member); refusal == nil {
				goal.Action, goal.Cause, goal.Target, goal.Settled = ActionInstall, id, target, d.isSettled(member, own) || d.awaitsVerdict(id, target)
				return goal
			}
			hidden = true
		}
		if refusal != nil && goal.Refusal == nil {
			goal.Refusal, goal.RefusedBy = refusal, id
		}
	}
	return goal
}

// memberOf returns the device's place in a campaign with its own bundle there, if the campaign is for it now.
// A latecomer has a place in the last wave, which Reconsider has yet to save.
func (f *FleetState) memberOf(c *Campaign, d *Device) (member Member, own digest.SHA256, in bool) {
	if c.Kind != KindInstall || c.State.Ended() || c.OpenWave() == 0 {
		return member, "", false
	}
	member, listed := d.Member(c.ID)
	if listed {
		in = !member.Cancelled && f.staysIn(c, d, member)
	} else {
		// "ring!=canary" would match any device that has not said what it is.
		member, in = d.latecomer(c), !c.Spec.Closed && d.observed() && c.selector.Matches(d)
	}
	if !in || !c.reaches(d) {
		return member, "", false
	}
	bundle, fits := f.bundleFor(c.Final().Bundles, d.Compatible())
	return member, bundle.SHA256, fits
}

// staysIn judges a member again. Once given the intent, it leaves only if its version changes before it has
// begun, and not by a recall's doing.
func (f *FleetState) staysIn(c *Campaign, d *Device, member Member) bool {
	if !d.observed() || member.Progress.HasResult() || c.selector.Matches(d) {
		return true
	}
	attempt, _ := d.latestAttempt(c.ID)
	if given := d.lastInstallFor(c.ID); attempt != nil || given != nil && given.Version == d.version() {
		return true
	}
	return slices.ContainsFunc(d.Members, func(other Member) bool {
		return other.From != "" && f.Campaign(other.Campaign).Kind == KindRecall && c.selector.matchesAs(d, other.From)
	})
}

// hasRoomFor lets a pause or a halt hold the devices that a full campaign keeps waiting.
func (c *Campaign) hasRoomFor(member Member) bool {
	return member.Wave <= c.OpenWave() && (!c.Full || !c.State.IsActive())
}

func (d *Device) wasGiven(member Member) bool {
	return member.Progress.HasResult() || d.lastInstallFor(member.Campaign) != nil
}

// isSettled reports whether a result stands. Neither a handover nor a loss of state makes a device go through a campaign again.
func (d *Device) isSettled(member Member, own digest.SHA256) bool {
	if d.Commands.Retry == member.Campaign {
		return false
	}
	return member.Progress.IsFailure() || member.Progress.IsSuccess() && !d.isOwedStage(own)
}

// awaitsVerdict reports whether the device has a campaign's bundle on trial, and has been given another campaign's intent since.
// A new intent for it would have attempts of its own, and so repeat a failure.
func (d *Device) awaitsVerdict(campaign ID, target Target) bool {
	attempt, a := d.latestAttempt(campaign)
	onTrial := attempt != nil && a.Bundle == target.Bundle.SHA256 && attempt.State == protocol.Written && hasBooted(*attempt, d.Status().Observed)
	return onTrial && d.lastAssignment() != d.lastInstallFor(campaign) || d.carries(campaign)
}

// isOwedStage reports whether the device runs a bundle, and lacks the intent that would let its confirmed stage run.
func (d *Device) isOwedStage(bundle digest.SHA256) bool {
	if d.hasFromClient(bundle) {
		return false // The agent has no attempt for it, so an intent would install it again.
	}
	status := d.Status()
	return d.Running.Bundle == bundle && status.OwedStage != nil && status.OwedStage.Code != reason.StageHeld && !status.Observed.Drift
}

// targetIn says what a campaign that is open to the device gives it next, or why it gives nothing.
func (f *FleetState) targetIn(c *Campaign, d *Device, member Member) (Target, *reason.Reason) {
	install, begun := f.installBegun(c, d, member)
	if !begun {
		var refusal *reason.Reason
		forbidding := func(stone digest.SHA256) *Campaign { return f.forbidding(d, c, stone) }
		if install, refusal = f.nextInstall(c, d.version(), d.Compatible(), forbidding); refusal != nil {
			return Target{}, refusal
		}
	}
	bundle, _ := f.bundleFor(install.Bundles, d.Compatible())
	if refusal := f.checkKept(c, d, member, bundle.SHA256); refusal != nil {
		return Target{}, refusal
	}
	target := Target{Bundle: bundle, Transition: c.Spec.Transition, FromVersions: install.FromVersions}
	if !c.owns(bundle.SHA256) {
		target.Transition = f.pastTransition(d, bundle.SHA256)
	}
	if !f.isDowngradeIn(c, d.version(), f.versionOf(install.Bundles)) {
		return target, nil
	}
	if refusal := f.checkDowngrade(c, install, d.version(), member.From); refusal != nil && !begun {
		return Target{}, refusal
	}
	if len(target.FromVersions) == 0 {
		target.FromVersions = f.onlyFrom(d, bundle.SHA256)
	}
	return target, nil
}

// installBegun returns the install that the device is in the middle of, has failed at, or has ended the campaign with.
func (f *FleetState) installBegun(c *Campaign, d *Device, member Member) (install Install, begun bool) {
	attempt, a := d.latestAttempt(c.ID)
	switch {
	case member.Progress.IsSuccess():
		return c.Final(), true
	case attempt == nil:
		return c.Final(), member.Progress.IsFailure()
	case !c.owns(a.Bundle) && f.forbidding(d, c, a.Bundle) != nil:
		return install, false
	}
	retried := d.Commands.Retry == c.ID && c.owns(a.Bundle)
	runsUnconfirmed := !attempt.State.Succeeded() && attempt.Version != "" && attempt.Version == d.version()
	install, _ = c.installOf(a.Bundle)
	return install, !attempt.State.Ended() || runsUnconfirmed || retried || member.Progress.IsFailure()
}

// nextInstall is the furthest install that a version may go to. If there is none it is
// the campaign's own, and the device then says itself that it has the wrong version.
func (f *FleetState) nextInstall(c *Campaign, version, compatible string, forbidding func(digest.SHA256) *Campaign) (install Install, refusal *reason.Reason) {
	if c.Final().admits(version) {
		return c.Final(), nil
	}
	for _, stone := range slices.Backward(c.Installs[:len(c.Installs)-1]) {
		bundle, fits := f.bundleFor(stone.Bundles, compatible)
		if !fits || !stone.admits(version) || f.versionOf(stone.Bundles) == version {
			continue
		}
		recall := forbidding(bundle.SHA256)
		if recall == nil {
			return stone, nil
		}
		refusal = reason.BundleRecalled.Because("campaign %s would take the device from %s over a stepping stone, and %s",
			c.Spec.Name, version, f.whyForbidden(recall, bundle.SHA256).Text).Then("create a campaign with another stepping stone")
	}
	return c.Final(), refusal
}

// checkDowngrade refuses one that no operator has seen or asked for. counted is the version that the preview counted.
func (f *FleetState) checkDowngrade(c *Campaign, install Install, version, counted string) *reason.Reason {
	allowed := c.Spec.AllowDowngrade || version == counted
	if len(install.FromVersions) > 0 {
		allowed = install.admits(version)
	}
	if allowed {
		return nil
	}
	return reason.WouldDowngrade.Because("the device runs %s, and campaign %s would take it down to %s", version, c.Spec.Name, f.versionOf(install.Bundles))
}

// onlyFrom keeps an intent that takes a device back from applying to anything that it has installed meanwhile.
func (f *FleetState) onlyFrom(d *Device, bundle digest.SHA256) []string {
	if versions := statable([]string{d.version()}); len(versions) > 0 {
		return statable(append(versions, f.bundleOrSlot(d, bundle).Version))
	}
	return nil
}

// canInstallNow reports whether nothing in the campaign's terms would keep the device waiting.
func (f *FleetState) canInstallNow(d *Device, goal Goal, now time.Time) bool {
	c := f.Campaign(goal.Cause)
	if c == nil || goal.Settled || c.holds(d) {
		return false
	}
	approved := !c.Spec.Approval || d.isApproved(c) || d.hasAccepted(c.ID) && d.desired().Approved
	inTime := !now.Before(c.Spec.NotBefore) && (c.Spec.NotAfter.IsZero() || now.Before(c.Spec.NotAfter))
	admitted := Install{FromVersions: goal.FromVersions}.admits(d.version())
	refused := d.hasAccepted(c.ID) && isPermanentHold(d.Report.Status.HoldCode)
	return d.attempting(c.ID) != nil || approved && inTime && admitted && !refused && d.tooOldFor(c, goal.Target) == nil
}

func (d *Device) isApproved(c *Campaign) bool {
	return c.Approved || slices.Contains(d.Commands.Approvals, c.ID)
}

// tooOldFor says which term of an intent the device's agent would reject, if any.
func (d *Device) tooOldFor(c *Campaign, target Target) *reason.Reason {
	for _, field := range []struct {
		name string
		used bool
	}{
		{"artifact.manifest_hash", target.Bundle.ManifestHash != ""},
		{"transition", target.Transition != ""},
		{"policy.attempts", c.Spec.Attempts != 0},
		{"policy.not_before", !c.Spec.NotBefore.IsZero()},
		{"policy.not_after", !c.Spec.NotAfter.IsZero()},
		{"policy.approval", c.Spec.Approval},
		{"policy.from_versions", len(target.FromVersions) > 0},
	} {
		if field.used && d.Report != nil && !slices.Contains(d.Report.Fields, field.name) {
			return reason.AgentTooOld.Because("campaign %s uses %s, which the device's Pawl does not understand", c.Spec.Name, field.name)
		}
	}
	// The agent in a reused slot finishes the attempt without reading its terms.
	if target.ReuseSlot && !d.canReuseSlot() && d.attempting(c.ID) == nil {
		return reason.AgentTooOld.Because("%s has no bundle for the device, whose agent cannot reuse a slot", c.title())
	}
	return nil
}

// hasObserved reports whether a device has said what RAUC shows. A rescue system outside the slots has booted none.
func hasObserved(status protocol.Status) bool {
	return status.Observed.Booted != "" || len(status.Observed.Slots) > 0
}
