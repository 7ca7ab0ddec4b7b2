package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// Wave is one wave of a campaign.
type Wave struct {
	// OpenedAt is zero while the wave is shut. OpenedBy is set if an operator advanced to it.
	OpenedAt time.Time `json:"opened_at,omitzero"`
	OpenedBy string    `json:"opened_by,omitempty"`
	// FinishedAt is when it reached its quorum, and its soak began. SoakedAt is when its devices were asked at the end.
	FinishedAt time.Time `json:"finished_at,omitzero"`
	SoakedAt   time.Time `json:"soaked_at,omitzero"`
	// Emptied is set once the campaign has paused because the wave has no device left.
	Emptied bool `json:"emptied,omitzero"`
	// Forgiven counts the failures that an operator saw, and resumed all the same.
	Forgiven int `json:"forgiven,omitzero"`
	// FailedBeforePause counts its failures when the present pause began, and Unseen those that came during pauses.
	FailedBeforePause int `json:"failed_before_pause,omitzero"`
	Unseen            int `json:"unseen,omitzero"`
}

// Counts is how many devices of a wave are at each step.
type Counts map[Progress]int

// Tallies are a campaign's counts by wave number.
type Tallies map[int]Counts

// Sum adds up some steps.
func (c Counts) Sum(steps ...Progress) (devices int) {
	for _, step := range steps {
		devices += c[step]
	}
	return devices
}

// Failures counts the devices that count against the threshold.
func (c Counts) Failures() int { return c.Sum(Failures()...) }

func (c Counts) successes() int { return c[Succeeded] + c[Soaking] }

func (c Counts) results() int { return c.successes() + c.Failures() }

// live counts the devices of which the campaign asks something.
func (c Counts) live() int { return c.Sum(StoredProgresses()...) - c[Dropped] }

// Total adds up the waves.
func (t Tallies) Total() Counts {
	total := Counts{}
	for _, counts := range t {
		for step, devices := range counts {
			total[step] += devices
		}
	}
	return total
}

// OpenWave is the number of the last wave that is open. It is zero while the campaign lists its devices.
func (c *Campaign) OpenWave() int {
	if shut := slices.IndexFunc(c.Waves, func(wave Wave) bool { return wave.OpenedAt.IsZero() }); shut >= 0 {
		return shut
	}
	return len(c.Waves)
}

// Room is how many more devices the campaign may be given to now.
func (c *Campaign) Room(tallies Tallies) int {
	return cmp.Or(c.Spec.MaxInFlight, math.MaxInt) - tallies.Total().Sum(InFlight()...)
}

// Step halts the campaign, opens its next wave or completes it, if its devices'
// results call for that. It reports whether it changed anything.
func (c *Campaign) Step(tallies Tallies, now time.Time) (changed bool) {
	state, waves := c.State, slices.Clone(c.Waves)
	switch {
	case c.State.Ended() || c.OpenWave() == 0:
	case !c.State.IsActive():
		c.stepHeld(tallies)
	case c.Kind == KindRecall:
		c.stepRecall(tallies.Total())
	case !c.haltIfFailed(tallies) && c.State == Running:
		c.stepWave(tallies, now)
	}
	return c.State != state || !slices.Equal(c.Waves, waves)
}

// stepHeld follows the retries of a pause or a halt. A wave with a device at work again soaks anew,
// and a failure that is gone leaves no forgiveness for the next.
func (c *Campaign) stepHeld(tallies Tallies) {
	for i := range c.Waves {
		wave, failures := &c.Waves[i], tallies[i+1].Failures()
		wave.Forgiven, wave.FailedBeforePause = min(wave.Forgiven, failures), min(wave.FailedBeforePause, failures)
	}
	open := c.OpenWave()
	if wave := &c.Waves[open-1]; !c.finished(*wave, tallies[open]) {
		wave.FinishedAt, wave.SoakedAt = time.Time{}, time.Time{}
	}
}

// stepRecall completes a recall, and takes it up again whenever a device turns up.
func (c *Campaign) stepRecall(total Counts) {
	if c.State = Running; c.Recall.Counted && total.live() == total[Succeeded] {
		c.State = Completed
	}
}

