package oracle

import "slices"

// Side is one of the two sets of slots, 0 or 1, or else a rescue system.
type Side int

// Rescue is the rescue slot. The side after it is a system outside the slots.
const Rescue Side = 2

const sides = Rescue + 2

// Torn is the release of a side whose images are not all of one release.
const Torn = "torn"

// attempt is a request that Pawl made of RAUC.
type attempt struct {
	release string
	// intent is the highest that it may stand for.
	intent Position
	since  Tick
	// activated is whether RAUC took it all the way, and ruled whether an operator judged it.
	activated, ruled bool
	// lookAlike is whether its release has been installed by hand in a later boot, which may be taken for its work.
	lookAlike bool
}

type happening int

const (
	// wrote means that every image and hook of a release succeeded.
	wrote happening = iota
	booted
	// confirmed means marked good while running, after passing the health check.
	confirmed
	markedBad
)

type fact struct {
	what    happening
	side    Side
	release string
	at      Tick
}

type slots struct {
	attempts map[string]*attempt
	facts    []fact
	// boot is the present one. healthy and markedGood are what has happened to its side in it.
	boot                fact
	healthy, markedGood bool
	// spare is the side that does not run. Under a rescue system, it is the one last written.
	spare Side
	// proven is whether a side has been confirmed since it was last written.
	proven [sides]bool
	// passed is the same, but stays set while the side is on trial again for a reuse.
	passed [sides]bool
	// writers are the attempts that RAUC is carrying out or has yet to read.
	writers []string
	// next is the attempt whose side is written and has not been booted or marked bad.
	next         *attempt
	statusLostAt Tick
	// spareWasRecorded is from before the latest dispatch.
	spareWasRecorded bool
	// lastBootAt is that of the boot before this one.
	lastBootAt Tick
}

func (d *Device) note(what happening, side Side, release string) fact {
	d.facts = append(d.facts, fact{what, side, release, d.Now()})
	return d.facts[len(d.facts)-1]
}

// Dispatched checks a request to install. givenUp is whether the running side
// has had all its time to pass the health check.
func (d *Device) Dispatched(id, release string, givenUp bool, bootable []Side) {
	d.attempts[id] = &attempt{release: release, intent: d.admit(release), since: d.Now()}
	d.Starts("attempt "+id+" was dispatched", d.Now())
	d.Require(len(d.writers) == 0, TwoWriters, "attempt %s was dispatched beside %v", id, d.writers)
	// A withdrawn side is never confirmed, so it is the best there is once the other has been overwritten or will not boot.
	givenUp = givenUp || d.superseded(d.writtenBy[d.boot.side], d.boot.at) && (!d.spareWasRecorded || d.vainReboots > 0)
	isFallback := d.proven[d.spare] && slices.Contains(bootable, d.spare)
	d.Require(d.proven[d.boot.side] || givenUp || !isFallback || d.InRescue(), LostFallback, "attempt %s overwrites the fallback of a side that is not confirmed", id)
	d.writers = append(d.writers, id)
}

// MayDispatch notes that the device is about to give up its proof of the sides that RAUC may write.
func (d *Device) MayDispatch() {
	d.spareWasRecorded = d.recorded[d.spare]
	if d.recorded[d.spare] = false; d.InRescue() {
		d.recorded = [2]bool{}
	}
}

// Began notes that RAUC has started an install. id is empty for one by hand.
func (d *Device) Began(id string, target Side) {
	d.spare, d.recorded[target], d.began[target], d.lastWasByHand = target, false, d.Now(), id == ""
	if id != "" {
		d.allowance, d.installs = d.allowance-1, d.installs+1
		d.Require(d.allowance >= 0, Unpermitted, "attempt %s is more than the intents and grants allow", id)
	}
}

// Ended notes that RAUC will do nothing more for an attempt.
func (d *Device) Ended(id string) {
	d.writers = slices.DeleteFunc(d.writers, func(writer string) bool { return writer == id })
}

// InstallerDied ends all that RAUC was doing or had queued.
func (d *Device) InstallerDied() { d.writers = nil }

// StatusLost notes that RAUC's record of the slots is gone.
func (d *Device) StatusLost() { d.statusLostAt = d.Now() }

// Overwriting notes that RAUC has marked the spare side bad in order to write it.
func (d *Device) Overwriting(id string) {
	d.proven[d.spare], d.passed[d.spare], d.started[d.spare], d.owesLink[d.spare] = false, false, false, false
	d.owesBoot, d.fromRescue = d.owesBoot || id != "", d.fromRescue || d.InRescue()
	d.MarkedBad(d.spare)
	d.withdrawn[d.spare] = nil
}

// Wrote notes that an install has written the spare side in full.
func (d *Device) Wrote(id, release string) {
	d.finished[d.spare] = d.note(wrote, d.spare, release).at
	d.next, d.writtenBy[d.spare] = d.attempts[id], d.attempts[id]
	for _, a := range d.attempts {
		a.lookAlike = a.lookAlike || id == "" && a.release == release && a.since < d.boot.at
	}
}

// Activated notes that RAUC has also made that side primary, and recorded it.
func (d *Device) Activated(id string) {
	if a := d.attempts[id]; a != nil {
		a.activated = true
	}
}

// Ruled notes that an operator has given a verdict on an attempt.
func (d *Device) Ruled(id string) {
	if a := d.attempts[id]; a != nil {
		a.ruled = true
	}
}

