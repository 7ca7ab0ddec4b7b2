package fleet

import (
	"fmt"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// StillRecalled is a bundle by which a bundle's recall can be named again.
func (c Campaign) StillRecalled() (bundle Bundle) {
	for _, bundle = range c.Bundles {
		if bundle.RecalledBy == c.Name {
			break
		}
	}
	return bundle
}

// WhyNoIntent says why an export for the device has no intent. Why alone does not serve:
// for a device with no link it says that the device has never checked in.
func (d DeviceDetail) WhyNoIntent() string {
	switch {
	case d.Why.Code != reason.AwaitingCheckIn:
		return d.Why.Text
	case d.Goal == rollout.ActionNone && d.Upcoming != nil:
		return fmt.Sprintf("the device waits for its turn in wave %d of campaign %s", d.Upcoming.Wave, d.Upcoming.Name)
	case d.Goal == rollout.ActionNone:
		return "no campaign has anything for this device"
	}
	return d.Why.Text
}

// NeedsRetry reports whether the device has failed its campaign, and waits for an operator to let it try again.
func (d DeviceDetail) NeedsRetry() bool {
	return d.Desired != nil && d.Desired.Retryable && d.Desired.Progress == rollout.Failed
}

// AfterVerdict says what became of a verdict, and what has yet to happen.
func (d DeviceDetail) AfterVerdict() string {
	text := fmt.Sprintf("Signed your verdict. %s gets it when it next checks in.", d.ID)
	if d.UsesHawkbit() {
		text = fmt.Sprintf("Saved your verdict. It takes effect when %s next polls.", d.ID)
	}
	if d.NeedsRetry() {
		text += fmt.Sprintf(" It has no attempt left in %s, so it installs nothing until you retry it.", d.Desired.Name)
	}
	return text
}
