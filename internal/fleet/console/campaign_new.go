package console

import (
	"fmt"
	"net/url"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
)

// The form of a new campaign puts its fields in the page's address, and creating
// it posts to that address. So what is created is what was previewed.

type draftCampaignView struct {
	Bundles []bundleChoice
	// Stones are the form's rows of stepping stones, with an empty one to fill.
	Stones  []fleet.Stone
	Preview *fleet.Preview
}

func (draftCampaignView) Title() string { return "New campaign" }

func loadDraftCampaign(v *visit) (view, error) {
	bundles, err := v.bundleChoices("")
	if err != nil {
		return nil, err
	}
	spec, err := readSpec(v.query)
	shown := draftCampaignView{Bundles: bundles, Stones: append(spec.Via, fleet.Stone{})}
	if !v.query.Has("preview") {
		return shown, nil
	}
	var preview fleet.Preview
	if err == nil {
		preview, err = v.fleet.Campaigns.Preview(v.ctx, v.by, spec)
	}
	if err == nil {
		shown.Preview = &preview
	} else {
		v.refuse(err) // The form stays on the page, to be corrected.
	}
	return shown, nil
}

func createCampaign(v *visit) (outcome, error) {
	spec, err := readSpec(v.query)
	if err != nil {
		return outcome{}, err
	}
	_, absent := v.fleet.Campaigns.Get(v.ctx, v.by, spec.Name)
	campaign, err := v.fleet.Campaigns.Create(v.ctx, v.by, spec)
	notice := fmt.Sprintf("Started %s for %s.", campaign.Name, count(campaign.Total.Devices, "device"))
	if absent == nil {
		notice = fmt.Sprintf("Nothing was started: %s exists already, and is %s.", campaign.Name, campaign.State)
	}
	return outcome{notice: notice, next: campaignPath(campaign.ID)}, err
}

func readSpec(values url.Values) (fleet.Spec, error) {
	typed := fields{Values: values}
	spec := fleet.Spec{
		Name: typed.text("name"), Bundle: digest.SHA256(typed.text("bundle")), Selector: typed.text("selector"), Closed: typed.Has("closed"),
		Waves: typed.percentages("waves"), MaxFailurePercent: typed.number("max_failures"), QuorumPercent: typed.number("quorum"),
		SoakSeconds: typed.seconds("soak"), SilenceSeconds: typed.seconds("silence"),
		Attempts: typed.number("attempts"), Approval: typed.Has("approval"),
		NotBefore: typed.instant("not_before"), NotAfter: typed.instant("not_after"),
		Transition: typed.text("transition"), FromVersions: split(typed.text("from_versions"), ","),
	}
	bundles, versions := values["via"], values["via_from"]
	for i := range min(len(bundles), len(versions)) {
		if stone := (fleet.Stone{Bundle: digest.SHA256(bundles[i]), FromVersions: split(versions[i], ",")}); stone.Bundle != "" || stone.FromVersions != nil {
			spec.Via = append(spec.Via, stone)
		}
	}
	return spec, typed.err
}
