package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Member is one device's place in one campaign.
type Member struct {
	Campaign ID
	Device   statement.DeviceID
	// Wave counts from 1.
	Wave     int
	Progress Progress
	// Cancelled is set once the campaign is taken back from this device alone.
	Cancelled bool
	// From is the version that the campaign is meant to take the device back from, if any.
	From string
	// Failure is set while Progress is one.
	Failure Failure
	// Replaced is set if the campaign has not finished with the device, and a newer one has taken it over.
	Replaced bool
	// Retired takes it out of the campaign's lists and counts.
	Retired bool
}

// Member returns the device's place in a campaign.
func (d *Device) Member(campaign ID) (member Member, listed bool) {
	if i, found := d.findMember(campaign); found {
		return d.Members[i], true
	}
	return member, false
}

// PutMember adds or replaces a place.
func (d *Device) PutMember(member Member) {
	if i, found := d.findMember(member.Campaign); found {
		d.Members[i] = member
	} else {
		d.Members = slices.Insert(d.Members, i, member)
	}
}

func (d *Device) findMember(campaign ID) (int, bool) {
	return slices.BinarySearchFunc(d.Members, campaign, func(m Member, id ID) int { return cmp.Compare(m.Campaign, id) })
}

// join gives the device a place in a campaign, unless it has one.
func (d *Device) join(c *Campaign) {
	if _, listed := d.Member(c.ID); !listed {
		d.PutMember(d.latecomer(c))
	}
}

func (d *Device) latecomer(c *Campaign) Member {
	return Member{Campaign: c.ID, Device: d.ID, Wave: len(c.Waves), Progress: Pending}
}

// CancelMember takes a campaign back from one device, and reports whether that is new.
func (f *FleetState) CancelMember(d *Device, c *Campaign) (cancelled bool, err error) {
	member, _ := d.Member(c.ID)
	switch last := d.lastAssignment(); {
	case member.Cancelled || c.State.Ended():
		return false, nil
	case d.wasGiven(member) && last != nil && last.Cause > c.ID && f.Campaign(last.Cause).Kind == KindInstall && !f.isCancelled(d, last):
		return false, reason.WrongState.Because("campaign %s has taken over device %s", f.Campaign(last.Cause).Spec.Name, d.ID).Then("cancel that one for the device")
	}
	member.Cancelled = true
	d.PutMember(member)
	return true, nil
}

// CheckApprovable refuses to approve a campaign that has ended or asks for no approval.
func (c *Campaign) CheckApprovable() error {
	if err := c.CheckLive("approved"); err != nil || c.Spec.Approval {
		return err
	}
	return reason.WrongState.Because("campaign %s asks for no approval", c.Spec.Name)
}

// ApproveMember approves the campaign for one device, and reports whether that is new.
func (c *Campaign) ApproveMember(d *Device, by string) (approved bool, err error) {
	if member, _ := d.Member(c.ID); member.Cancelled || member.Progress == Dropped {
		return false, reason.WrongState.Because("device %s has left campaign %s", d.ID, c.Spec.Name).Then("leave it out, or create a new campaign for it")
	}
	if slices.Contains(d.Commands.Approvals, c.ID) {
		return false, nil
	}
	d.Commands.approve(c.ID, by)
	return true, nil
}

// WhoApproved says why an approval changed nothing. d is nil for one of the whole campaign.
func (c *Campaign) WhoApproved(d *Device) string {
	if c.Approved {
		return fmt.Sprintf("campaign %s was already approved for all its devices by %s", c.Spec.Name, cmp.Or(c.ApprovedBy, "an operator"))
	}
	return fmt.Sprintf("campaign %s was already approved for device %s by %s", c.Spec.Name, d.ID, cmp.Or(d.Commands.Approvers[c.ID], "an operator"))
}

// WhoCancelled says why taking a device out changed nothing.
func (c *Campaign) WhoCancelled(d *Device) string {
	if c.State.Ended() {
		return c.describeState(nil)
	}
	return fmt.Sprintf("device %s was already taken out of %s%s", d.ID, c.title(), d.lastDeed(DeedTakenOut, c.ID).by())
}

// WhoRetried says why a retry changed nothing.
func (c *Campaign) WhoRetried(d *Device) string {
	return fmt.Sprintf("device %s was already granted a retry%s, and has yet to make it", d.ID, d.lastDeed(DeedRetried, c.ID).by())
}

