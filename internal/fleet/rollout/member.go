package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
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
	// Released is set for good once the device may have been given an intent.
	Released bool
	// Cancelled is set once this device alone may have been given the tombstone.
	Cancelled bool
	// Bundle is what a recall gives this device.
	Bundle digest.SHA256
	// SilenceTimeout is how long the device may be silent now. Zero is for ever.
	SilenceTimeout time.Duration
}

// MemberGroup is the members of a campaign that are at one of some steps.
type MemberGroup struct {
	Campaign ID
	Progress []Progress
}

// CancelMember takes a campaign back from one device, and reports whether that is new.
func (f *FleetState) CancelMember(d *Device, members map[ID]Member, c *Campaign) (cancelled bool, err error) {
	member := members[c.ID]
	switch {
	case member.Cancelled || c.State.Ended():
		return false, nil
	case member.Released && d.Campaign > c.ID:
		return false, reason.WrongState.Because("campaign %s has taken over device %s", f.Campaign(d.Campaign).Spec.Name, d.ID).Then("cancel that one for the device")
	case !member.Released:
		member.Progress = Dropped
	}
	member.Cancelled = true
	members[c.ID] = member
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
func (c *Campaign) ApproveMember(d *Device, member Member) (approved bool, err error) {
	if member.Cancelled || member.Progress == Dropped {
		return false, reason.WrongState.Because("device %s has left campaign %s", d.ID, c.Spec.Name).Then("leave it out, or create a new campaign for it")
	}
	if slices.Contains(d.Commands.Approvals, c.ID) {
		return false, nil
	}
	d.Commands.Approvals = append(d.Commands.Approvals, c.ID)
	return true, nil
}

// RetryMember allows one more attempt, and reports whether that is new.
func (f *FleetState) RetryMember(d *Device, member Member) (allowed bool, err error) {
	c := f.Campaign(member.Campaign)
	if d.Commands.Retries(c.ID, f.Trust.Epoch) {
		return false, nil
	}
	if !f.canRetry(c, d, member) {
		return false, reason.WrongState.Because("device %s is %s in campaign %s, and has no failed attempt there to retry", d.ID, member.Progress, c.Spec.Name)
	}
	d.Commands.Retry, d.Commands.RetryAfter, d.Commands.RetryIn = c.ID, d.LastAttempt().ID, f.Trust.Epoch
	return true, nil
}

// canRetry reports whether the device's last attempt in its campaign has ended without leaving it on the bundle.
func (f *FleetState) canRetry(c *Campaign, d *Device, member Member) bool {
	last, status := d.LastAttempt(), d.Status()
	switch {
	case d.Campaign != c.ID || member.Cancelled:
		return false
	case last == nil || !f.attempted(c, member, *last) || !last.State.Ended():
		return false
	case last.State.Succeeded() && !status.Observed.Drift:
		return false
	case status.Desired == nil:
		return true
	}
	return !status.Desired.Reconciled && status.Desired.AttemptsLeft <= 0
}

// Shown drops the pending devices of an ended campaign. Their rows stay as they
// are, so that a cancel writes nothing per device.
func (c *Campaign) Shown(progress Progress) Progress {
	if progress == Pending && c.State.Ended() {
		return Dropped
	}
	return progress
}

// CampaignsAbove lists the campaigns that may yet reach the device, newest first.
func (f *FleetState) CampaignsAbove(d *Device) (ids []ID) {
	for id := f.LastCampaign(); id > d.Floor; id-- {
		if !f.Campaign(id).State.Ended() {
			ids = append(ids, id)
		}
	}
	return ids
}

// Upcoming is the device's place in the newest of CampaignsAbove whose wave is shut for it, or zero.
func (f *FleetState) Upcoming(d *Device, members map[ID]Member) Member {
	for _, id := range f.CampaignsAbove(d) {
		if members[id].Progress == Pending {
			return members[id]
		}
	}
	return Member{}
}
