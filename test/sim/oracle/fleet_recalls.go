package oracle

import "slices"

// The checkers of recalls.
const (
	RecalledGiven Checker = "recalled-given"
	LapsedRecall  Checker = "lapsed-recall"
	StrayRecall   Checker = "stray-recall"
)

type recall struct {
	isRecall bool
	// of is the recalled campaign, or zero if the bundles are recalled everywhere.
	of                   int
	fallback, reinstated []Bundle
}

func (c *campaign) names(bundle Bundle) bool {
	return c.isRecall && slices.Contains(c.Bundles, bundle) && !slices.Contains(c.reinstated, bundle)
}

// RecalledCampaign notes the recall of a campaign, or its new fallback.
func (f *Fleet) RecalledCampaign(name, recalled string, fallback []Bundle) {
	c := f.named(recalled)
	c.ended = c.ended || !c.isRecall
	f.putRecall(Campaign{Name: name, Selector: c.Selector, Bundles: c.Bundles, Silence: c.Silence}, c.serial, fallback)
}

// RecalledBundles notes a recall everywhere, or its new fallback.
func (f *Fleet) RecalledBundles(name string, bundles, fallback []Bundle) {
	f.putRecall(Campaign{Name: name, Bundles: bundles}, 0, fallback)
	for _, c := range f.campaigns {
		isLeft := func(bundle Bundle) bool { return !f.isRecalledEverywhere(bundle) }
		c.ended = c.ended || !c.isRecall && !slices.ContainsFunc(c.Bundles, isLeft)
	}
}

func (f *Fleet) putRecall(asked Campaign, of int, fallback []Bundle) {
	c := f.named(asked.Name)
	if c == nil {
		c = f.add(asked)
		c.isRecall, c.of = true, of
	}
	if len(fallback) > 0 {
		c.fallback = fallback
	}
}

// Reinstated notes that bundles may run again.
func (f *Fleet) Reinstated(bundles []Bundle) {
	for _, c := range f.campaigns {
		for _, bundle := range bundles {
			if c.names(bundle) {
				c.reinstated = with(c.reinstated, bundle)
				c.ended = c.ended || len(c.reinstated) == len(c.Bundles)
			}
		}
	}
}

func (f *Fleet) isRecalledEverywhere(bundle Bundle) bool {
	return f.find(func(c *campaign) bool { return c.names(bundle) && c.of == 0 }) != nil
}

// isNamedByRecall reports whether any recall may keep a bundle from the campaign that has it as its own.
func (f *Fleet) isNamedByRecall(bundle Bundle, owner int) bool {
	return f.find(func(c *campaign) bool { return c.names(bundle) && (c.of == 0 || c.serial > owner) }) != nil
}

// forbids reports whether a recall keeps a bundle from the device, if this campaign were to give it.
func (f *Fleet) forbids(recall *campaign, d *fleetDevice, cause *campaign, bundle Bundle) bool {
	if !recall.names(bundle) || recall.of == 0 {
		return recall.names(bundle)
	}
	overridden := cause != nil && cause.serial > recall.serial && cause.owns(bundle)
	recalled := f.place(f.numbered(recall.of), d)
	return !overridden && (recall.matches(d) || len(recalled.given) > 0 && !recalled.mayBeUngiven)
}

func (f *Fleet) checkNotRecalled(d *fleetDevice, cause *campaign, bundle Bundle) {
	for _, recall := range f.campaigns {
		f.Require(!f.forbids(recall, d, cause, bundle), RecalledGiven, "%s is given %v for %s, and %s forbids that", d.id, bundle, cause.Name, recall.Name)
	}
}

// mustTakeOff reports whether a recall is for what the device has said that it runs.
func (f *Fleet) mustTakeOff(recall *campaign, d *fleetDevice) bool {
	if !recall.names(d.running()) || recall.serial <= f.doubtful || f.place(recall, d).cancelled {
		return false
	}
	return recall.of == 0 || d.runsFor == recall.of && d.installed
}

