package console

import (
	"errors"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/sheet"
)

// campaignRow is a campaign with its needs.
type campaignRow struct {
	fleet.Campaign
	Needs []fleet.Need
}

func (v *visit) campaignRows(campaigns ...fleet.Campaign) (rows []campaignRow) {
	counts, _ := v.overview() // The page's frame reports the error.
	for _, c := range campaigns {
		rows = append(rows, campaignRow{c, slices.DeleteFunc(slices.Clone(counts.Needs), func(need fleet.Need) bool { return need.Campaign != c.ID })})
	}
	return rows
}

// Outlook is its tone, which is neither green nor blue while it has a need.
func (c campaignRow) Outlook() tone {
	outlook := outlookOf(c.Campaign)
	if len(c.Needs) > 0 && outlook != bad {
		return waiting
	}
	return outlook
}

type campaignsView struct{ fleet.Page[campaignRow] }

func (campaignsView) Title() string { return "Campaigns" }

// States are what the list can be narrowed to.
func (campaignsView) States() []rollout.State {
	return []rollout.State{rollout.Running, rollout.Paused, rollout.Halted, rollout.Completed, rollout.Cancelled, rollout.Recalled}
}

func loadCampaigns(v *visit) (view, error) {
	campaigns, err := v.fleet.Campaigns.List(v.ctx, v.by, fleet.CampaignQuery{Search: v.filter("search"), State: rollout.State(v.query.Get("state")), Paging: v.paging()})
	return campaignsView{fleet.Page[campaignRow]{Items: v.campaignRows(campaigns.Items...), Next: campaigns.Next}}, err
}

type campaignView struct {
	campaignRow
	// NeedRows are the most urgent of its needs.
	NeedRows []needRow
	// Again is the address of a form with its settings, if the operator may start one.
	Again    string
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
	shown := campaignView{campaignRow: v.campaignRows(campaign)[0]}
	shown.NeedRows = v.needRows(shown.Needs[:min(len(shown.Needs), overviewItems)])
	if shown.Members, err = v.members(v.paging()); err != nil || !v.maySteer() {
		return shown, err
	}
	if campaign.Kind == rollout.KindInstall && campaign.State != rollout.Recalled {
		shown.Again = startAgain(campaign.Spec, time.Now())
	}
	fallbacks, choicesErr := v.releaseChoices(campaign.Bundles...)
	mayRetry, retryErr := v.fleet.Campaigns.MayRetry(v.ctx, v.by, v.campaign())
	shown.Controls = slices.Concat(releaseControls(campaign), waiverControls(campaign, shown.Needs), campaignControls(campaign, fallbacks, mayRetry, v.by.Selector == ""))
	if v.fleet.Hawkbit.IsOn() {
		warnOfHawkbit(shown.Controls)
	}
	return shown, errors.Join(choicesErr, retryErr)
}

func (v *visit) members(paging fleet.Paging) (none fleet.Page[fleet.Member], err error) {
	asked := fields{Values: v.query}
	query := fleet.MemberQuery{
		Wave: asked.number("wave"), Progress: rollout.Progress(asked.text("progress")), Failures: asked.Has("failures"), Cause: asked.text("cause"), Paging: paging,
	}
	if asked.err != nil {
		return none, asked.err
	}
	return v.fleet.Campaigns.Members(v.ctx, v.by, v.campaign(), query)
}

func downloadMembers(v *visit) error { return sheet.Members.Serve(v.w, "members", v.members) }
