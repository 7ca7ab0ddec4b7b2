package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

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
	_, known := f.Bundles[fallback]
	if unknown := fallback != "" && !known; unknown || fallback == c.Spec.Bundle {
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

// CheckRepeatedRecall refuses to recall a campaign again with another fallback.
func (f *FleetState) CheckRepeatedRecall(c *Campaign, fallback digest.SHA256) error {
	if fallback == "" || fallback == f.Campaign(c.RecalledBy).Fallback {
		return nil
	}
	return reason.WrongState.Because("campaign %s is already recalled, without this fallback", c.Spec.Name).
		Then("create a campaign for the devices that still run its bundle")
}

// RecallScope lists the campaigns, and the steps in each, where devices may have the recalled campaign's bundle.
func (f *FleetState) RecallScope(recalled *Campaign) []MemberGroup {
	groups := []MemberGroup{{recalled.ID, append(Failures(), Verifying, Succeeded)}}
	// An earlier recall may have given the bundle to devices that were never in the campaign.
	for _, earlier := range f.Campaigns {
		if _, gave := earlier.Artifacts[recalled.Spec.Bundle]; gave && earlier.Kind == KindRecall {
			groups = append(groups, MemberGroup{earlier.ID, Progresses()})
		}
	}
	return groups
}

// WithRecallGaps returns a clone of a recalled campaign whose cause names the devices that the recall fails.
func (f *FleetState) WithRecallGaps(recalled *Campaign, stranded int) *Campaign {
	recalled = recalled.Clone()
	if stranded > 0 {
		recalled.Cause += fmt.Sprintf("; the recall left %s on the bundle, for want of a previous one", english.Plural(stranded, "device", ""))
	}
	for _, newer := range f.Campaigns[recalled.ID:] {
		if !newer.State.Ended() && newer.OpenWave() < len(newer.Waves) {
			recalled.Cause += fmt.Sprintf("; recalled devices that wait for a wave of %s will not get it, and need a new campaign", newer.Spec.Name)
		}
	}
	return recalled
}

// Runs returns the attempt by which the device came to run the campaign's bundle, or nil.
func (d *Device) Runs(c *Campaign) *protocol.Attempt {
	status := d.Status()
	for _, attempt := range slices.Backward(status.Attempts) {
		unconfirmed := attempt.State == protocol.Written || attempt.State == protocol.Unhealthy
		booted := unconfirmed && attempt.Slot == status.Observed.Booted
		if attempt.State != protocol.Confirmed && !booted {
			continue
		}
		drifted := !booted && status.Observed.Drift
		if attempt.Bundle != c.Spec.Bundle || attempt.Generation != c.Final().Generation || drifted {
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
		fits := bundle.Compatible == "" || bundle.Compatible == compatible
		return bundle.Version != version || f.recalled(sum, recalled) || !fits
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
	switch c := f.Campaign(d.Campaign); {
	case c == nil, !c.State.Ended() && !own.Cancelled:
		return own.Bundle == recalled.Spec.Bundle
	case d.Runs(recalled) != nil:
		return true
	default:
		return c == recalled && f.forgotInstall(d, own, c)
	}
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
