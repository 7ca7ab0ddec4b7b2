package rollout

// Candidates lists the campaigns whose targets Rematch needs.
func (w *World) Candidates(d *Device) []ID {
	if !d.ripe() {
		return nil
	}
	floor := d.Floor
	if !d.Vetted {
		floor = 0
	}
	var ids []ID
	for _, c := range w.Campaigns[min(floor, w.Last()):] {
		if !c.State.Ended() {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// ripe reports whether the device is due to be compared with the selectors, and
// has said enough of itself for that: "ring!=canary" matches any silent device.
func (d *Device) ripe() bool { return d.Rematch && !d.Revoked && d.Status().Observed.Booted != "" }

// Rematch brings a device into the campaigns that have come to select it, and out
// of those that have ceased to before its wave opened. A latecomer joins the last
// wave. targets holds the device's own among Candidates, and is changed in place.
func (w *World) Rematch(d *Device, targets map[ID]Target) {
	if !d.ripe() {
		return
	}
	// A device that was dealt in unseen may turn out to be another product. It has been told nothing yet.
	if c := w.Campaign(d.Campaign); !d.Vetted && c != nil && !w.reached(c, d) && !w.selects(c, d) {
		d.Campaign, d.Floor = 0, d.Outgrown
	}
	d.Rematch, d.Vetted = false, true
	// Newest first: the first one that is released raises the floor over the rest.
	for id := w.Last(); id > d.Floor; id-- {
		c := w.Campaign(id)
		target, member := targets[id]
		if !member {
			target = Target{Campaign: id, Device: d.ID, Wave: len(c.Waves)}
		}
		switch {
		case c.State.Ended() || target.Cancelled:
		case c.Kind == KindRecall:
			if previous, found := w.recallFor(d, targets[d.Campaign], c); found {
				target.Bundle = previous.SHA256
				targets[id] = d.Release(target)
			}
		case !w.selects(c, d):
			if member {
				target.Progress = Dropped
				targets[id] = target
			}
		case !member && c.Spec.Closed:
		case target.Wave <= c.Open():
			targets[id] = d.Release(target)
		default:
			target.Progress = Pending
			targets[id] = target
		}
	}
}

// Release makes the target's campaign the device's own. The store does the same for a whole wave.
func (d *Device) Release(target Target) Target {
	d.Campaign, d.Floor = target.Campaign, target.Campaign
	target.Released, target.Progress = true, Released
	return target
}

// reached reports whether the device's mark is the campaign's or a later one's. A mark of a lost epoch is neither.
func (w *World) reached(c *Campaign, d *Device) bool {
	owner := w.Owner(d.Status().Epoch, markOf(d.Status()))
	return owner != nil && owner.ID >= c.ID
}

func (w *World) selects(c *Campaign, d *Device) bool {
	audience, err := w.Audience(c.Spec)
	return err == nil && audience.Matches(d)
}

func (w *World) recallFor(d *Device, own Target, recall *Campaign) (previous Bundle, found bool) {
	if !w.takesBack(d, own, recall) {
		return Bundle{}, false
	}
	return w.Previous(d, recall)
}
