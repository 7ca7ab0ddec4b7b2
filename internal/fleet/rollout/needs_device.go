package rollout

import (
	"cmp"
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// passing ends the id of a fault that often passes by itself, such as a dropped link.
const passing = ":passing"

// maxNeedNameBytes bounds what a device can put into an id.
const maxNeedNameBytes = 128

// DeviceNeed is one device's share of a need, with its own words for it.
type DeviceNeed struct {
	ID   NeedID `json:"id"`
	Text string `json:"text,omitempty"`
}

// Needs lists what the device adds to the fleet's needs. A question that has its answer adds nothing.
func (d *Device) Needs() (needs []DeviceNeed) {
	add := func(need DeviceNeed) {
		if need.ID != "" && !slices.ContainsFunc(needs, func(other DeviceNeed) bool { return other.ID == need.ID }) {
			needs = append(needs, need)
		}
	}
	for _, item := range d.OpenQuestions() {
		switch name := reason.Clip(item.Name, maxNeedNameBytes); {
		case item.AnsweredBy != "" || item.Question == QuestionStranded:
		case item.Owed():
			add(DeviceNeed{ID: needOf(NeedOwed, name)})
		default:
			add(DeviceNeed{ID: needOf(NeedKind(item.Question), name)})
		}
	}
	if d.Foreign && !d.Revoked && !d.Retired {
		add(DeviceNeed{ID: NeedID(NeedForeign)})
	}
	add(d.GoalNeed)
	return needs
}

// goalNeed is what keeps the device from its goal until a person acts, or zero.
func (f *FleetState) goalNeed(d *Device, goal Goal) DeviceNeed {
	c, status := f.Campaign(goal.Cause), d.Status()
	member, _ := d.Member(goal.Cause)
	switch {
	case d.Revoked || d.Retired:
	case goal.Stranded != nil:
		_, cause, _ := strings.Cut(goal.Stranded.Text, ": ") // The need names the recall itself.
		return DeviceNeed{needIn(NeedStranded, f.strandedIn(d), ""), cmp.Or(cause, goal.Stranded.Text)}
	case c != nil && !goal.Settled && (slices.Contains(InFlight(), member.Progress) || member.Progress == Queued):
		return c.needOfMember(d, goal)
	case status.Observed.Health == protocol.HealthFailed && d.ActiveAttempt() == nil && len(goal.Waiting) == 0:
		return DeviceNeed{ID: NeedID(NeedUnhealthy)}
	}
	return DeviceNeed{}
}

// strandedIn is the recall that cannot move the device.
func (f *FleetState) strandedIn(d *Device) ID {
	if recall := f.takingBackAmong(f.Campaigns, d); recall != nil {
		return recall.ID
	}
	return 0
}

func (c *Campaign) needOfMember(d *Device, goal Goal) DeviceNeed {
	status, accepted := d.Status(), d.hasAccepted(c.ID)
	if tooOld := d.tooOldFor(c, goal.Target); tooOld != nil && !accepted {
		return DeviceNeed{needIn(NeedBlocked, c.ID, string(tooOld.Code)), tooOld.Text}
	}
	if need := c.needOfData(d, goal); need.ID != "" {
		return need
	}
	if approved := d.isApproved(c) || accepted && d.desired().Approved; c.Spec.Approval && !approved && d.attempting(c.ID) == nil {
		return DeviceNeed{ID: needIn(NeedApproval, c.ID, "")}
	}
	if status.Hold == nil || !accepted {
		return DeviceNeed{}
	}
	code, bundle := status.HoldCode, string(goal.Bundle.SHA256)
	switch code {
	case reason.BundleUnavailable, reason.BundleMismatch, reason.ChunksMissing, reason.UnsafeRedirect, reason.BadLocation, reason.NoLocation, reason.UntrustedServer:
		return DeviceNeed{needIn(NeedUnfetchable, c.ID, bundle), *status.Hold}
	case reason.Unreachable, reason.ClockRejectsCertificate:
		return DeviceNeed{needIn(NeedUnfetchable, c.ID, bundle+passing), *status.Hold}
	case reason.WrongVersion, reason.IntentTooNew, reason.CacheFull, reason.CacheUnwritable, reason.StreamFailed, reason.InstallerStalled,
		reason.RebootFailed, reason.NotBootable, reason.ZoneUnreadable, reason.AwaitingActivation, reason.StateUnwritable, reason.BadConfig:
		return DeviceNeed{needIn(NeedBlocked, c.ID, string(code)), *status.Hold}
	case reason.ClockUntrusted, reason.InstallerUnreachable:
		return DeviceNeed{needIn(NeedBlocked, c.ID, string(code)+passing), *status.Hold}
	}
	return DeviceNeed{}
}

// needOfData comes before an approval, which such a device does not get as far as. A download
// that has stopped is a need at once: whatever its cause, that does not pass by itself.
func (c *Campaign) needOfData(d *Device, goal Goal) DeviceNeed {
	switch status := d.Status(); {
	case d.HasStoppedFetching(c):
		return DeviceNeed{needIn(NeedUnfetchable, c.ID, string(goal.Bundle.SHA256)), *cmp.Or(status.Hold, new("it has stopped fetching it"))}
	case status.Hold != nil && d.hasAccepted(c.ID) && IsDataLimit(status.HoldCode):
		return DeviceNeed{needIn(NeedBlocked, c.ID, string(status.HoldCode)), *status.Hold}
	}
	return DeviceNeed{}
}
