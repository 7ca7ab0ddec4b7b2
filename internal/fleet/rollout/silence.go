package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/reason"
)

const (
	maxOutages = 32
	// An agent that gets no answer waits longer each time, up to its interval within these bounds.
	shortestBackoffLimit = 5 * time.Minute
	longestBackoffLimit  = time.Hour
	// backoffFactor bounds its wait by how long it has tried.
	backoffFactor = 3
)

// Outage is a time in which no server is known to have taken reports.
type Outage struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// WithOutage adds the newest outage. The oldest run together, which can only delay a verdict.
func (a AuthorityState) WithOutage(outage Outage) AuthorityState {
	if a.Outages = append(slices.Clone(a.Outages), outage); len(a.Outages) > maxOutages {
		a.Outages[1].From = a.Outages[0].From
		a.Outages = a.Outages[1:]
	}
	return a
}

// silenceAllowed is how long a device may be unheard now. Zero is for ever.
func (f *FleetState) silenceAllowed(d *Device) time.Duration {
	if d.Carried != nil {
		return 0 // It is heard when somebody brings a stick.
	}
	for _, member := range d.Members {
		silence := time.Duration(f.Campaign(member.Campaign).Spec.SilenceSeconds) * time.Second
		if member.Retired || d.waitsForProduct(member.Progress) {
			continue
		}
		switch {
		case member.Progress == Rebooting, member.Progress == Installing && d.Hawkbit.Speaks:
			return silence
		case member.Progress == Written && d.Hawkbit.Speaks:
			return silence + d.interval()
		case member.Progress == Installing, member.Progress == Written, member.Progress == Verifying:
			// The announcement of the reboot may have been lost, or a handler may reboot with none, so these can fall silent too.
			return silence + d.interval() + LastSeenLag
		}
	}
	return 0
}

// waitsForProduct reports whether the device last said that it runs its old system until its product is ready.
// Its silence then says nothing of the release, and it reports when it goes on.
func (d *Device) waitsForProduct(progress Progress) bool {
	hold := d.Status().HoldCode
	return (progress == Written && hold == reason.RebootDeferred) || (progress == Installing && hold == reason.EffectLater)
}

// workSeenAt leaves out the polls of a hawkBit client, which go on while it hangs.
func (d *Device) workSeenAt() time.Time {
	if d.Hawkbit.Speaks {
		return d.Hawkbit.WorkedAt
	}
	return d.SeenAt
}

// silentAt is when a device counts as silent unless it is heard, or zero. An outage
// does not count, and neither does the time that the device's back-off needs after it.
func (f *FleetState) silentAt(d *Device) time.Time {
	allowed := f.silenceAllowed(d)
	if allowed == 0 {
		return time.Time{}
	}
	at := d.workSeenAt().Add(allowed)
	for _, outage := range f.Outages {
		missed := min(outage.To.Sub(outage.From), outage.To.Sub(d.workSeenAt()))
		if missed > 0 && outage.From.Before(at) {
			at = at.Add(missed + min(backoffFactor*missed, max(shortestBackoffLimit, min(d.interval(), longestBackoffLimit))))
		}
	}
	return at
}

// CheckSilence marks a device that has not been heard for longer than it may, and says so. Its next check-in must be a full report.
func (f *FleetState) CheckSilence(d *Device, now time.Time) *reason.Reason {
	if at := f.silentAt(d); at.IsZero() || now.Before(at) {
		return nil
	}
	d.Silent, d.ReportID = true, ""
	return reason.DeviceSilent.Because("the device began to install, and has now been silent for over %s", f.silenceAllowed(d))
}
