package oracle

// The checkers of holds: one for the device, and one for the fleet.
const (
	HoldIgnored Checker = "hold-ignored"
	NotHeld     Checker = "not-held"
)

// holds is what a device has been told. heldAt is zero unless it has taken a hold that nothing may have lifted.
type holds struct{ heldAt Tick }

// Held notes that the device has acted on an answer with a hold.
func (d *Device) Held() {
	if d.heldAt == 0 {
		d.heldAt = d.Now()
	}
}

// MayGoOn notes that the device has been handed something that can lift a hold.
func (d *Device) MayGoOn() { d.heldAt = 0 }

// Starts checks work towards a release, which the device decided on after a tick.
func (d *Device) Starts(what string, decidedAfter Tick) {
	d.Require(d.heldAt == 0 || d.heldAt > decidedAfter, HoldIgnored, "%s, and the fleet holds the device", what)
}

func (f *Fleet) checkNotHeld(d *fleetDevice, c *campaign) {
	f.Require(!c.isStopped() || c.pausedByRestore || f.place(c, d).passes, NotHeld, "%s is given an install of %s, which is %s", d.id, c.Name, c.shown.State)
}

// LetsGoOn checks an answer to a report that has neither a hold nor a statement.
func (f *Fleet) LetsGoOn(device string) {
	d := f.devices[device]
	intent := f.signed[d.Desired]
	_, active := f.attempting(d)
	if !f.gave[d.Desired] || intent.Version == "" || d.Behind || !d.Holdable || !active && !d.MayDispatch {
		return
	}
	c := f.numbered(intent.cause)
	p := f.place(c, d)
	f.Require(!c.ended && !p.cancelled, NotHeld, "%s is left to go on with %s, which has ended", d.id, c.Name)
	f.Require(!c.isStopped() || p.passes, NotHeld, "%s is left to go on with %s, which is %s", d.id, c.Name, c.shown.State)
	if intent.Version != d.Version {
		f.checkNotRecalled(d, c, intent.Bundle)
	}
	f.checkJudgedAgain(d, c, intent)
	if !active {
		f.checkNotKeptWaiting(d, c)
	}
}
