package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// This file explains a device of which no campaign asks anything.

func (f *FleetState) whyUpToDate(d *Device, c *Campaign) *reason.Reason {
	why := reason.NoCampaign.Because("the device is up to date with campaign %s", c.Spec.Name)
	if last := d.lastSuccess(); last != nil && last.Code == reason.CountedWritten {
		why = why.Code.Because("the device has written the bundle of campaign %s, which counts that; nothing shows that it has booted", c.Spec.Name)
	}
	if missed := cmp.Or(f.whyTakenOut(d, c.ID+1), f.nearMiss(d, c.ID+1)); missed != nil {
		return why.Code.Because("%s, but %s", why.Text, missed.Text).Then("%s", missed.Next)
	}
	return why
}

func (f *FleetState) whyNoCampaign(d *Device) *reason.Reason {
	given := d.newestAssignment(func(a *Assignment) bool { return a.Bundle != "" })
	takenOut := f.whyTakenOut(d, f.floor(d))
	switch {
	case d.RestoreFloor > 0 && (given == nil || given.Cause <= d.RestoreFloor):
		return reason.NoCampaign.Because("the device had a campaign that a restore has lost, so it gets none from before the restore").Then("give it a new campaign")
	case given != nil && f.isCancelled(d, given) && given.Outcome == Failed:
		why := d.whyFailed(f.Campaign(given.Cause))
		return why.Code.Because("%s; %s", why.Text, f.whyCancelled(d, given.Cause)).Then("give it another campaign")
	case takenOut != nil:
		return takenOut
	case given == nil || !f.isCancelled(d, given):
		return f.whyNotSelected(d)
	}
	why := reason.CampaignEnded.Because("%s, and the device stays on %s", f.whyCancelled(d, given.Cause), cmp.Or(d.version(), "what it runs"))
	if missed := f.nearMiss(d, given.Cause+1); missed != nil {
		return why.Code.Because("%s; %s", why.Text, missed.Text).Then("%s", missed.Next)
	}
	return why.Then("to update it, give it a new campaign")
}

// whyCancelled tells a campaign that has ended from one that only this device has left.
func (f *FleetState) whyCancelled(d *Device, id ID) string {
	c := f.Campaign(id)
	if member, _ := d.Member(id); member.Cancelled {
		return fmt.Sprintf("it was taken out of %s%s", c.title(), d.lastDeed(DeedTakenOut, id).by())
	}
	return fmt.Sprintf("%s was %s", c.title(), cmp.Or(c.Cause, string(c.State)))
}

// live lists, newest first, the campaigns from one on that still give out their release.
func (f *FleetState) live(first ID) (campaigns []*Campaign) {
	for id := f.LastCampaign(); id >= max(first, 1); id-- {
		if c := f.Campaign(id); c.Kind == KindInstall && !c.State.Ended() {
			campaigns = append(campaigns, c)
		}
	}
	return campaigns
}

// liveAndOwn are those whose selector the viewer may read, since it can name devices.
func (f *FleetState) liveAndOwn(first ID) []*Campaign {
	return slices.DeleteFunc(f.live(first), func(c *Campaign) bool { return !f.viewer.Owns(c) })
}

func (f *FleetState) whyTakenOut(d *Device, first ID) *reason.Reason {
	for _, c := range f.live(first) {
		if member, _ := d.Member(c.ID); member.Cancelled {
			return reason.CampaignEnded.Because("the device was taken out of %s%s, and the others go on", c.title(), d.lastDeed(DeedTakenOut, c.ID).by()).
				Then("to update it, give it a new campaign")
		}
	}
	return nil
}

// whyNotSelected names the likeliest slip, or else what keeps the device out of the newest campaign.
func (f *FleetState) whyNotSelected(d *Device) *reason.Reason {
	why := reason.NoCampaign.Because("no campaign selects this device").Then("to update it, give it a campaign")
	if missed := f.nearMiss(d, f.floor(d)); missed != nil {
		return why.Code.Because("%s: %s", why.Text, missed.Text).Then("%s", missed.Next)
	}
	live := f.liveAndOwn(f.floor(d))
	if len(live) == 0 {
		return why
	}
	c := live[0]
	_, fits := f.bundleFor(c.Final().Bundles, d.Compatible())
	switch unmet := c.selector.unmet(d); {
	case len(unmet) > 0:
		if !unmet[0].Reported() {
			why = why.Then("if it belongs there, correct its labels, or else give it a campaign of its own")
		}
		return why.Code.Because("%s: the newest, %s, asks for %s, and the device has %s", why.Text, c.Spec.Name, reason.Clip(unmet[:1].String(), 200), d.spell(unmet[0].Key)).Then("%s", why.Next)
	case !fits:
		return why.Code.Because("%s: the newest, %s, has no bundle for its board %s", why.Text, c.Spec.Name, d.Compatible()).Then("upload a bundle for it, and give it a campaign")
	case c.Spec.Closed:
		return why.Code.Because("%s: the newest, %s, is closed to devices that came after its start", why.Text, c.Spec.Name).Then("%s", why.Next)
	}
	return why
}

// nearMiss finds a campaign that would select the device but for the spelling of a label, as with Porto and porto.
func (f *FleetState) nearMiss(d *Device, first ID) *reason.Reason {
	for _, c := range f.liveAndOwn(first) {
		unmet := c.selector.unmet(d)
		var has, meant, operands []string
		for _, term := range unmet {
			if value, found := term.spelledOtherwise(d.Labels()[term.Key]); found {
				has, meant = append(has, d.spell(term.Key)), append(meant, Selector{{Key: term.Key, Values: []string{value}}}.String())
				operands = append(operands, Quote(term.Key+"="+value))
			}
		}
		if _, fits := f.bundleFor(c.Final().Bundles, d.Compatible()); !fits || len(unmet) == 0 || len(has) < len(unmet) {
			continue
		}
		why := reason.NoCampaign.Because("it has %s, and campaign %s asks for %s, which is spelled differently", strings.Join(has, ", "), c.Spec.Name, strings.Join(meant, ", "))
		if c.Spec.Closed {
			return why.Then("correct the label, and give it a new campaign, since that one is closed")
		}
		return why.Then("correct the label: pawl-fleet device label %s %s", Operand(d.ID), strings.Join(operands, " "))
	}
	return nil
}

func (s Selector) unmet(d *Device) Selector {
	return slices.DeleteFunc(slices.Clone(s), func(term Term) bool { return Selector{term}.Matches(d) })
}

// spelledOtherwise returns the term's value that differs from a label's only in case or in the spaces around it.
func (t Term) spelledOtherwise(label string) (value string, found bool) {
	i := slices.IndexFunc(t.Values, func(value string) bool { return strings.EqualFold(strings.TrimSpace(value), strings.TrimSpace(label)) })
	if i < 0 || t.Not || t.Reported() {
		return "", false
	}
	return t.Values[i], true
}

// spell is the device's value for a selector's key, as a selector would write it.
func (d *Device) spell(key string) string {
	reported := map[string]string{protocol.KeyID: string(d.ID), protocol.KeyVersion: d.version(), protocol.KeyCompatible: d.Compatible()}
	if value := cmp.Or(reported[key], d.Labels()[key]); value != "" {
		return Selector{{Key: key, Values: []string{value}}}.String()
	}
	return "no " + key
}
