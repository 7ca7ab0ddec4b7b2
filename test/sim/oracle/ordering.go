package oracle

import (
	"cmp"
	"slices"
	"time"
)

// Position is a place in the order of campaigns. Epochs count as they were made.
type Position struct {
	Epoch      int
	Generation uint64
}

func (p Position) below(other Position) bool {
	return cmp.Or(cmp.Compare(p.Epoch, other.Epoch), cmp.Compare(p.Generation, other.Generation)) < 0
}

func higher(a, b Position) Position {
	if a.below(b) {
		return b
	}
	return a
}

// Intent is a campaign as the authority signed it.
type Intent struct {
	Position
	// Release is empty in a tombstone.
	Release  string
	Attempts int
	Approval bool
	// ReuseSlot lets a side that holds Release do in place of an install. So does the image named Factory, if that is set.
	ReuseSlot bool
	Factory   string
	// NotBefore and NotAfter count from the start of the run, and are zero unless they are set.
	NotBefore, NotAfter time.Duration
}

type offer struct {
	Intent
	at Tick
}

type acknowledgement struct {
	Position
	at Tick
}

type ordering struct {
	offers []offer
	// mark is what the device has acknowledged and must remember. floor is the
	// lowest that it may dispatch, which also outlasts a loss of its state.
	mark, floor  Position
	acknowledged []acknowledgement
	approved     []Position
	retried      []string
	// allowance is how many more installs the offers and grants so far permit.
	allowance int
	// lostAt is when the device last lost its ordering.
	lostAt                  Tick
	chainLost, unreconciled bool
}

// Offered notes that an intent has reached the device, which may act on it
// even if it never gets to answer.
func (d *Device) Offered(intent Intent) {
	if !slices.ContainsFunc(d.offers, func(o offer) bool { return o.Intent == intent && o.at > d.lostAt }) {
		d.offers, d.allowance = append(d.offers, offer{intent, d.Now()}), d.allowance+intent.Attempts
	}
}

// Approved notes that an approval has reached the device.
func (d *Device) Approved(at Position) { d.approved = append(d.approved, at) }

// RetryGranted notes that a grant of one more attempt after another has reached the device.
func (d *Device) RetryGranted(after string) {
	if !slices.Contains(d.retried, after) {
		d.retried, d.allowance = append(d.retried, after), d.allowance+1
	}
}

// GivenBack notes an attempt that does not count, since its slot may have been left for an outage of the fleet.
func (d *Device) GivenBack(id string) { d.RetryGranted("giving back " + id) }

// Answered checks the device's decision on an intent.
func (d *Device) Answered(at Position, decision string) {
	switch decision {
	case "accepted":
		d.Require(d.mark.below(at), FallenMark, "%v was accepted after %v", at, d.mark)
	case "duplicate", "conflict":
		d.Require(!at.below(d.mark), FallenMark, "%v was taken for the mark after %v", at, d.mark)
	default:
		return
	}
	d.Followed(at)
	d.acknowledged = append(d.acknowledged, acknowledgement{at, d.Now()})
	if decision == "conflict" {
		d.floor = higher(d.floor, Position{at.Epoch, at.Generation + 1})
	}
}

// Followed notes that the device has acknowledged a handover or a mark.
func (d *Device) Followed(to Position) {
	d.mark, d.floor = higher(d.mark, to), higher(d.floor, to)
	d.followed = append(d.followed, acknowledgement{Position: to, at: d.Now()})
}

// ReconcileOffered notes that a mark has reached the device. After a loss that
// may be a lower one: a fleet names the generation below the one it then offers.
// If the authority has lost its past as well, nobody is left who knows better.
func (d *Device) ReconcileOffered(at Position, authorityForgot bool) {
	if d.unreconciled && at.below(d.mark) {
		d.mark = at
	}
	if d.unreconciled && authorityForgot {
		d.floor, d.acknowledged = d.mark, nil
	}
}

// Reconciled notes that the device has acknowledged such a mark.
func (d *Device) Reconciled(at Position) {
	d.Followed(at)
	d.floor, d.unreconciled = higher(d.floor, Position{at.Epoch, at.Generation + 1}), false
}

// OrderingLost notes that both copies of the record that holds the mark are gone.
func (d *Device) OrderingLost() {
	d.lostAt, d.unreconciled = d.Now(), true
	d.MayGoOn()
	d.recorded, d.vainReboots = [2]bool{}, min(d.vainReboots, 1)
}

// IdentityLost notes the loss of the trust chain, which is no reason for the mark to fall.
func (d *Device) IdentityLost() { d.chainLost, d.unreconciled = true, true }

// Reported checks the mark that the device shows.
func (d *Device) Reported(mark Position, reconciling bool) {
	d.Require(!reconciling || d.lostAt > 0 || d.chainLost, FallenMark, "the ordering is lost, and no fault destroyed it")
	d.Require(reconciling || !mark.below(d.mark), FallenMark, "the mark is %v after %v was acknowledged", mark, d.mark)
}

// admit checks that some intent allows a dispatch of the release now, and
// returns the highest that does.
func (d *Device) admit(release string) (highest Position) {
	current, approved := false, false
	for _, o := range d.offers {
		if o.Release == release && !o.below(d.floor) && o.at > d.lostAt {
			current, highest = true, higher(highest, o.Position)
			approved = approved || d.permitted(o)
		}
	}
	d.Require(current, StaleInstall, "release %s was dispatched, and no intent from %v up names it", release, d.floor)
	d.Require(approved, Unpermitted, "release %s was dispatched without its approval", release)
	return highest
}

// superseded reports whether the device had, by then, acknowledged an intent
// above the attempt's, and has no excuse for having forgotten.
func (d *Device) superseded(a *attempt, by Tick) bool {
	return a != nil && d.lostAt < a.since &&
		slices.ContainsFunc(d.acknowledged, func(ack acknowledgement) bool { return ack.at < by && a.intent.below(ack.Position) })
}
