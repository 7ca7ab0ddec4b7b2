package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Sweep is work on a campaign's devices that is done a batch at a time. No device's
// answer waits for one: it only brings up to date what is counted and listed.
type Sweep struct {
	Campaign ID        `json:"campaign"`
	Kind     SweepKind `json:"kind"`
	// Wave limits a sweep of members, unless it is zero.
	Wave int `json:"wave,omitzero"`
	// Preview names the devices of a closed campaign that is starting.
	Preview string `json:"preview,omitempty"`
	// After is the last device done, and At when the sweep was asked for or, in a start, last went on.
	After statement.DeviceID `json:"after,omitempty"`
	At    time.Time          `json:"at"`
}

// SweepKind is whom a sweep visits.
type SweepKind string

// The kinds of sweep.
const (
	// SweepStart lists the devices of a new campaign, whose first wave opens at the end.
	SweepStart SweepKind = "start"
	// SweepMembers reconsiders the members at one of SweptSteps.
	SweepMembers SweepKind = "members"
	// SweepFleet reconsiders every device, for a recall.
	SweepFleet SweepKind = "fleet"
)

// SweptSteps lists the steps that a change of a campaign can move a device from, with no word from the device.
func SweptSteps() []Progress {
	return []Progress{Pending, Queued, Released, Accepted, Stranded, Failed}
}

// SweepAfter returns the sweep that a change of a campaign calls for, if any. before is nil for a new one.
func SweepAfter(before, after *Campaign, now time.Time) (sweep Sweep, due bool) {
	sweep = Sweep{Campaign: after.ID, Kind: SweepMembers, At: now}
	if before == nil {
		before = &Campaign{State: after.State}
	}
	ended := after.State.Ended() && !before.State.Ended()
	if after.Kind == KindRecall {
		sweep.Kind = SweepFleet
		return sweep, ended || before.Recall == nil || !slices.Equal(before.Recall.Fallback, after.Recall.Fallback) ||
			before.Recall.ReuseSlot != after.Recall.ReuseSlot || len(before.Recall.Reinstated) != len(after.Recall.Reinstated) || before.isGated() != after.isGated()
	}
	if !ended {
		sweep.Wave = after.OpenWave()
	}
	return sweep, ended || after.OpenWave() > before.OpenWave()
}

// RecallsRevivedBy lists the recalls that a campaign overrode until this change ended it. They must count their devices again.
func (f *FleetState) RecallsRevivedBy(after *Campaign) (recalls []*Campaign) {
	before := f.Campaign(after.ID)
	if before == nil || !after.State.Ended() {
		return nil
	}
	for _, c := range f.Campaigns {
		overridden := func(bundle statement.Artifact) bool {
			return c.Recall.names(bundle.SHA256) && c.isOverriddenBy(before, bundle.SHA256)
		}
		if !c.State.Ended() && slices.ContainsFunc(before.Final().Bundles, overridden) {
			recalls = append(recalls, c)
		}
	}
	return recalls
}

// And returns a sweep that does the work of an unfinished earlier one too.
func (s Sweep) And(earlier Sweep) Sweep {
	if earlier.Kind == SweepFleet {
		s.Kind = SweepFleet
	}
	if earlier.Kind != SweepStart && earlier.Wave != s.Wave {
		s.Wave = 0
	}
	return s
}

// SweepsAfterBundle returns the sweeps that news of a bundle calls for. It may be
// the way back of a stranded device, or show by its version who runs a recalled one.
func (f *FleetState) SweepsAfterBundle(bundle digest.SHA256, now time.Time) (sweeps []Sweep) {
	for _, c := range f.Campaigns {
		switch {
		case c.Recall.names(bundle):
			sweeps = append(sweeps, Sweep{Campaign: c.ID, Kind: SweepFleet, At: now})
		case c.Kind == KindRecall && c.InProgress():
			sweeps = append(sweeps, Sweep{Campaign: c.ID, Kind: SweepMembers, At: now})
		}
	}
	return sweeps
}
