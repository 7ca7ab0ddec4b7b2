package oracle

import "slices"

// The checkers of what a fleet gives.
const (
	Unasked          Checker = "unasked"
	FailedAgain      Checker = "failed-again"
	LeftBehind       Checker = "left-behind"
	WrongTransition  Checker = "wrong-transition"
	ReusedGeneration Checker = "reused-generation"
)

// Given is an intent in an answer to a device, which the answer may never reach.
type Given struct {
	Position
	Digest string
	// Bundle is zero in a tombstone.
	Bundle
	Transition string
	From       []string
	Approval   bool
	// Cause is the campaign or the recall that the device's page names for it.
	Cause string
}

type signedIntent struct {
	Given
	// cause is a serial, since a name can be used again after a restore.
	cause int
}

// Gives checks an intent.
func (f *Fleet) Gives(device string, intent Given) {
	d, c, isNew := f.devices[device], f.named(intent.Cause), !f.gave[intent.Digest]
	f.checkNumber(d, intent)
	f.Require(!f.frozen, RestoreMoved, "%s is given generation %d by a frozen fleet", d.id, intent.Generation)
	f.Require(c != nil || intent.Version == "", Unasked, "%s is given %v, and its page names no campaign for that", d.id, intent.Bundle)
	if c == nil {
		return
	}
	if intent.Version != "" {
		f.checkWanted(d, c, intent)
		if hasBootedIt := d.Desired == intent.Digest && d.Version == intent.Version; !hasBootedIt {
			f.checkNotRecalled(d, c, intent.Bundle)
		}
		f.checkNotHeld(d, c)
		f.checkNotPast(d, c)
	}
	if intent.Version != "" && isNew {
		f.checkNew(d, c, intent)
	}
	f.gave[intent.Digest], f.signed[intent.Digest] = true, signedIntent{intent, c.serial}
}

// checkWanted is for each delivery, even of a stored intent.
func (f *Fleet) checkWanted(d *fleetDevice, c *campaign, intent Given) {
	f.Require(!c.ended && !f.place(c, d).cancelled, Unasked, "%s is given %v for %s, which has ended", d.id, intent.Bundle, c.Name)
	f.Require(intent.Board == d.board, Unasked, "%s is given %v, which is for another board", d.id, intent.Bundle)
	f.Require(intent.Approval == c.Approval, Unasked, "%s is given an intent that differs from %s in its approval", d.id, c.Name)
	if c.isRecall {
		return
	}
	f.Require(c.owns(intent.Bundle) || intent.Version == c.Stone, Unasked, "%s is given %v, which is no bundle of %s", d.id, intent.Bundle, c.Name)
	if newer := f.numbered(d.runsFor); newer != nil && !newer.isRecall {
		f.Require(newer.serial <= c.serial, Unasked, "%s runs the release of %s, and is sent back to %s", d.id, newer.Name, c.Name)
	}
}

func (f *Fleet) checkNew(d *fleetDevice, c *campaign, intent Given) {
	p := f.place(c, d)
	switch {
	case slices.Contains(p.given, intent.Bundle):
	case c.isRecall:
		f.checkWayBack(d, c, intent.Bundle)
	default:
		f.Require(f.mayTakeDown(c, d, intent.Version), Downgrade, "%s runs %s, and %s takes it down to %s unasked", d.id, d.Version, c.Name, intent.Version)
	}
	if len(p.given) == 0 && !c.isRecall {
		f.checkTurn(d, c)
	}
	f.Require(p.retried || !slices.Contains(p.fellBackFrom, intent.Bundle), FailedAgain, "%s fell back from %v, and %s gives it again with no retry", d.id, intent.Bundle, c.Name)
	f.checkFromVersions(d, c, intent)
	f.checkTransition(d, c, intent)
	p.given = with(p.given, intent.Bundle)
}

// checkTurn checks that a campaign is open to a device that gets its first intent.
func (f *Fleet) checkTurn(d *fleetDevice, c *campaign) {
	f.Require(f.place(c, d).selected, Unasked, "%s is given %s, whose selector it has never met", d.id, c.Name)
	member, listed := c.shown.member(d.id)
	f.Require(listed && member.Wave <= c.shown.Open, Unasked, "%s is given %s before its wave is open", d.id, c.Name)
	others := c.shown.count(func(m Member) bool { return m.Underway && len(f.place(c, f.devices[m.Device]).given) > 0 })
	f.Require(c.MaxInFlight == 0 || others < c.MaxInFlight, Unasked, "%s is given %s, which has %d in flight already", d.id, c.Name, others)
}

// Approves checks an approval that the fleet has signed for an intent.
func (f *Fleet) Approves(device, digest string) {
	if c := f.numbered(f.signed[digest].cause); c != nil {
		f.Require(c.approved || f.place(c, f.devices[device]).approved, Unasked, "%s is given an approval of %s that no operator gave", device, c.Name)
	}
}

func (f *Fleet) checkTransition(d *fleetDevice, c *campaign, intent Given) {
	f.Require(slices.Contains(f.transitionsFor(d, c, intent.Bundle), intent.Transition), WrongTransition,
		"%s is given %v for %s with the transition %q", d.id, intent.Bundle, c.Name, intent.Transition)
}

// transitionsFor lists those that an intent may carry.
func (f *Fleet) transitionsFor(d *fleetDevice, c *campaign, bundle Bundle) (allowed []string) {
	if c.owns(bundle) {
		return []string{c.Transition}
	}
	// A restore can lose the intent behind an attempt, and a proof can bring it back.
	for _, a := range d.Attempts {
		if intent := f.signed[a.Intent]; !f.gave[a.Intent] && intent.Bundle == bundle {
			allowed = append(allowed, intent.Transition)
		}
	}
	for _, digest := range slices.Backward(d.ran) {
		if intent := f.signed[digest]; intent.Bundle == bundle && (intent.Transition != "" || f.gave[digest]) {
			return append(allowed, intent.Transition)
		}
	}
	last := f.find(func(c *campaign) bool { return c.owns(bundle) })
	if last == nil {
		return append(allowed, "")
	}
	if own := f.find(func(c *campaign) bool { return c.owns(bundle) && c.matches(d) }); own != nil {
		last = own
	}
	return append(allowed, last.Transition)
}

// AtRest checks a device for which the fleet has nothing left to do, while no campaign is stopped.
func (f *Fleet) AtRest(device string) {
	d := f.devices[device]
	for _, c := range slices.Backward(f.campaigns) {
		p, own := f.place(c, d), Bundle{c.version(), d.board}
		member, _ := c.shown.member(d.id)
		switch {
		case c.isRecall:
		case c.serial <= f.doubtful, member.hasResult() && !c.ended && !p.cancelled, p.succeeded, d.wasTakenTo(c.Stone, p):
			return
		case c.ended, p.cancelled, !c.owns(own), !c.matches(d), c.Closed && member.Wave == 0, f.isNamedByRecall(own, c.serial):
		default:
			refused := !f.mayTakeDown(c, d, own.Version) || isLower(own.Version, d.Version) && len(c.From) > 0
			f.Require(refused || c.Stone != "", LeftBehind, "%s is at rest on %s, and %s is open to it", d.id, d.Version, c.Name)
			return
		}
	}
}

func (d *fleetDevice) wasTakenTo(version string, p *place) bool {
	return d.Version == version && slices.Contains(p.given, d.running())
}
