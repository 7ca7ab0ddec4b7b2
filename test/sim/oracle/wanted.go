package oracle

import "slices"

// wanted is what the checkers need to tell whether a release that runs is asked for.
type wanted struct {
	// writtenBy is the attempt that last wrote each side in full, or nil for the factory and installs by hand.
	writtenBy [sides]*attempt
	// withdrawn is the attempt whose side Pawl has marked bad, superseded and before it booted.
	withdrawn [sides]*attempt
	// takenForAttempt are the releases whose install by hand took the place of an attempt that never reached RAUC.
	takenForAttempt []string
	// followed are the marks and handovers that the device has acknowledged.
	followed []acknowledgement
}

func (d *Device) permitted(o offer) bool {
	return !o.Approval || slices.Contains(d.approved, o.Position)
}

// SentOnConfirmed checks an effect of the confirmed stage, whose sender last revalidated after a tick.
func (d *Device) SentOnConfirmed(deed Deed, since Tick) {
	d.Starts(string(deed)+" was sent", since)
	if d.writtenBy[d.boot.side] == nil || d.lostAt > since || d.alone {
		return
	}
	asked := slices.ContainsFunc(d.offers, func(o offer) bool {
		outdated := slices.ContainsFunc(d.followed, func(ack acknowledgement) bool {
			return d.lostAt < ack.at && ack.at < since && o.below(ack.Position)
		})
		return o.Release == d.boot.release && d.permitted(o) && !outdated
	})
	// With its own record lost or gone back, and RAUC's gone too, a device looks new from the factory.
	looksNew := d.HasForgotten() && d.statusLostAt > 0
	d.Require(asked || looksNew, UnwantedStage, "%s was sent, and no intent that has passed its gates names that release", deed)
}

// Satisfied checks the claim that nothing was left to do for the intent at a position.
// hasHooks reports whether a release's bundle has any.
func (d *Device) Satisfied(at Position, hasHooks func(release string) bool) {
	d.Require(slices.ContainsFunc(d.offers, func(o offer) bool {
		installedByPawl := slices.Contains(d.takenForAttempt, o.Release)
		for _, a := range d.attempts {
			installedByPawl = installedByPawl || a.release == o.Release
		}
		noHookLeft := o.ReuseSlot || installedByPawl || !hasHooks(o.Release)
		return o.Position == at && d.permitted(o) && noHookLeft
	}), SkippedWork, "%v is called satisfied, and it lacks its approval or has hooks that no attempt has run", at)
}

// SatisfiedWith checks that such a claim would outlast a reboot. disturbed is whether a fault may have come since the agent looked.
func (d *Device) SatisfiedWith(wouldBoot []Side, disturbed bool) {
	d.Require(disturbed || slices.Index(wouldBoot, d.boot.side) == 0, SkippedWork, "an intent is called satisfied by side %d, and %v would boot next", d.boot.side, wouldBoot)
}

// Undisturbed checks a device whose agent has had ample time since a tick, with no fault in its way.
func (d *Device) Undisturbed(since Tick) {
	d.Require(!d.superseded(d.next, since), NotWithdrawn, "a superseded side is still in the boot order")
}

// SpareIsWithdrawn reports whether the side that does not run holds a withdrawn release, whole.
func (d *Device) SpareIsWithdrawn() bool { return d.withdrawn[d.spare] != nil }

// SpareIsSuperseded reports whether that side waits to boot for a campaign that no longer stands.
func (d *Device) SpareIsSuperseded() bool { return d.superseded(d.next, d.Now()) }

// NotOnWithdrawnSide checks that what happens now does not happen on a withdrawn side.
func (d *Device) NotOnWithdrawnSide(what string) {
	a := d.withdrawn[d.boot.side]
	d.Require(a == nil || d.lostAt > a.since, NotWithdrawn, "%s on a side that was withdrawn", what)
}

// RunsUnrecordedInstall reports whether the running side was last written by hand, or before the records were lost or went back.
func (d *Device) RunsUnrecordedInstall() bool {
	finished := d.finished[d.boot.side]
	return finished > 0 && (d.writtenBy[d.boot.side] == nil || finished < max(d.wentBackAt, d.lostAt))
}

// HasForgotten reports whether the campaign record was ever lost, or went back.
func (d *Device) HasForgotten() bool { return max(d.wentBackAt, d.lostAt) > 0 }