func (c *Campaign) haltIfFailed(tallies Tallies) bool {
	for i := range c.Waves {
		// A device that had the intent before a restore may be in a wave that is shut again.
		wave, counts := &c.Waves[i], tallies[i+1]
		wave.Forgiven = min(wave.Forgiven, counts.Failures())
		wave.Unseen = min(wave.Unseen, counts.Failures()-wave.Forgiven)
		if c.exceeds(counts.Failures()-wave.Forgiven, counts) {
			c.State, c.Stops, c.Cause = Halted, c.Stops+1, fmt.Sprintf("%d of %d devices in wave %d failed, and the campaign tolerates %d%%",
				counts.Failures(), counts.live(), i+1, c.Spec.MaxFailurePercent)
			return true
		}
	}
	return false
}

func (c *Campaign) exceeds(failures int, counts Counts) bool {
	return failures*100 > c.Spec.MaxFailurePercent*counts.live()
}

func (c *Campaign) stepWave(tallies Tallies, now time.Time) {
	open := c.OpenWave()
	wave, counts := &c.Waves[open-1], tallies[open]
	// With no device it has no evidence, and keeps its waves for those that come, or come back.
	if !c.finished(*wave, counts) || tallies.Total().live() == 0 {
		wave.FinishedAt, wave.SoakedAt, wave.Emptied = time.Time{}, time.Time{}, false
		return
	}
	if wave.FinishedAt.IsZero() {
		wave.FinishedAt = now
	}
	if open == 1 && len(c.Waves) > 1 && counts.live() == 0 && !wave.Emptied {
		wave.Emptied = true
		_ = c.Pause("paused, because wave 1 lost all its devices before it had passed", tallies) // It is running.
		return
	}
	if c.soakIsOver(now) {
		wave.SoakedAt = now
	}
	switch {
	case open == len(c.Waves):
		c.State = Completed
	case c.hasPassed(*wave, counts) && !c.Spec.ManualAdvance:
		c.Waves[open].OpenedAt = now
	}
}

// finished also waits for every device that is between its reboot and its
// verdict, since a bad release shows there.
func (c *Campaign) finished(wave Wave, counts Counts) bool {
	return c.hasQuorum(wave, counts, counts.successes()) && counts.Sum(Rebooting, Verifying) == 0
}

// hasPassed counts only the devices that were heard, and healthy, at the end of the soak.
func (c *Campaign) hasPassed(wave Wave, counts Counts) bool {
	soaked := c.Spec.SoakSeconds == 0 || !wave.SoakedAt.IsZero()
	return soaked && c.hasQuorum(wave, counts, counts[Succeeded])
}

func (c *Campaign) hasQuorum(wave Wave, counts Counts, successes int) bool {
	mayGoOn := successes > 0 || counts.live() == 0 || wave.Forgiven > 0
	return mayGoOn && (successes+counts.Failures())*100 >= c.Spec.QuorumPercent*counts.live()
}

// soaks reports whether a wave is watched before the next opens.
func (c *Campaign) soaks(wave int) bool { return c.Spec.SoakSeconds > 0 && wave < len(c.Waves) }

// soakIsOver reports whether the open wave's devices are due to be asked.
func (c *Campaign) soakIsOver(now time.Time) bool {
	open := c.OpenWave()
	if c.State != Running || open == 0 || !c.soaks(open) {
		return false
	}
	wave := c.Waves[open-1]
	return !wave.FinishedAt.IsZero() && wave.SoakedAt.IsZero() && !now.Before(c.soakEnd())
}

func (c *Campaign) soakEnd() time.Time {
	return c.Waves[c.OpenWave()-1].FinishedAt.Add(time.Duration(c.Spec.SoakSeconds) * time.Second)
}

// Timed lists the campaigns that time may move on: those whose soak is over, and those that are full.
// Room is looked for at a tick and not at each result, since it wakes every device that waits.
func (f *FleetState) Timed(now time.Time) (soaked, full []ID) {
	for _, c := range f.Campaigns {
		if c.soakIsOver(now) {
			soaked = append(soaked, c.ID)
		}
		if c.Full && !c.State.Ended() {
			full = append(full, c.ID)
		}
	}
	return soaked, full
}
