package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// maxWriteTime is how long a device that has fallen silent in a write may still be streaming.
const maxWriteTime = 24 * time.Hour

// IsDeleted reports whether the fleet only remembers the bundle.
func (b Bundle) IsDeleted() bool { return !b.DeletedAt.IsZero() }

// IsServed reports whether the fleet must have the bundle's content.
func (b Bundle) IsServed() bool { return b.SHA256 != "" && b.URL == "" && !b.IsDeleted() }

// Deleted returns the record that stays of a bundle.
func (b Bundle) Deleted(by string, now time.Time) Bundle {
	b.DeletedBy, b.DeletedAt, b.Damage = by, now, ""
	return b
}

// WhyDeleted refuses a use of a deleted bundle.
func (b Bundle) WhyDeleted() *reason.Reason {
	return reason.BundleDeleted.Because("bundle %s was deleted by %s", b.Title(), b.DeletedBy)
}

// PreferKept leaves out the deleted bundles, unless all are.
func PreferKept(bundles []Bundle) []Bundle {
	if kept := slices.DeleteFunc(slices.Clone(bundles), Bundle.IsDeleted); len(kept) > 0 {
		return kept
	}
	return bundles
}

// checkKept keeps a campaign from giving out a deleted bundle, as one might after a retry, or once
// the campaign that took its place is cancelled. A device that has it already downloads nothing.
func (f *FleetState) checkKept(c *Campaign, d *Device, member Member, next digest.SHA256) *reason.Reason {
	own, _ := f.bundleFor(c.Final().Bundles, d.Compatible())
	for _, sum := range []digest.SHA256{own.SHA256, next} {
		if bundle := f.Bundles[sum]; bundle.IsDeleted() && !d.hasWritten(sum) && !d.isSettled(member, own.SHA256) {
			return bundle.WhyDeleted().Then("upload it again, or give the device a newer campaign")
		}
	}
	return nil
}

func (d *Device) hasWritten(bundle digest.SHA256) bool {
	active := d.ActiveAttempt()
	return d.Running.Bundle == bundle || active != nil && active.Bundle == bundle
}

// CheckCampaignsSpare refuses to delete a bundle that a campaign or a recall keeps for devices in general.
func (f *FleetState) CheckCampaignsSpare(bundle Bundle) error {
	if f.BundleRecall(bundle.SHA256) != nil {
		return nil // None of them may give it out.
	}
	for _, c := range slices.Backward(f.Campaigns) {
		if !c.OfferedBundles().Has(bundle.SHA256) {
			continue
		}
		switch name := Operand(c.Spec.Name); {
		case c.Kind == KindRecall:
			return reason.WrongState.Because("%s needs bundle %s as its fallback", c.title(), bundle.Title()).
				Then("give it another: pawl-fleet campaign recall %s --fallback BUNDLE", name)
		case c.AwaitsRelease():
			return reason.WrongState.Because("%s, which waits for a second person, needs %s", c.title(), c.roleOf(bundle)).
				Then("have it released and let it complete, or run: pawl-fleet campaign cancel %s", name)
		case c.InProgress():
			return reason.WrongState.Because("%s, which is %s, needs %s", c.title(), c.State, c.roleOf(bundle)).
				Then("let it complete, or run: pawl-fleet campaign cancel %s", name)
		case f.takesLatecomers(c, bundle):
			return reason.WrongState.Because("%s is completed, and needs %s for devices that come late", c.title(), c.roleOf(bundle)).
				Then("complete a newer campaign for the same devices, or run: pawl-fleet campaign cancel %s", name)
		}
	}
	return nil
}

func (c *Campaign) roleOf(bundle Bundle) string {
	if c.owns(bundle.SHA256) {
		return "bundle " + bundle.Title()
	}
	return "bundle " + bundle.Title() + " as a stepping stone"
}

// takesLatecomers reports whether a device of the bundle's board that the fleet has yet to meet could follow the campaign.
func (f *FleetState) takesLatecomers(c *Campaign, bundle Bundle) bool {
	isForBoard := func(other statement.Artifact) bool {
		board := f.Bundles[other.SHA256].Compatible
		return (board == "" || board == bundle.Compatible) && len(f.RecallsOf(Release{other})) == 0
	}
	return !c.Spec.Closed && !slices.ContainsFunc(f.Campaigns[c.ID:], func(newer *Campaign) bool {
		isOpenToAll := newer.State == Completed && !newer.Spec.Closed
		return isOpenToAll && newer.selector.covers(c.selector) && slices.ContainsFunc(newer.Final().Bundles, isForBoard)
	})
}

// covers reports whether the selector plainly picks every device that another does: it asks for nothing that the other does not.
func (s Selector) covers(other Selector) bool {
	return !slices.ContainsFunc(s, func(term Term) bool { return !slices.ContainsFunc(other, term.followsFrom) })
}

func (t Term) followsFrom(other Term) bool {
	if t.Key != other.Key || t.Not != other.Not || t.Order != other.Order {
		return false
	}
	some, all := other.Values, t.Values
	if t.Not {
		some, all = all, some
	}
	all = slices.Sorted(slices.Values(all))
	return !slices.ContainsFunc(some, func(value string) bool {
		_, found := slices.BinarySearch(all, value)
		return !found
	})
}

// MayNeed lists the campaigns and recalls whose members CheckDeviceSpares must see. everyDevice is set while a recall has yet to find its own.
func (f *FleetState) MayNeed(bundle digest.SHA256) (campaigns []ID, everyDevice bool) {
	for _, c := range f.Campaigns {
		if _, installs := c.installOf(bundle); installs {
			campaigns = append(campaigns, c.ID)
		}
		everyDevice = everyDevice || c.Recall != nil && !c.State.Ended() && !c.Recall.Counted
	}
	return campaigns, everyDevice
}

// CheckDeviceSpares refuses to delete a bundle that one device is to install, or is reading.
func (f *FleetState) CheckDeviceSpares(d *Device, bundle Bundle, now time.Time) error {
	if d.Revoked || d.Retired {
		return nil
	}
	active := d.ActiveAttempt()
	if isWriting := active != nil && active.Bundle == bundle.SHA256 && active.State == protocol.Dispatched; isWriting && now.Sub(d.SeenAt) < maxWriteTime {
		return reason.WrongState.Because("device %s is installing bundle %s, and may be streaming it", d.ID, bundle.Title()).Then("wait until it has finished")
	}
	goal := f.Goal(d, now)
	c := f.Campaign(goal.Cause)
	if c == nil || goal.Settled || d.Running.Bundle == bundle.SHA256 {
		return nil
	}
	switch own, _ := f.bundleFor(c.Final().Bundles, d.Compatible()); {
	case goal.Bundle.SHA256 != bundle.SHA256 && own.SHA256 != bundle.SHA256:
		return nil
	case c.Kind == KindRecall:
		return reason.WrongState.Because("%s needs bundle %s as the way back of device %s", c.title(), bundle.Title(), d.ID).
			Then("wait until the recall has completed, or give the device a newer campaign")
	}
	return reason.WrongState.Because("%s still needs %s for device %s", c.title(), c.roleOf(bundle), d.ID).
		Then("wait for the device, or run: pawl-fleet campaign cancel %s", Operand(c.Spec.Name))
}
