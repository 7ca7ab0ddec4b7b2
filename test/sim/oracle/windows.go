package oracle

import (
	"slices"
	"time"
)

// OutOfTime objects to an install or a reboot at a time that the device's owner or the intent has ruled out.
const OutOfTime Checker = "out-of-time"

// Span is a part of the run, in true time.
type Span struct{ From, To time.Duration }

func (s Span) covers(other Span) bool { return s.From <= other.From && other.To < s.To }

// DispatchedInTime checks a dispatch that the agent decided on within a step. shut is when the device's window is.
func (d *Device) DispatchedInTime(release string, step, shut Span) {
	d.Require(!shut.covers(step), OutOfTime, "release %s was dispatched outside the install window", release)
	d.Require(slices.ContainsFunc(d.offers, func(o offer) bool {
		// Pawl's clock counts whole milliseconds.
		return o.Release == release && !o.below(d.floor) && o.NotBefore <= step.To && (o.NotAfter == 0 || step.From-time.Millisecond <= o.NotAfter)
	}), OutOfTime, "release %s was dispatched before its not_before, or after its not_after", release)
}
