package rollout

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Failure is why a device failed, in words that others with the same cause share. It is a code, a colon and a text.
type Failure string

// maxFailureBytes keeps a failure short enough to be counted by.
const maxFailureBytes = 400

// particulars differ from device to device: ids, addresses, times and long numbers.
var particulars = regexp.MustCompile(`\b[0-9a-f]{8}[0-9a-f-]*\b|\b\d+(\.\d+){3}\b|\d{4}-\d\d-\d\d|\d+(:\d\d){2}(\.\d+)?|\b\d+(\.\d+)?(ms|µs)|\b\d+\.\d+s\b|\b\d{4,}\b`)

// words leave out the punctuation around them.
var words = regexp.MustCompile(`[\w/]([^\s,;()"']*\w)?`)

// Reason takes the failure apart.
func (f Failure) Reason() (code reason.Code, text string) {
	first, text, _ := strings.Cut(string(f), ": ")
	return reason.Code(first), text
}

// ID names it in a query.
func (f Failure) ID() string { return digest.Of([]byte(f)).Short() }

// failureIn is why a member has failed, or empty if it has not. It outlasts the device's own record.
func (d *Device) failureIn(c *Campaign, member Member) Failure {
	attempt, _ := d.latestAttempt(c.ID)
	switch status := d.Status(); {
	case !member.Progress.IsFailure():
		return ""
	case member.Progress == Silent:
		return d.failure(reason.DeviceSilent, "it began to install, and has not been heard from since")
	case member.Progress == Stranded:
		return d.failure(reason.Stranded, "it has no way back")
	case d.hasAccepted(c.ID) && isPermanentHold(status.HoldCode) && status.Hold != nil:
		return d.failure(status.HoldCode, *status.Hold)
	case attempt == nil:
		return cmp.Or(member.Failure, d.failure(reason.Failure, "it has lost the record of how it failed"))
	case attempt.State.Succeeded():
		return d.failure(reason.SoakFailed, "it confirmed the release, and then turned unhealthy or left it")
	}
	return d.failure(attempt.Code, attempt.Text)
}

func (d *Device) failure(code reason.Code, text string) Failure {
	own := []string{string(d.ID)}
	for _, each := range d.Status().Observed.Slots {
		own = append(own, string(each.Name), each.Device)
	}
	text = words.ReplaceAllStringFunc(text, func(word string) string {
		if slices.Contains(own, word) {
			return "…"
		}
		return word
	})
	return Failure(reason.Clip(string(code)+": "+strings.ReplaceAll(particulars.ReplaceAllString(text, "…"), "\x00", ""), maxFailureBytes))
}
