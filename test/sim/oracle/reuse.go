package oracle

import "slices"

// WrongReuse objects to a slot that is to boot again in place of an install, and may not.
const WrongReuse Checker = "wrong-reuse"

// Reused checks the word that an attempt has found the release of the intent at a position on the spare side.
// content is what that side truly holds, and version what it calls itself.
func (d *Device) Reused(id string, at Position, content, version string) {
	if d.attempts[id] != nil {
		return
	}
	side := d.spare
	i := slices.IndexFunc(d.offers, func(o offer) bool { return o.Position == at && o.ReuseSlot && o.Release == version })
	d.Require(i >= 0, WrongReuse, "attempt %s reuses side %d, which holds %s, and no intent at %v allows that", id, side, content, at)
	d.Require(d.passed[side], WrongReuse, "attempt %s reuses side %d, which has not passed its check since it was written", id, side)
	d.admit(version)
	d.Starts("attempt "+id+" reused a side", d.Now())

	// From here on it is as if the attempt had written the side.
	a := &attempt{release: content, intent: at, since: d.Now()}
	d.note(wrote, side, content)
	d.attempts[id], d.writtenBy[side], d.next, d.withdrawn[side] = a, a, a, nil
	d.proven[side], d.recorded[side], d.owesLink[side] = false, false, false
}

// Fetches checks a download of a release. alreadyThere is whether the spare side truly holds it, and could be reused beyond doubt.
func (d *Device) Fetches(release string, alreadyThere bool) {
	if len(d.offers) == 0 || !alreadyThere || d.InRescue() || d.HasForgotten() || d.statusLostAt > 0 {
		return
	}
	allowed := !slices.ContainsFunc(d.offers, func(o offer) bool { return o.Release == release && !o.below(d.floor) && !o.ReuseSlot })
	d.Require(!allowed || !d.recorded[d.spare], WrongReuse, "release %s is fetched, though side %d has passed with it and may be reused", release, d.spare)
}
