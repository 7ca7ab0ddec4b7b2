package console

import (
	"errors"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

type campaignsView struct{ fleet.Page[fleet.Campaign] }

func (campaignsView) Title() string { return "Campaigns" }

// States are what the list can be narrowed to.
func (campaignsView) States() []rollout.State {
	return []rollout.State{rollout.Running, rollout.Paused, rollout.Halted, rollout.Completed, rollout.Cancelled, rollout.Recalled}
}

func loadCampaigns(v *visit) (view, error) {
	campaigns, err := v.fleet.Campaigns.List(v.ctx, v.by, fleet.CampaignQuery{Search: v.search(), State: rollout.State(v.query.Get("state")), Paging: v.paging()})
	return campaignsView{campaigns}, err
}

type campaignView struct {
	fleet.Campaign
	Members  fleet.Page[fleet.Member]
	Controls []control
}

func (c campaignView) Title() string { return c.Name }

// HasExpired reports whether its time to install is over, and IsEarly whether that has yet to begin.
func (c campaignView) HasExpired() bool { return hasExpired(c.Campaign) }

func (c campaignView) IsEarly() bool { return !c.State.Ended() && time.Now().Before(c.Spec.NotBefore) }

func (v *visit) campaign() string { return v.r.PathValue("campaign") }

func loadCampaign(v *visit) (view, error) {
	campaign, err := v.fleet.Campaigns.Get(v.ctx, v.by, v.campaign())
	if err != nil {
		return nil, err
	}
	asked := fields{Values: v.query}
	query := fleet.MemberQuery{Wave: asked.number("wave"), Progress: rollout.Progress(asked.text("progress")), Failures: asked.Has("failures"), Paging: v.paging()}
	if asked.err != nil {
		return nil, asked.err
	}
	shown := campaignView{Campaign: campaign}
	if shown.Members, err = v.fleet.Campaigns.Members(v.ctx, v.by, v.campaign(), query); err != nil || !v.maySteer() {
		return shown, err
	}
	fallbacks, choicesErr := v.releaseChoices(campaign.Bundles...)
	mayRetry, retryErr := v.fleet.Campaigns.MayRetry(v.ctx, v.by, v.campaign())
	shown.Controls = campaignControls(campaign, fallbacks, mayRetry)
	return shown, errors.Join(choicesErr, retryErr)
}
