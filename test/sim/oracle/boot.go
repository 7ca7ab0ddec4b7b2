package oracle

import "slices"

// The checkers of the rules for booting.
const (
	NothingBoots     Checker = "nothing-boots"
	UndoneActivation Checker = "undone-activation"
	RescueMarked     Checker = "rescue-marked"
	LeftUnmarked     Checker = "left-unmarked"
	LostProof        Checker = "lost-proof"
	UnreachableKept  Checker = "unreachable-kept"
	FaultyKept       Checker = "faulty-kept"
	EndlessReboots   Checker = "endless-reboots"
)

// maxVainReboots is what "a few rounds" may come to.
const maxVainReboots = 8

// boots is what the checkers know of the bootloader and of the sides' past.
type boots struct {
	// started is whether a side has come up since it was last written.
	started [2]bool
	// recorded is whether the device has also said that it passed, and has no excuse for forgetting that.
	recorded [2]bool
	// owesBoot is whether it is the agent's fault if nothing boots after this boot.
	owesBoot bool
	// fromRescue is set from an install in a rescue system, where RAUC may take any side, until one passes.
	fromRescue bool
	// owesLink is whether the side that was last rebooted into has to reach the fleet.
	owesLink    [2]bool
	vainReboots int
	// leaving is whether the agent has asked for a reboot in this boot.
	leaving bool
}

// InRescue reports whether a rescue system runs.
func (d *Device) InRescue() bool { return d.boot.side >= Rescue }

// Started reports whether a side has come up since it was last written.
func (d *Device) Started(side Side) bool { return side < Rescue && d.started[side] }

// CameUp notes that the side which was booted runs. wouldBoot are the sides that the bootloader would try from now.
func (d *Device) CameUp(wouldBoot []Side) {
	if !d.InRescue() {
		d.started[d.boot.side] = true
	}
	// A bootloader can use up every try by itself, if the power keeps failing early.
	d.owesBoot = slices.ContainsFunc(wouldBoot, d.Started)
}

// PoweredOff checks that one of the sides which the bootloader would now try has started before.
func (d *Device) PoweredOff(wouldBoot []Side) {
	// An install by hand leaves no trace if RAUC then loses its status file, or counts anew up to the same number.
	looksAsBefore := func(side Side) bool {
		return d.writtenBy[side] == nil && d.finished[side] > 0 && d.statusLostAt > 0
	}
	d.Require(slices.ContainsFunc(wouldBoot, d.Started) || slices.ContainsFunc(wouldBoot, looksAsBefore) || !d.owesBoot || d.fromRescue, NothingBoots,
		"the power fails on side %d, and the bootloader would try %v, none of which has started before", d.boot.side, wouldBoot)
}

// MayBootTorn reports whether a half-written side can be in the boot order through no fault of the agent.
func (d *Device) MayBootTorn() bool { return d.fromRescue }

// Marked checks any mark that makes a side more likely to boot.
func (d *Device) Marked(side Side) {
	d.Require(side < Rescue, RescueMarked, "the rescue system was marked good or active")
}

// Checked checks that the side which was waiting to boot, when the running one passed its check, still is.
func (d *Device) Checked(waiting Side, wouldBoot []Side) {
	// RAUC counts anew once it has lost its status, and can come to the very counts that the agent last saw.
	excused := d.lostAt > d.lastBootAt || d.lostAt > 0 && d.unreconciled || d.statusLostAt > d.lastBootAt
	// If an old record has missed an install on each side, the counts do not tell which came last.
	excused = excused || d.wentBackAt > d.lastBootAt && d.finished[d.boot.side] > d.copiedAt
	d.Require(len(wouldBoot) > 0 && wouldBoot[0] == waiting || excused, UndoneActivation,
		"side %d was activated, and confirming side %d has undone that", waiting, d.boot.side)
}

// ProofRecorded notes the device's word that the running side has passed.
func (d *Device) ProofRecorded() {
	if d.InRescue() {
		return
	}
	// A new log begins with what was last decided, which may be from another boot.
	if d.recorded[d.boot.side] = true; d.markedGood {
		d.owesBoot, d.fromRescue = true, false
	}
}

// HadTimeToMark checks a sound side that has run for long enough, with nothing wrong but its state.
func (d *Device) HadTimeToMark() {
	d.Require(d.InRescue() || !d.recorded[d.boot.side] || d.markedGood, LeftUnmarked,
		"side %d has passed before and is healthy, and is not marked good in this boot", d.boot.side)
}

// hasFallback reports whether the running side has never passed, and the other has and would boot.
func (d *Device) hasFallback(bootable []Side) bool {
	return !d.InRescue() && !d.proven[d.boot.side] && d.recorded[d.spare] && slices.Contains(bootable, d.spare)
}

// Stays checks the device's decision to keep running a side that has failed its check.
func (d *Device) Stays(bootable []Side) {
	d.Require(!d.hasFallback(bootable) || d.vainReboots > 0, LostProof,
		"side %d failed its check and stays, though side %d has passed and would boot", d.boot.side, d.spare)
}

// FleetAnswered notes that the fleet answered the check-in before a reboot into an attempt's side.
func (d *Device) FleetAnswered() { d.owesLink[d.spare] = d.next != nil }

// KeptCutOff checks the confirmation of a side that cannot reach the fleet.
func (d *Device) KeptCutOff(bootable []Side) {
	d.Require(!d.hasFallback(bootable) || !d.owesLink[d.boot.side], UnreachableKept,
		"side %d is confirmed and cannot reach the fleet, which answered before the reboot", d.boot.side)
}

// KeptMisconfigured checks the confirmation of a side whose agent has a mistake in its settings.
func (d *Device) KeptMisconfigured(bootable []Side) {
	d.Require(!d.hasFallback(bootable), FaultyKept, "side %d is confirmed with faulty settings, though side %d has passed and would boot", d.boot.side, d.spare)
}

// countReboot checks a boot of a side, before that is noted.
func (d *Device) countReboot(side Side) {
	switch {
	case side != d.boot.side:
		d.vainReboots = 0
	case d.leaving:
		d.vainReboots++
	}
	d.leaving = false
	d.Require(d.vainReboots <= maxVainReboots, EndlessReboots, "the agent has rebooted %d times in a row into side %d", d.vainReboots, side)
}