// WhyLeft says why an operator's act keeps the campaign from one of its devices, or is nil.
func (c *Campaign) WhyLeft(d *Device, member Member) *reason.Reason {
	switch {
	case member.Progress.IsSuccess():
		return nil
	case d.Revoked:
		return reason.DeviceRevoked.Because("its credential is revoked")
	case member.Cancelled:
		return reason.CampaignEnded.Because("it was taken out of the campaign%s", d.lastDeed(DeedTakenOut, c.ID).by())
	}
	return nil
}

// MayRetry reports whether a retry would be granted now, room permitting. It changes nothing.
func (f *FleetState) MayRetry(d *Device, c *Campaign, now time.Time) bool {
	trial := *d
	trial.Assignments = slices.Clone(d.Assignments)
	allowed, _ := f.RetryMember(&trial, c, 1, now) // A refusal allows nothing.
	return allowed && !c.State.Ended() && f.Freeze == nil
}

// NeedsRetry reports whether the device has failed its goal, and will not try again until an operator says so.
func (f *FleetState) NeedsRetry(d *Device, goal Goal, now time.Time) bool {
	member, _ := d.Member(goal.Cause)
	return member.Progress == Failed && f.MayRetry(d, f.Campaign(goal.Cause), now)
}

// RetryMember allows one more attempt, and reports whether that is new. It passes
// the present pause or halt. room is how many more devices may be in flight.
func (f *FleetState) RetryMember(d *Device, c *Campaign, room int, now time.Time) (allowed bool, err error) {
	member, _ := d.Member(c.ID)
	switch {
	case d.Revoked:
		return false, reason.WrongState.Because("the credential of device %s is revoked, so it cannot be retried", d.ID).Then("admit a new credential for it first")
	case member.Cancelled:
		return false, reason.WrongState.Because("device %s was taken out of %s%s, so it cannot be retried there", d.ID, c.title(), d.lastDeed(DeedTakenOut, c.ID).by()).
			Then("give it a new campaign")
	case d.HasStoppedFetching(c):
		return d.retryDownload(), nil
	case d.Commands.Retry == c.ID && !c.holds(d):
		return false, nil
	}
	if d.watchAgain(c) {
		return true, nil
	}
	if room <= 0 && d.Commands.Retry != c.ID {
		return false, reason.WrongState.Because("campaign %s has the most devices in flight that it allows: %d", c.Spec.Name, c.Spec.MaxInFlight).Then("retry device %s later", d.ID)
	}
	if !f.grantRetry(d, c, now) {
		return false, reason.WrongState.Because("device %s is %s in campaign %s, and has no failed attempt there to retry", d.ID, c.Shown(member.Wave, member.Progress), c.Spec.Name)
	}
	if !c.State.IsActive() {
		d.Commands.Passes = Stop{c.ID, c.Stops}
	}
	return true, nil
}

// watchAgain is the retry of a device that failed its soak and is healthy again. It has nothing to install.
func (d *Device) watchAgain(c *Campaign) bool {
	attempt, a := d.latestAttempt(c.ID)
	if attempt == nil || !attempt.State.Succeeded() || a.Outcome != Failed || d.Status().Observed.Drift || !d.isHealthy() {
		return false
	}
	a.Outcome = Succeeded
	return true
}

// grantRetry does so if the device's last attempt for the campaign has ended without
// leaving it on the bundle, and the campaign is still the one that it would follow.
func (f *FleetState) grantRetry(d *Device, c *Campaign, now time.Time) bool {
	attempt, _ := d.latestAttempt(c.ID)
	if attempt == nil || d.ActiveAttempt() != nil && !d.doubtsAction() {
		return false
	}
	succeeded := attempt.State.Succeeded() && !d.Status().Observed.Drift
	if hasAttemptsLeft := d.hasAccepted(c.ID) && d.desired().AttemptsLeft > 0; succeeded || hasAttemptsLeft {
		return false
	}
	retried := *d
	retried.Commands.Retry, retried.Commands.RetryAfter = c.ID, d.LastAttempt().ID
	goal := f.Goal(&retried, now)
	if goal.Cause != c.ID && !slices.Contains(goal.Waiting, c.ID) {
		return false
	}
	d.Commands = retried.Commands
	return true
}

// Shown is a member's step as operators see it. The rows of a large campaign
// follow a cancel or the opening of a wave only by and by.
func (c *Campaign) Shown(wave int, progress Progress) Progress {
	waits := progress == Pending || progress == Queued
	switch {
	case waits && c.State.Ended():
		return Dropped
	case progress == Pending && wave <= c.OpenWave() && c.Spec.MaxInFlight == 0:
		return Released
	case waits:
		return Pending
	case progress == Soaking:
		return Succeeded
	}
	return progress
}
