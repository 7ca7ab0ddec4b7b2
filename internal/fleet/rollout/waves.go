package rollout

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Wave is one wave of a campaign.
type Wave struct {
	// OpenedAt is zero while the wave is shut.
	OpenedAt time.Time `json:"opened_at,omitzero"`
	// FinishedAt is when it reached its quorum, and its soak time began.
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Forgiven counts the failures that an operator saw, and resumed all the same.
	Forgiven int `json:"forgiven,omitzero"`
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

// live counts the devices of which the campaign still asks something.
func (c Counts) live() int { return c.Sum(Progresses()...) - c[Dropped] }

// AssignWaves shuffles devices, given in order of id, into waves. The campaign's name is
// the seed, so a preview shows the very devices. Waves that would be empty are left out.
func AssignWaves(spec Spec, devices []statement.DeviceID) [][]statement.DeviceID {
	shuffled := slices.Clone(devices)
	rand.New(rand.NewChaCha8(sha256.Sum256([]byte(spec.Name)))).Shuffle(len(shuffled), func(i, j int) {
		shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
	})
	var waves [][]statement.DeviceID
	assigned := 0
	for _, percent := range spec.Waves {
		if reach := (len(shuffled)*percent + 99) / 100; reach > assigned {
			waves, assigned = append(waves, shuffled[assigned:reach]), reach
		}
	}
	return waves
}

// assignKnownFirst assigns the devices that have reported, and adds the rest to the
// last wave: a device that may still be in a warehouse is no canary.
func assignKnownFirst(spec Spec, known, unseen []statement.DeviceID) [][]statement.DeviceID {
	if len(known) == 0 {
		return AssignWaves(spec, unseen)
	}
	waves := AssignWaves(spec, known)
	if len(waves) < len(spec.Waves) && len(unseen) > 0 {
		return append(waves, unseen)
	}
	waves[len(waves)-1] = slices.Concat(waves[len(waves)-1], unseen)
	return waves
}

// OpenWave is the number of the last wave that is open.
func (c *Campaign) OpenWave() int {
	if shut := slices.IndexFunc(c.Waves, func(wave Wave) bool { return wave.OpenedAt.IsZero() }); shut >= 0 {
		return shut
	}
	return len(c.Waves)
}

// Step halts the campaign, opens its next wave or completes it, if its devices'
// results call for that. It reports whether it changed anything.
func (c *Campaign) Step(tallies Tallies, now time.Time) (changed bool) {
	if !c.State.IsActive() {
		return false
	}
	open := c.OpenWave()
	for i := range open {
		wave, counts := &c.Waves[i], tallies[i+1]
		if counts.Failures() < wave.Forgiven {
			wave.Forgiven, changed = counts.Failures(), true
		}
		if (counts.Failures()-wave.Forgiven)*100 > c.Spec.MaxFailurePercent*counts.live() {
			c.State, c.Cause = Halted, fmt.Sprintf("%d of %d devices in wave %d failed, and the campaign tolerates %d%%",
				counts.Failures(), counts.live(), i+1, c.Spec.MaxFailurePercent)
			return true
		}
	}
	if c.State == Completed {
		return changed
	}
	wave := &c.Waves[open-1]
	switch finished := c.finished(*wave, tallies[open]); {
	case !finished:
		changed, wave.FinishedAt = changed || !wave.FinishedAt.IsZero(), time.Time{}
		return changed
	case wave.FinishedAt.IsZero():
		wave.FinishedAt, changed = now, true
		if open == 1 && len(c.Waves) > 1 && tallies[1].live() == 0 {
			c.State, c.Cause = Paused, "paused, because wave 1 lost all its devices before any had a result"
			return true
		}
	}
	switch {
	case open == len(c.Waves):
		c.State = Completed
	case now.Before(c.soakEnd()):
		return changed
	default:
		c.Waves[open].OpenedAt = now
	}
	return true
}

// finished also waits for every device that is between its reboot and its
// verdict, since a bad release shows there.
func (c *Campaign) finished(wave Wave, counts Counts) bool {
	hasQuorum := (counts[Succeeded]+counts.Failures())*100 >= c.Spec.QuorumPercent*counts.live()
	mayGoOn := counts[Succeeded] > 0 || counts.live() == 0 || wave.Forgiven > 0
	return hasQuorum && mayGoOn && counts.Sum(Rebooting, Verifying) == 0
}

// SoaksEnded lists the campaigns whose next wave only time has kept shut, and that time has passed.
func (f *FleetState) SoaksEnded(now time.Time) (ids []ID) {
	for _, c := range f.Campaigns {
		if c.soakEnded(now) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func (c *Campaign) soakEnded(now time.Time) bool {
	return c.State == Running && !c.Waves[c.OpenWave()-1].FinishedAt.IsZero() && !now.Before(c.soakEnd())
}

func (c *Campaign) soakEnd() time.Time {
	return c.Waves[c.OpenWave()-1].FinishedAt.Add(time.Duration(c.Spec.SoakSeconds) * time.Second)
}

// Pause stops the server from giving out the campaign's intents.
func (c *Campaign) Pause(cause string) error {
	if c.State.IsActive() {
		c.State, c.Cause = Paused, cause
	}
	return c.CheckLive("paused")
}

// Resume goes on after a pause or a halt. Only a resume of a halt forgives the
// failures so far: those of a paused campaign have not been put to anybody.
func (c *Campaign) Resume(tallies Tallies) error {
	if err := c.CheckLive("resumed"); err != nil || c.State.IsActive() {
		return err
	}
	if c.State == Halted {
		for i := range c.Waves {
			c.Waves[i].Forgiven = tallies[i+1].Failures()
		}
	}
	c.State, c.Cause = Running, ""
	return nil
}

// Advance opens the next wave without waiting for a quorum or a soak.
func (c *Campaign) Advance(now time.Time) error {
	switch {
	case c.State != Running:
		return reason.WrongState.Because("campaign %s is %s, and only a running one can be advanced", c.Spec.Name, c.State)
	case c.OpenWave() == len(c.Waves):
		return reason.WrongState.Because("every wave of campaign %s is already open", c.Spec.Name)
	}
	c.Waves[c.OpenWave()].OpenedAt = now
	return nil
}

// Cancel gives the tombstone to every device that may have the campaign's intent.
func (c *Campaign) Cancel(by string) {
	if !c.State.Ended() {
		c.State, c.Cause = Cancelled, "cancelled by "+by
	}
}

// CheckLive refuses an action on a campaign that has ended.
func (c *Campaign) CheckLive(action string) error {
	if c.State.Ended() {
		return reason.WrongState.Because("campaign %s is %s, and cannot be %s", c.Spec.Name, c.State, action).Then("create a new campaign")
	}
	return nil
}

// Why explains the campaign's state.
func (c *Campaign) Why(tallies Tallies) *reason.Reason {
	total := Counts{}
	for _, counts := range tallies {
		for step, devices := range counts {
			total[step] += devices
		}
	}
	open := c.OpenWave()
	switch counts := tallies[open]; {
	case c.State == Halted:
		return reason.CampaignHalted.Because("halted: %s", c.Cause)
	case c.State == Paused:
		return reason.CampaignPaused.Because("%s", c.Cause)
	case c.State.Ended():
		return reason.CampaignEnded.Because("%s; devices that have yet to confirm that they stopped: %d", c.Cause, total.Sum(Underway()...))
	case c.State == Completed:
		return reason.CampaignCompleted.Because("completed: %d of %d devices succeeded and %d failed", total[Succeeded], total.live(), total.Failures())
	case !c.Waves[open-1].FinishedAt.IsZero():
		return reason.CampaignRunning.Because("wave %d of %d soaks until %s", open, len(c.Waves), c.soakEnd().UTC().Format(time.RFC3339))
	default:
		return reason.CampaignRunning.Because("wave %d of %d is open: %d of its %d devices have a result, and %d%% must",
			open, len(c.Waves), counts[Succeeded]+counts.Failures(), counts.live(), c.Spec.QuorumPercent)
	}
}
