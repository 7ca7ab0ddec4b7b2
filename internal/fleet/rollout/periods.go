package rollout

import (
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Change is a device's first report of running another system, be it by an install, a fall-back or a boot menu.
type Change struct {
	Device  statement.DeviceID
	At      time.Time
	Version string
	// Bundle is empty for a system from the factory, or one installed by hand.
	Bundle digest.SHA256
	// HeardBefore is the device's last contact before this one.
	HeardBefore time.Time
}

// ChangeSince returns the change that the device's new report shows, if any. before is what ran at its last contact.
func (d *Device) ChangeSince(before Run, heardBefore time.Time) (change Change, changed bool) {
	return Change{
		Device: d.ID, At: d.SeenAt, HeardBefore: heardBefore,
		Version: reason.Clip(d.Running.Version, maxRowNameBytes), Bundle: digest.SHA256(reason.Clip(string(d.Running.realBundle()), maxRowNameBytes)),
	}, d.Running.Version != before.Version || d.Running.realBundle() != before.realBundle()
}

// Period is a time in which a device ran one system, as far as the fleet has heard.
type Period struct {
	Change
	LastHeard time.Time
	// Heard is false if the time asked about falls in a silence, in which the device may have changed already.
	Heard bool
}

// PeriodsIn picks those that overlap a span of time, from one device's changes in order. seenAt is its last contact.
func PeriodsIn(changes []Change, seenAt, from, to time.Time) (periods []Period) {
	for i, change := range changes {
		period, ended := Period{Change: change, LastHeard: seenAt}, false
		if i+1 < len(changes) {
			period.LastHeard, ended = changes[i+1].HeardBefore, !changes[i+1].At.After(from)
		}
		if period.Heard = !period.LastHeard.Before(from); !ended && !change.At.After(to) {
			periods = append(periods, period)
		}
	}
	return periods
}
