package console

import (
	"fmt"
	"strconv"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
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
	fallbacks, err := v.releaseChoices(campaign.Bundles...)
	shown.Controls = campaignControls(campaign, fallbacks)
	return shown, err
}

// campaignControls are the buttons that fit the campaign's state.
func campaignControls(c fleet.Campaign, fallbacks []releaseChoice) (controls []control) {
	offer := func(fits bool, button control) {
		if fits {
			controls = append(controls, button)
		}
	}
	open, shut := !c.State.Ended(), nextShutWave(c)
	offer(open && c.Spec.Approval && !c.Approved, control{Do: "approve", Label: "Approve all", Primary: true,
		Warning: "Every device of the campaign may install as soon as its wave opens. An approval cannot be taken back; cancelling the campaign can."})
	offer(c.State.IsActive(), control{Do: "pause", Label: "Pause"})
	offer(open && !c.State.IsActive(), resumeControl(c))
	offer(c.State == rollout.Running && shut.Number > 0, control{Do: "advance", Subject: fmt.Sprint(shut.Number), Label: fmt.Sprintf("Open wave %d", shut.Number),
		Warning: fmt.Sprintf("This releases the campaign to %s now, without waiting for results or the soak time.", count(shut.Devices, "more device"))})
	offer(open && c.Total.Progress[rollout.Failed] > 0, control{Do: "retry", Label: "Retry failed"})
	if c.Kind == rollout.KindRecall {
		offer(open, control{Do: "cancel", Label: "Cancel recall", Danger: true,
			Warning: "No more devices are taken back, and those on their way stop. No device is given the recalled bundle until it is reinstated."})
		return append(recallControls(c, fallbacks), controls...)
	}
	offer(open, control{Do: "cancel", Label: "Cancel campaign", Danger: true,
		Warning: "Devices get a tombstone and start no install of this campaign. A slot that is written and not booted is withdrawn. Devices that already run the bundle keep it. This cannot be undone."})
	offer(c.State != rollout.Recalled, control{Do: "recall", Label: "Recall", Danger: true, Fallbacks: fallbacks,
		Warning: "This ends the campaign, and takes each device that installed it back to what it ran before, now or whenever it turns up. Effects that have run are not undone."})
	return controls
}

// resumeControl names the failures that the page shows, so that a resume forgives no others.
func resumeControl(c fleet.Campaign) control {
	resume := control{Do: "resume", Subject: fmt.Sprint(c.Total.Failed), Label: "Resume", Primary: true}
	if c.Total.Failed > 0 && c.Kind == rollout.KindInstall {
		resume.Primary = false
		resume.Warning = fmt.Sprintf("The campaign goes on despite %s. Further failures can halt it.", count(c.Total.Failed, "failed device"))
	}
	return resume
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
			return outcome{notice: "Paused. Devices hold where they are as soon as they hear of it."}, err
		},
		"resume":  resume,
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
		"recall":    recallCampaign,
		"fallback":  setFallback,
		"reinstate": reinstateRecalled,
	}
}

func resume(v *visit) (outcome, error) {
	failures, err := v.shownNumber(0)
	if err == nil {
		_, err = v.fleet.Campaigns.Resume(v.ctx, v.by, v.campaign(), fleet.ResumeRequest{Failures: &failures})
	}
	return outcome{notice: "Resumed."}, forStalePage(err)
}

func advance(v *visit) (outcome, error) {
	wave, err := v.shownNumber(1)
	if err == nil {
		_, err = v.fleet.Campaigns.Advance(v.ctx, v.by, v.campaign(), fleet.AdvanceRequest{Wave: wave})
	}
	return outcome{notice: fmt.Sprintf("Opened wave %d.", wave)}, forStalePage(err)
}

// shownNumber is the number that a button was made for.
func (v *visit) shownNumber(least int) (int, error) {
	number, err := strconv.Atoi(v.field("subject"))
	if err != nil || number < least {
		return 0, reason.BadRequest.Because("the form does not say what its page showed").Then("try again from this page")
	}
	return number, nil
}

// forStalePage words a stale action for the page that comes back with it, where a flag is no remedy.
func forStalePage(err error) error {
	if !reason.Is(err, reason.Stale) {
		return err
	}
	return reason.Stale.Because("nothing was done: %s", reason.Of(err).Text).Then("this page shows how things stand now; look at it before you act again")
}
