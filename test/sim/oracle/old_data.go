package oracle

import "slices"

// oldData is what the checkers need when both copies of every record go back in time. The device is
// excused what it has forgotten, unless RAUC's install counts or a fleet can tell it.
type oldData struct {
	// copied is the ordering at the moment that the data goes back to.
	copied   ordering
	copiedAt Tick
	// copiedMidAttempt is whether an attempt or an install by hand was open then, which accounts for the install that RAUC counts.
	copiedMidAttempt, lastWasByHand bool
	// installs counts Pawl's since then.
	installs int
	// wentBackAt is zero unless it has.
	wentBackAt Tick
	// alone is set if no fleet could tell the device since then.
	alone bool
	// fleetForgot is whether a restore has ever taken the fleet back.
	fleetForgot bool
	// sentAt is each deed's last dispatch.
	sentAt map[Deed]Tick
	// forgotten are the deeds that the ledger no longer knows to have been sent, and counted those of them that RAUC's status betrays.
	forgotten, counted map[Deed]bool
	// began and finished are those of each side's last install.
	began, finished [sides]Tick
}

// DataCopied notes the moment that the data partition may go back to.
func (d *Device) DataCopied(midAttempt bool) {
	d.copied, d.copiedAt, d.installs = d.ordering, d.Now(), 0
	d.copiedMidAttempt = midAttempt || d.began[d.spare] > d.finished[d.spare] && d.lastWasByHand
}

// DataWentBack notes that it has. witnessed is whether a fleet remembers what the device has forgotten.
func (d *Device) DataWentBack(witnessed bool) {
	d.wentBackAt, d.allowance = d.Now(), d.allowance+d.installs
	d.mark, d.unreconciled = d.copied.mark, d.unreconciled || d.copied.unreconciled
	d.acknowledged, d.followed = before(d.acknowledged, d.copiedAt), before(d.followed, d.copiedAt)
	if d.alone = !witnessed; d.alone {
		d.floor = d.copied.floor
	}
	d.recorded, d.vainReboots, d.withdrawn = [2]bool{}, 0, [sides]*attempt{}
	d.MayGoOn()
	d.LogLost()
	for deed, at := range d.sentAt {
		if at > d.copiedAt {
			d.forgotten[deed], d.counted[deed] = true, d.isCounted(at) && !d.copiedMidAttempt
			delete(d.landsBy, deed)
		}
	}
}

func before(acks []acknowledgement, tick Tick) []acknowledgement {
	for len(acks) > 0 && acks[len(acks)-1].at > tick {
		acks = acks[:len(acks)-1]
	}
	return slices.Clip(acks)
}

// isCounted reports whether a tick lies within an install that RAUC's status still shows.
func (d *Device) isCounted(at Tick) bool {
	for side := range sides {
		if d.copiedAt < d.began[side] && d.began[side] < at && at < d.finished[side] && d.statusLostAt == 0 {
			return true
		}
	}
	return false
}

// FleetForgot notes a restore, after which nothing keeps a device whose data went back from its old intents.
func (d *Device) FleetForgot() {
	if d.fleetForgot = true; d.wentBackAt > 0 {
		d.floor, d.alone = d.mark, true
	}
}

// Replayed notes an old statement that comes as a file, which such a device cannot tell from a new one.
func (d *Device) Replayed() {
	if d.wentBackAt > 0 {
		d.floor = d.mark
	}
}

// FleetMissed notes a check-in that has failed. The confirmed stage waits for the fleet's word only so long.
func (d *Device) FleetMissed() { d.alone = d.wentBackAt > 0 }

// mayForget reports whether the ledger has an excuse for not knowing of a deed.
func (d *Device) mayForget(deed Deed) bool {
	looksNew := d.ledgerLost && d.statusLostAt > 0 && d.fleetForgot
	return looksNew || d.forgotten[deed] && (!d.counted[deed] || d.statusLostAt > 0 || d.lostAt > d.copiedAt)
}
