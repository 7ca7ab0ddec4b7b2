package rollout

import (
	"fmt"
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// DownloadRetry is an operator's retry of one stop of one intent's download.
type DownloadRetry struct {
	Intent digest.SHA256       `json:"intent"`
	Stop   statement.AttemptID `json:"stop"`
}

// stoppedDownload is the retry that the device waits for, or zero.
func (d *Device) stoppedDownload() DownloadRetry {
	if desired := d.desired(); desired.StoppedDownload != "" {
		return DownloadRetry{desired.Digest, desired.StoppedDownload}
	}
	return DownloadRetry{}
}

// HasStoppedFetching reports whether the device has given up the campaign's bundle at its location.
func (d *Device) HasStoppedFetching(c *Campaign) bool {
	return d.desired().StoppedDownload != "" && d.hasAccepted(c.ID)
}

// retryDownload lets it fetch the bundle once more, and reports whether that is new. It passes no pause.
func (d *Device) retryDownload() bool {
	isNew := d.Commands.RetryDownload != d.stoppedDownload()
	d.Commands.RetryDownload = d.stoppedDownload()
	return isNew
}

// WaiveBudget lets the campaign pass the limits on data of one device, and reports whether that is new.
func (c *Campaign) WaiveBudget(d *Device) (waived bool, err error) {
	if member, _ := d.Member(c.ID); member.Cancelled || member.Progress == Dropped {
		return false, reason.WrongState.Because("device %s has left campaign %s", d.ID, c.Spec.Name).Then("leave it out, or create a new campaign for it")
	}
	if d.hasWaiver(c) {
		return false, nil
	}
	d.Commands.Waivers = append(slices.Clone(d.Commands.Waivers), c.ID)
	return true, nil
}

// WhoWaived says why a waiver changed nothing. d is nil for one of the whole campaign.
func (c *Campaign) WhoWaived(d *Device) string {
	if c.BudgetWaivedBy != "" {
		return fmt.Sprintf("%s had already waived the data budget for all devices of %s", c.BudgetWaivedBy, c.title())
	}
	return fmt.Sprintf("the data budget of device %s was already waived for %s%s", d.ID, c.title(), d.lastDeed(DeedWaived, c.ID).by())
}

func (d *Device) hasWaiver(c *Campaign) bool {
	return c.BudgetWaivedBy != "" || slices.Contains(d.Commands.Waivers, c.ID)
}

// dataGrants lists what goes with an install. These are grants and not terms, so the intent keeps its bytes and
// its generation, and only an agent that has shown that it understands one is sent it.
func (d *Device) dataGrants(c *Campaign, grant statement.Grant) (messages []Message) {
	desired := d.desired()
	isWaived := desired.Digest == grant.Digest && desired.BudgetWaived
	if d.hasWaiver(c) && d.Status().Data.IsLimited() && !isWaived {
		grant.Grant = statement.WaiveBudget
		messages = append(messages, newMessage(grant))
	}
	if retry := d.Commands.RetryDownload; retry.Intent == grant.Digest {
		grant.Grant, grant.AfterAttempt = statement.Retry, retry.Stop
		messages = append(messages, newMessage(grant))
	}
	return messages
}

// IsAboutData reports whether a waiver would end the need.
func (id NeedID) IsAboutData() bool {
	kind, _ := id.split()
	_, hold := id.splitIn()
	return kind == NeedBlocked && IsDataLimit(reason.Code(hold))
}

// IsDataLimit reports whether a waiver would end a device's hold.
func IsDataLimit(hold reason.Code) bool {
	return hold == reason.OverDataBudget || hold == reason.NotStreamable
}