// MarkedBad notes that a side has left the boot order.
func (d *Device) MarkedBad(side Side) {
	if d.note(markedBad, side, ""); side != d.boot.side {
		if d.superseded(d.next, d.Now()) && d.next.activated {
			d.withdrawn[side] = d.next
		}
		d.next = nil
	}
}

// Rebooting checks a reboot that the agent decided on after a tick, and within a step. shut is when its window is.
func (d *Device) Rebooting(bootable []Side, decidedAfter Tick, step, shut Span) {
	d.leaving = true
	if d.next != nil && slices.Index(bootable, d.spare) == 0 {
		d.Starts("the agent rebooted into a new release", decidedAfter)
		d.Require(!shut.covers(step), OutOfTime, "the agent rebooted into a new release outside its window")
	}
	d.Require(slices.Index(bootable, d.spare) != 0 || !d.superseded(d.next, decidedAfter), StaleInstall, "the agent rebooted into a superseded release")
}

// Booted checks a boot.
func (d *Device) Booted(side Side, release string) {
	d.Require(release != Torn, LostFallback, "the device booted side %d, which is half written", side)
	d.countReboot(side)
	d.idleVisits, d.lastBootAt = 0, d.boot.at
	d.boot, d.healthy, d.markedGood, d.next = d.note(booted, side, release), false, false, nil
	if side < Rescue {
		d.spare = 1 - side
	}
}

// Spare is the side that an install writes, or has last written.
func (d *Device) Spare() Side { return d.spare }

// Healthy notes that the running side has passed its health check.
func (d *Device) Healthy() {
	d.healthy = true
	d.noteConfirmed()
}

// MarkedGood checks a mark. One by name may only keep a side bootable. One as "booted" tells RAUC that it works.
func (d *Device) MarkedGood(side Side, asBooted bool) {
	if side != d.boot.side {
		d.Require(d.proven[side], InventedOutcome, "side %d was marked good, and neither runs nor has passed", side)
		return
	}
	if asBooted {
		d.Require(d.healthy, InventedOutcome, "side %d was marked good without passing its check", side)
		d.NotOnWithdrawnSide("the slot is marked good")
		d.owesBoot, d.fromRescue = true, false
	}
	d.markedGood = true
	d.noteConfirmed()
}

func (d *Device) noteConfirmed() {
	if d.healthy && d.markedGood {
		d.note(confirmed, d.boot.side, d.boot.release)
		d.proven[d.boot.side], d.passed[d.boot.side] = true, true
	}
}

// Claimed checks a state that the device gives an attempt of the intent at a position.
func (d *Device) Claimed(id string, at Position, state string) {
	a, possible := d.attempts[id], false
	if a != nil {
		possible = d.bearsOut(a, state)
	}
	// RAUC never heard of an attempt that was satisfied, or whose agent died first.
	for _, o := range d.offers {
		if a == nil && o.Position == at {
			unheard := &attempt{release: o.Release, since: o.at}
			unheard.lookAlike = d.bearsOut(unheard, "written")
			possible = possible || d.bearsOut(unheard, state) || state == "satisfied" && o.Factory != "" && d.ranSince(o.Factory, o.at)
			if state == "written" || state == "confirmed" {
				d.takenForAttempt = with(d.takenForAttempt, o.Release)
			}
		}
	}
	d.Require(possible, InventedOutcome, "attempt %s of %v is called %s", id, at, state)
}

func (d *Device) bearsOut(a *attempt, state string) bool {
	// afterWrite reports whether the release was written, and then something else happened.
	afterWrite := func(then func(write, later fact) bool) bool {
		for i, write := range d.facts {
			if write.what == wrote && write.release == a.release && write.at > a.since &&
				slices.ContainsFunc(d.facts[i:], func(later fact) bool { return then(write, later) }) {
				return true
			}
		}
		return false
	}
	fellBack := func(write, later fact) bool { return later.what == booted && later.side != write.side }
	// An install by hand leaves no trace if RAUC then loses its status file.
	covered := afterWrite(func(write, later fact) bool {
		return later.what == wrote && later.side == write.side && write.at < later.at && later.at < d.statusLostAt
	})
	switch state {
	case "written":
		return afterWrite(func(_, _ fact) bool { return true })
	case "confirmed":
		return covered || afterWrite(func(write, later fact) bool { return later.what == confirmed && later.release == write.release })
	case "unhealthy":
		return covered || afterWrite(func(write, later fact) bool { return later.what == booted && later.release == write.release })
	case "rolled-back":
		return afterWrite(fellBack) || a.lookAlike
	case "withdrawn":
		return afterWrite(func(write, later fact) bool { return later.what == markedBad && later.side == write.side })
	case "satisfied":
		return d.ranSince(a.release, a.since)
	case "failed", "interrupted":
		// Where RAUC has lost its status file and the old side is back, no trace of the install is left.
		return !a.activated || a.ruled || a.since < d.statusLostAt && afterWrite(fellBack)
	}
	return true
}

func (d *Device) ranSince(release string, since Tick) bool {
	for _, f := range slices.Backward(d.facts) {
		if f.what == booted && (f.release == release || f.at < since) {
			return f.release == release
		}
	}
	return false
}

// Counted checks that a fleet counts the device as a success with a release.
func (d *Device) Counted(release string) {
	d.Require(slices.ContainsFunc(d.facts, func(f fact) bool { return f.what == confirmed && f.release == release }),
		InventedOutcome, "the fleet counts a success with release %s, which was never confirmed", release)
}

// Runs returns the release that runs, and whether it was confirmed.
func (d *Device) Runs() (release string, confirmed bool) {
	return d.boot.release, d.proven[d.boot.side]
}
