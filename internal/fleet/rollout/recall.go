package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Recall ends a campaign and plans the one that takes it back. Devices that do
// not run its bundle need only its tombstone; the others join the recall.
func (f *FleetState) Recall(c *Campaign, fallback digest.SHA256, by string, now time.Time) (*Campaign, error) {
	if c.Kind == KindRecall {
		return nil, reason.WrongState.Because("campaign %s is itself a recall", c.Spec.Name).Then("create a campaign for the bundle that devices should run")
	}
	if _, known := f.Bundles[fallback]; fallback != "" && !known || fallback == c.Spec.Bundle {
		return nil, reason.BadRequest.Because("the fallback %q must be a bundle of the fleet, other than the one recalled", fallback)
	}
	recall := &Campaign{
		ID: f.LastCampaign() + 1, Kind: KindRecall, State: Running, Recalls: c.ID, Fallback: fallback, CreatedBy: by, CreatedAt: now,
		Installs: []Install{{Generation: f.Generation() + 1}}, Waves: []Wave{{OpenedAt: now}},
		Artifacts: map[digest.SHA256]statement.Artifact{},
		Spec: Spec{
			Name: "recall-" + c.Spec.Name, Selector: c.Spec.Selector, Waves: []int{100}, MaxFailurePercent: 100,
			QuorumPercent: c.Spec.QuorumPercent, SilenceSeconds: c.Spec.SilenceSeconds, Attempts: c.Spec.Attempts,
		},
	}
	for f.CampaignNamed(recall.Spec.Name) != nil {
		recall.Spec.Name += fmt.Sprintf("-%d", recall.ID)
	}
	c.State, c.Cause, c.RecalledBy = Recalled, "recalled by "+by, recall.ID
	return recall, nil
}

// CampaignNamed returns the campaign with this name, or nil.
func (f *FleetState) CampaignNamed(name string) *Campaign {
	if i := slices.IndexFunc(f.Campaigns, func(c *Campaign) bool { return c.Spec.Name == name }); i >= 0 {
		return f.Campaigns[i]
	}
	return nil
}

// Runs returns the attempt by which the device came to run the campaign's bundle, or nil.
func (d *Device) Runs(c *Campaign) *protocol.Attempt {
	status := d.Status()
	for _, attempt := range slices.Backward(status.Attempts) {
		booted := attempt.Slot == status.Observed.Booted && (attempt.State == protocol.Written || attempt.State == protocol.Unhealthy)
		if attempt.State != protocol.Confirmed && !booted {
			continue
		}
		if attempt.Bundle != c.Spec.Bundle || attempt.Generation != c.Final().Generation || !booted && status.Observed.Drift {
			return nil
		}
		return &attempt
	}
	return nil
}

// PreviousBundle returns the bundle that takes a device back from a recalled campaign:
// the last that it succeeded with before, or else the one with the version in its
// other slot or with the version that it ran before, or else the recall's fallback.
func (f *FleetState) PreviousBundle(d *Device, recall *Campaign) (previous Bundle, found bool) {
	recalled := f.Campaign(recall.Recalls)
	status := d.Status()
	var byAttempt, bySlot digest.SHA256
	for _, attempt := range status.Attempts {
		if _, known := f.Bundles[attempt.Bundle]; known && attempt.State.Succeeded() && !f.recalled(attempt.Bundle, recalled) {
			byAttempt = attempt.Bundle
		}
	}
	for _, other := range status.Observed.Slots {
		if other.Bootname != "" && other.Name != status.Observed.Booted {
			bySlot = cmp.Or(f.soleBundleOf(other.Version, d, recalled), bySlot)
		}
	}
	// RAUC knows no version for a slot that the factory wrote.
	previous, found = f.Bundles[cmp.Or(byAttempt, bySlot, f.soleBundleOf(d.PreviousVersion, d, recalled), recall.Fallback)]
	return previous, found
}

// soleBundleOf returns the bundle of a version that fits the device, if there is exactly one.
func (f *FleetState) soleBundleOf(version string, d *Device, recalled *Campaign) digest.SHA256 {
	if version == "" {
		return ""
	}
	compatible := d.Status().Observed.Compatible
	matches := slices.DeleteFunc(slices.Collect(maps.Keys(f.Bundles)), func(sum digest.SHA256) bool {
		bundle := f.Bundles[sum]
		return bundle.Version != version || f.recalled(sum, recalled) || bundle.Compatible != "" && bundle.Compatible != compatible
	})
	if len(matches) != 1 {
		return ""
	}
	return matches[0]
}

// takesBack reports whether a recall is for the device: it runs the recalled bundle and no campaign
// asks anything else of it, or an earlier recall gave it that bundle. own is the member of its campaign.
func (f *FleetState) takesBack(d *Device, own Member, recall *Campaign) bool {
	recalled := f.Campaign(recall.Recalls)
	if c := f.Campaign(d.Campaign); c != nil && (c.State.Ended() || own.Cancelled) {
		return d.Runs(recalled) != nil || c == recalled && f.forgotInstall(d, own, c)
	}
	return own.Bundle == recalled.Spec.Bundle
}

// forgotInstall reports whether the device succeeded in the campaign and still has its version, but has lost its attempts.
func (f *FleetState) forgotInstall(d *Device, member Member, c *Campaign) bool {
	version := f.Bundles[c.Spec.Bundle].Version
	return member.Progress == Succeeded && d.LastAttempt() == nil && version != "" && version == d.Status().Observed.Version
}

// awaitsRecall reports whether the device runs the bundle of a recall that has not reached it.
func (f *FleetState) awaitsRecall(d *Device) bool {
	return slices.ContainsFunc(f.Campaigns[min(d.Floor, f.LastCampaign()):], func(c *Campaign) bool {
		return c.Kind == KindRecall && d.Runs(f.Campaign(c.Recalls)) != nil
	})
}

// Stranded reports whether a recall leaves the device on the recalled bundle.
func (f *FleetState) Stranded(d *Device, own Member, recall *Campaign) bool {
	if !f.takesBack(d, own, recall) {
		return false
	}
	_, found := f.PreviousBundle(d, recall)
	return !found
}

// recalled reports whether the bundle is that of c or of any recalled campaign.
func (f *FleetState) recalled(bundle digest.SHA256, c *Campaign) bool {
	return bundle == c.Spec.Bundle ||
		slices.ContainsFunc(f.Campaigns, func(other *Campaign) bool { return other.State == Recalled && other.Spec.Bundle == bundle })
}
