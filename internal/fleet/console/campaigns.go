package console

import (
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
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
	fallbacks, err := v.bundleChoices(campaign.Spec.Bundle)
	shown.Controls = campaignControls(campaign, fallbacks)
	return shown, err
}

// campaignControls are the buttons that fit the campaign's state.
func campaignControls(c fleet.Campaign, fallbacks []bundleChoice) (controls []control) {
	offer := func(fits bool, button control) {
		if fits {
			controls = append(controls, button)
		}
	}
	open, shut := !c.State.Ended(), nextShutWave(c)
	offer(open && c.Spec.Approval && !c.Approved, control{Do: "approve", Label: "Approve all", Primary: true,
		Warning: "Every device of the campaign may install as soon as its wave opens. An approval cannot be taken back; cancelling the campaign can."})
	offer(c.State.IsActive(), control{Do: "pause", Label: "Pause"})
	offer(c.State == rollout.Paused, control{Do: "resume", Label: "Resume", Primary: true})
	offer(c.State == rollout.Halted, control{Do: "resume", Label: "Resume",
		Warning: fmt.Sprintf("The campaign goes on despite %s. Further failures halt it again.", count(c.Total.Failed, "failed device"))})
	offer(c.State == rollout.Running && shut.Number > 0, control{Do: "advance", Subject: fmt.Sprint(shut.Number), Label: fmt.Sprintf("Open wave %d", shut.Number),
		Warning: fmt.Sprintf("This releases the campaign to %s now, without waiting for results or the soak time.", count(shut.Devices, "more device"))})
	offer(open && c.Total.Progress[rollout.Failed] > 0, control{Do: "retry", Label: "Retry failed"})
	offer(open, control{Do: "cancel", Label: "Cancel campaign", Danger: true,
		Warning: "Devices get a tombstone and start no install of this campaign. A slot that is written and not booted is withdrawn. Devices that already run the bundle keep it. This cannot be undone."})
	offer(c.Kind == rollout.KindInstall && c.State != rollout.Recalled, control{Do: "recall", Label: "Recall", Danger: true, Fallbacks: fallbacks,
		Warning: "This ends the campaign, and sends each device that runs its bundle back to the one that it ran before, all in one wave. Effects that have run are not undone."})
	return controls
}

// nextShutWave is zero if every wave is open.
func nextShutWave(c fleet.Campaign) fleet.Wave {
	for _, wave := range c.Waves {
		if wave.OpenedAt.IsZero() {
			return wave
		}
	}
	return fleet.Wave{}
}

func campaignActions() map[string]action {
	return map[string]action{
		"pause": func(v *visit) (outcome, error) {
			_, err := v.fleet.Campaigns.Pause(v.ctx, v.by, v.campaign())
			return outcome{notice: "Paused. Devices that already have the intent go on."}, err
		},
		"resume": func(v *visit) (outcome, error) {
			_, err := v.fleet.Campaigns.Resume(v.ctx, v.by, v.campaign(), fleet.ResumeRequest{})
			return outcome{notice: "Resumed."}, err
		},
		"advance": advance,
		"approve": func(v *visit) (outcome, error) {
			affected, err := v.fleet.Campaigns.Approve(v.ctx, v.by, v.campaign(), fleet.Subset{})
			return reached("Approved", affected), err
		},
		"retry": func(v *visit) (outcome, error) {
			affected, err := v.fleet.Campaigns.Retry(v.ctx, v.by, v.campaign(), fleet.Subset{})
			return reached("Granted one more attempt to", affected), err
		},
		"cancel": func(v *visit) (outcome, error) {
			_, err := v.fleet.Campaigns.Cancel(v.ctx, v.by, v.campaign(), fleet.Subset{})
			return outcome{notice: "Cancelled. Devices get the tombstone when they check in."}, err
		},
		"recall": func(v *visit) (outcome, error) {
			recalled, err := v.fleet.Campaigns.Recall(v.ctx, v.by, v.campaign(), fleet.RecallRequest{Fallback: digest.SHA256(v.field("fallback"))})
			return outcome{notice: fmt.Sprintf("Recalled %s. This campaign takes its devices back.", recalled.Name), next: campaignPath(recalled.RecalledBy)}, err
		},
	}
}

// advance opens the wave that the button named. If that has opened meanwhile,
// the click must not open the one after it.
func advance(v *visit) (outcome, error) {
	campaign, err := v.fleet.Campaigns.Get(v.ctx, v.by, v.campaign())
	if wave := v.field("subject"); err != nil || wave != fmt.Sprint(nextShutWave(campaign).Number) {
		return outcome{notice: fmt.Sprintf("Wave %s was already open.", wave)}, err
	}
	_, err = v.fleet.Campaigns.Advance(v.ctx, v.by, v.campaign(), fleet.AdvanceRequest{})
	return outcome{notice: fmt.Sprintf("Opened wave %s.", v.field("subject"))}, err
}
