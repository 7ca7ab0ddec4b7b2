package rollout

import (
	"time"

	"pawl/internal/wire/protocol"
)

// pollsPerAge makes a device's pause a quarter of the time that it has waited. News is then late by no more than that share,
// a wait of any length costs about thirty polls, and the devices that are waiting poll about four times as often as usual.
const pollsPerAge = 4

// NextPoll is how soon a device with a timed poll should check in again, since a rollout may then have news for it or want
// its word. It is zero if the device's own interval will do. It needs the same rows as Goal.
func (f *FleetState) NextPoll(d *Device, now time.Time) time.Duration {
	if d.Report == nil || d.interval() <= protocol.MinNextPoll || d.Retired || f.Freeze != nil {
		return 0
	}
	goal, next := f.Goal(d, now), d.interval()
	if given := d.lastInstallFor(goal.Cause); given != nil && !goal.Settled {
		// It may be held, resumed, approved or cancelled.
		next = min(next, pauseUntil(f.Campaign(goal.Cause).Spec.NotBefore, given.At, now))
	}
	for _, id := range goal.Waiting {
		c := f.Campaign(id)
		member, listed := d.Member(id)
		if !listed {
			member = d.latecomer(c)
		}
		next = min(next, c.pauseForWave(member.Wave, now))
	}
	if member, _ := d.Member(goal.Cause); member.Progress == Soaking {
		if c := f.Campaign(goal.Cause); member.Wave == c.OpenWave() {
			next = min(next, c.pauseForWave(member.Wave+1, now)) // The next wave waits for its word.
		}
	}
	if next = max(next.Round(time.Second), protocol.MinNextPoll); next >= d.interval() {
		return 0
	}
	return next
}

// pauseForWave is the pause of a device that waits for a wave to open, or for room in it.
func (c *Campaign) pauseForWave(wave int, now time.Time) time.Duration {
	open, earliest := c.OpenWave(), now
	current := c.Waves[open-1]
	switch {
	case wave <= open:
	case current.FinishedAt.IsZero():
		earliest = now.Add(time.Duration(c.Spec.SoakSeconds) * time.Second)
	default:
		earliest = c.soakEnd()
	}
	if earliest.Before(c.Spec.NotBefore) {
		earliest = c.Spec.NotBefore
	}
	wavesAhead := max(wave-open, 1)
	return min(max(pauseUntil(earliest, current.OpenedAt, now), protocol.MinNextPoll), protocol.MaxInterval) * time.Duration(wavesAhead)
}

// pauseUntil is the pause of a device that has waited since a time for what cannot come before another.
func pauseUntil(earliest, since, now time.Time) time.Duration {
	return min(max(earliest.Sub(now), 0), protocol.MaxInterval) + max(now.Sub(since), 0)/pollsPerAge
}
