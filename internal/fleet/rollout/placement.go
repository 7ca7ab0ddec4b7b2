package rollout

import "pawl/internal/wire/protocol"

// Placement is where a device stands among the campaigns.
type Placement struct {
	// Campaign is the highest one released to the device. No campaign up to Floor
	// is released to it any more. Waves move both in bulk, so they are stored apart.
	Campaign ID `json:"-"`
	Floor    ID `json:"-"`
	// Rematch asks that the device be compared with the campaigns' selectors again.
	Rematch bool `json:"-"`
	// Matched is set once the device's own word on what it is has been compared with its campaign.
	Matched bool `json:"vetted,omitzero"`
	// AssignedLabels are the operators'.
	AssignedLabels map[string]string `json:"assigned,omitempty"`
}

// CampaignsToRematch lists the campaigns whose members Rematch needs.
func (f *FleetState) CampaignsToRematch(d *Device) []ID {
	if !d.needsRematch() {
		return nil
	}
	floor := d.Floor
	if !d.Matched {
		floor = 0
	}
	var ids []ID
	for _, c := range f.Campaigns[min(floor, f.LastCampaign()):] {
		if !c.State.Ended() {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// needsRematch reports whether the device is due to be compared with the selectors, and
// has said enough of itself for that: "ring!=canary" matches any silent device.
func (d *Device) needsRematch() bool {
	return d.Rematch && !d.Revoked && hasObserved(d.Status())
}

// hasObserved reports whether a device has said what RAUC shows. A rescue system outside the slots has booted none.
func hasObserved(status protocol.Status) bool {
	return status.Observed.Booted != "" || len(status.Observed.Slots) > 0
}

// Rematch brings a device into the campaigns that have come to select it, and out
// of those that have ceased to before its wave opened. A latecomer joins the last
// wave. members holds the device's own among CampaignsToRematch, and is changed in place.
func (f *FleetState) Rematch(d *Device, members map[ID]Member) {
	if !d.needsRematch() {
		return
	}
	// A device that was put in a wave unseen may turn out to be another product. It has been told nothing yet.
	if c := f.Campaign(d.Campaign); !d.Matched && c != nil && !f.reached(c, d) && !f.selects(c, d) {
		d.Campaign, d.Floor = 0, d.RestoreFloor
	}
	d.Rematch, d.Matched = false, true
	// Newest first: the first one that is released raises the floor over the rest.
	for id := f.LastCampaign(); id > d.Floor; id-- {
		c := f.Campaign(id)
		member, isMember := members[id]
		if !isMember {
			member = Member{Campaign: id, Device: d.ID, Wave: len(c.Waves)}
		}
		switch {
		case c.State.Ended() || member.Cancelled:
		case c.Kind == KindRecall:
			if previous, found := f.recallFor(d, members[d.Campaign], c); found {
				member.Bundle = previous.SHA256
				members[id] = d.Release(member)
			}
		case !f.selects(c, d):
			if isMember {
				member.Progress = Dropped
				members[id] = member
			}
		case !isMember && c.Spec.Closed:
		case member.Wave <= c.OpenWave():
			members[id] = d.Release(member)
		default:
			member.Progress = Pending
			members[id] = member
		}
	}
}

// Release makes the member's campaign the device's own. The store does the same for a whole wave.
func (p *Placement) Release(member Member) Member {
	p.Campaign, p.Floor = member.Campaign, member.Campaign
	member.Released, member.Progress = true, Released
	return member
}

// reached reports whether the device's mark is the campaign's or a later one's. A mark of a lost epoch is neither.
func (f *FleetState) reached(c *Campaign, d *Device) bool {
	owner := f.Owner(d.Status().Epoch, markOf(d.Status()))
	return owner != nil && owner.ID >= c.ID
}

func (f *FleetState) selects(c *Campaign, d *Device) bool {
	audience, err := f.Audience(c.Spec)
	return err == nil && audience.Matches(d)
}

func (f *FleetState) recallFor(d *Device, own Member, recall *Campaign) (previous Bundle, found bool) {
	if !f.takesBack(d, own, recall) {
		return Bundle{}, false
	}
	return f.PreviousBundle(d, recall)
}
