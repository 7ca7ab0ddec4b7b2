package oracle

import (
	"slices"
	"time"
)

// The checkers of the evidence that a campaign goes by.
const (
	UnprovenWave Checker = "unproven-wave"
	FalseSilence Checker = "false-silence"
)

// evidence is what a device has said of a campaign's release.
type evidence struct {
	succeeded   bool
	succeededAt time.Duration
	// silentAt is when it last came to count as silent, or zero.
	silentAt time.Duration
	// soaked is set once it was healthy a whole soak later, and sickened while it has just said otherwise before that.
	soaked, sickened bool
}

type outage struct{ from, to time.Duration }

// Outage notes a time in which the server takes no reports.
func (f *Fleet) Outage(length time.Duration) {
	f.outages = append(f.outages, outage{f.now(), f.now() + length})
}

func (f *Fleet) noteSuccess(d *fleetDevice, bundle Bundle) {
	for _, c := range f.campaigns {
		if p := f.place(c, d); !p.succeeded && c.owns(bundle) && slices.Contains(p.given, bundle) {
			p.succeeded, p.succeededAt = true, f.now()
		}
	}
}

func (f *Fleet) noteHealth(c *campaign, d *fleetDevice) {
	p := f.place(c, d)
	member, _ := c.shown.member(d.id)
	watched := c.Soak > 0 && !p.soaked && member.Wave == c.shown.Open && member.Wave < c.shown.Waves
	p.sickened = watched && d.Failed && d.runsFor == c.serial && d.Version == c.version()
	if p.succeeded && d.Passed && d.Version == c.version() && f.now()-f.soakBegan(c, d) >= c.Soak {
		p.soaked = true
	}
}

// soakBegan is the earliest that a device's can have. Under a quorum of less than all, one that comes late shares the soak of its wave.
// So does one that was silent, since the wave would pass with that failure too.
func (f *Fleet) soakBegan(c *campaign, d *fleetDevice) time.Duration {
	own, _ := c.shown.member(d.id)
	began := f.place(c, d).succeededAt
	if silentAt := f.place(c, d).silentAt; silentAt > 0 {
		began = min(began, silentAt)
	}
	for _, m := range c.shown.Members {
		if p := f.place(c, f.devices[m.Device]); c.QuorumPercent < 100 && m.Wave == own.Wave && p.succeeded {
			began = min(began, p.succeededAt)
		}
	}
	return began
}

func (f *Fleet) checkWaves(c *campaign, before Shown) {
	for _, m := range c.shown.Members {
		sickened := f.place(c, f.devices[m.Device]).sickened
		f.Require(!sickened || !m.Succeeded || c.ended, UnprovenWave, "%s turned unhealthy in the soak of %s, and counts as a success", m.Device, c.Name)
	}
	for wave := max(before.Open, 1); wave < c.shown.Open; wave++ {
		if wave+1 != c.advancedTo {
			f.Require(!c.ManualAdvance, UnprovenWave, "wave %d of %s opened, and no operator advanced it", wave+1, c.Name)
			f.checkQuorum(c, wave, c.Soak > 0)
		}
	}
	if c.shown.State == stateCompleted && before.State != stateCompleted {
		f.Require(len(c.shown.Members) > 0, UnprovenWave, "%s is completed, and has no device", c.Name)
		f.checkQuorum(c, c.shown.Waves, false)
	}
}

func (f *Fleet) checkQuorum(c *campaign, wave int, soaks bool) {
	proven := c.shown.count(func(m Member) bool {
		p := f.place(c, f.devices[m.Device])
		return m.Wave == wave && m.Succeeded && p.succeeded && (p.soaked || !soaks)
	})
	live := c.shown.count(func(m Member) bool {
		return m.Wave == wave && !m.Dropped && (m.hasResult() || !f.waitsForRoom(m.Device, c))
	})
	failures := c.shown.failures(wave)
	anyGood := proven > 0 || live == 0 || c.waves[wave].forgiven > 0
	f.Require(anyGood && (proven+failures)*100 >= c.QuorumPercent*live, UnprovenWave,
		"wave %d of %s has passed, and of its %d devices %d have failed and %d were heard to be healthy", wave, c.Name, live, failures, proven)
}

// waitsForRoom reports whether a newer campaign has taken the device, and has handed it back only because it is full.
func (f *Fleet) waitsForRoom(device string, older *campaign) bool {
	return f.find(func(c *campaign) bool {
		m, listed := c.shown.member(device)
		return c.serial > older.serial && c.MaxInFlight > 0 && listed && m.Wave <= c.shown.Open && !m.Dropped
	}) != nil
}

func (f *Fleet) checkSilence(c *campaign, before Shown) {
	for _, m := range c.shown.Members {
		if earlier, _ := before.member(m.Device); !m.Silent || earlier.Silent {
			continue
		}
		d := f.devices[m.Device]
		f.place(c, d).silentAt = f.now()
		listened := f.now() - d.heardAt
		for _, o := range f.outages {
			listened -= max(o.to-max(o.from, d.heardAt), 0)
		}
		f.Require(listened >= c.Silence, FalseSilence, "%s counts as silent in %s, which has listened for only %s", d.id, c.Name, listened)
	}
}