// checkWayBack checks the first intent with which a recall gives a bundle.
func (f *Fleet) checkWayBack(d *fleetDevice, recall *campaign, bundle Bundle) {
	ofCampaign := f.place(recall, d).given != nil || recall.of == 0 || len(f.place(f.numbered(recall.of), d).given) > 0
	sentBack := f.find(func(c *campaign) bool { return c.isRecall && slices.Contains(f.place(c, d).given, d.running()) }) != nil
	f.Require(recall.names(d.running()) && (ofCampaign || sentBack), StrayRecall, "%s runs %s, which is none of the business of %s", d.id, d.Version, recall.Name)
	offered := f.find(func(c *campaign) bool { return c.owns(bundle) && !c.ended && f.place(c, d).selected }) != nil
	f.Require(offered || slices.Contains(d.seen, bundle.Version) || slices.Contains(recall.fallback, bundle), StrayRecall,
		"%s takes %s to %s, which it has never run and which nobody has asked for", recall.Name, d.id, bundle.Version)
}

// checkRecall checks what the fleet shows of a recall.
func (f *Fleet) checkRecall(recall *campaign) {
	completed := recall.shown.State == stateCompleted
	for _, id := range f.deviceIDs() {
		d := f.devices[id]
		member, _ := recall.shown.member(id)
		if intent, active := f.attempting(d); active && completed && f.gave[intent.Digest] && intent.Version != d.Version && !f.place(recall, d).cancelled {
			f.Require(!f.forbids(recall, d, f.numbered(intent.cause), intent.Bundle), LapsedRecall, "%s is completed, and %s is installing its bundle", recall.Name, id)
		}
		if recall.ended || !f.mustTakeOff(recall, d) {
			continue
		}
		f.Require(!completed, LapsedRecall, "%s is completed, and %s runs its bundle", recall.Name, id)
		f.Require(member.Wave > 0 && !member.Dropped, LapsedRecall, "%s runs the bundle of %s, which does not name it", id, recall.Name)
		if way, exists := f.wayBack(recall, d); member.Stranded {
			f.Require(!exists, LapsedRecall, "%s calls %s stranded, and it could go to %s", recall.Name, id, way.Version)
		}
	}
}

// checkNotKeptWaiting checks that a device does not stay on a recalled bundle for a campaign that awaits its approval.
func (f *Fleet) checkNotKeptWaiting(d *fleetDevice, c *campaign) {
	if !c.Approval || c.approved || f.place(c, d).approved || c.owns(d.running()) {
		return
	}
	for _, recall := range f.campaigns {
		if recall.isRecall && !recall.ended && !recall.isStopped() && f.mustTakeOff(recall, d) {
			way, exists := f.wayBack(recall, d)
			f.Require(!exists, LapsedRecall, "%s waits on the bundle of %s for the approval of %s, and could go to %s", d.id, recall.Name, c.Name, way.Version)
		}
	}
}

// wayBack finds one that is beyond doubt, for a device that no recall has tried to move yet.
func (f *Fleet) wayBack(recall *campaign, d *fleetDevice) (way Bundle, exists bool) {
	if f.find(func(c *campaign) bool { return c.isRecall && len(f.place(c, d).given) > 0 }) != nil {
		return way, false
	}
	ways := slices.Clone(recall.fallback)
	if f.find(func(c *campaign) bool { return c != recall && c.names(d.running()) }) != nil {
		ways = nil // Another recall's fallback may be the one that counts.
	}
	for _, version := range d.passed {
		ways = append(ways, Bundle{version, d.board})
	}
	for _, way := range ways {
		if way.Board == d.board && f.bundles[way] && !f.isNamedByRecall(way, 0) {
			return way, true
		}
	}
	return way, false
}

// StaysOn checks the version that a device truly runs, once the fleet has nothing left to do for it.
func (f *Fleet) StaysOn(device, version string) {
	d := *f.devices[device]
	d.Version = version
	for _, recall := range f.campaigns {
		f.Require(recall.ended || !f.mustTakeOff(recall, &d), LapsedRecall, "%s is at rest on %s in spite of %s", d.id, version, recall.Name)
	}
}
