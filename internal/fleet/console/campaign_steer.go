package console

import (
	"fmt"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// campaignControls are the buttons that fit the campaign's state. Each posts what the page shows.
func campaignControls(c fleet.Campaign, fallbacks []releaseChoice, mayRetry, mayReinstate bool) (controls []control) {
	offer := func(fits bool, button control) {
		if button.Seen = shownOf(c.State, c.Stops); fits {
			button.Seen["failures"] = fmt.Sprint(c.Total.Failed)
			if len(c.Fallback) > 0 {
				button.Seen["replaces"] = string(c.Fallback[0].SHA256)
			}
			controls = append(controls, button)
		}
	}
	open, shut, isRecall := !c.State.Ended(), nextShutWave(c), c.Kind == rollout.KindRecall
	offer(open && isRecall && len(fallbacks) > 0, control{Do: "fallback", Label: "Set the fallback", Fallbacks: fallbacks, Primary: c.Total.Failed > 0,
		Warning: "Devices that have no other way back install the fallback, now or when they turn up."})
	offer(open && c.Spec.Approval && !c.Approved, control{Do: "approve", Label: "Approve all", Primary: true,
		Warning: "Every device of the campaign may install as soon as its wave opens. An approval cannot be taken back; cancelling the campaign can."})
	offer(c.State.IsActive(), control{Do: "pause", Label: "Pause"})
	offer(open && !c.State.IsActive(), resumeControl(c))
	offer(c.State == rollout.Running && shut.Number > 1, control{Do: "advance", Subject: fmt.Sprint(shut.Number), Label: fmt.Sprintf("Open wave %d", shut.Number),
		Warning: fmt.Sprintf("This releases the campaign to %s now, without waiting for results or the soak time.", count(shut.Devices, "more device"))})
	offer(open && mayRetry, control{Do: "retry", Label: "Retry failed"})
	if isRecall {
		offer(open, reuseControl(c))
		// A recall that was merely cancelled still forbids its bundles.
		offer(mayReinstate && !c.Reinstated, control{Do: "reinstate", Label: "Reinstate", Warning: fmt.Sprintf(reinstateWarning, c.Bundles[0].Title())})
		offer(open, control{Do: "cancel", Label: "Cancel recall", Danger: true,
			Warning: "No more devices are taken back, and those on their way stop. No device is given the recalled bundle until it is reinstated."})
		return controls
	}
	offer(open, control{Do: "cancel", Label: "Cancel campaign", Danger: true,
		Warning: "No device starts another install of this campaign, and one that is written and not booted is withdrawn. Devices that already run the bundle keep it. This cannot be undone."})
	offer(c.State != rollout.Recalled, control{Do: "recall", Label: "Recall", Danger: true, OffersReuse: true, Fallbacks: fallbacks,
		Warning: "This ends the campaign, and takes each device that installed it back to what it ran before, now or whenever it turns up. Effects that have run are not undone."})
	return controls
}

// warnOfHawkbit qualifies the buttons that stop an install.
func warnOfHawkbit(controls []control) {
	for i, button := range controls {
		if button.Do == "cancel" || button.Do == "recall" {
			controls[i].Warning += " A hawkBit client that has the whole bundle may still install and boot it."
		}
	}
}

// shownOf and seen write and read the fields in which a form names the campaign that its page showed.
func shownOf(state rollout.State, stops int) map[string]string {
	return map[string]string{"state": string(state), "stops": fmt.Sprint(stops)}
}

func (v *visit) seen() fleet.Seen {
	return fleet.Seen{State: rollout.State(v.field("state")), Stops: v.shownNumber("stops")}
}

// shownNumber is nil if the form does not name it.
func (v *visit) shownNumber(name string) *int { return (&fields{Values: v.form}).optional(name) }

func resumeControl(c fleet.Campaign) control {
	resume := control{Do: "resume", Label: "Resume", Primary: true}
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
		"release": releaseCampaign, "pause": pause, "resume": resume, "advance": advance, "approve": approve, "retry": retry, "waive": waive, "cancel": cancel,
		"recall": recallCampaign, "fallback": setFallback, "reuse": setReuse, "reinstate": reinstateRecalled,
	}
}

func said(format string, args ...any) outcome { return outcome{notice: fmt.Sprintf(format, args...)} }

var errNothingShown = reason.BadRequest.Because("the form does not say what its page showed").Then("try again from this page")

func pause(v *visit) (outcome, error) {
	c, err := v.fleet.Campaigns.Pause(v.ctx, v.by, v.campaign(), v.seen())
	return said("You paused %s. Devices hold where they are as soon as they hear of it.", c.Name), err
}

func resume(v *visit) (outcome, error) {
	failures := v.shownNumber("failures")
	if failures == nil {
		return outcome{}, errNothingShown
	}
	c, err := v.fleet.Campaigns.Resume(v.ctx, v.by, v.campaign(), fleet.ResumeRequest{Seen: v.seen(), Failures: failures})
	done := said("You resumed %s", c.Name)
	if *failures > 0 && c.Kind == rollout.KindInstall {
		done.notice += " despite " + count(*failures, "failed device")
	}
	if c.State != rollout.Running {
		done.notice += fmt.Sprintf(", and it was %s at once", c.State)
	}
	done.notice += "."
	return done, err
}

func advance(v *visit) (outcome, error) {
	wave := v.shownNumber("subject")
	if wave == nil || *wave < 1 {
		return outcome{}, errNothingShown
	}
	c, err := v.fleet.Campaigns.Advance(v.ctx, v.by, v.campaign(), fleet.AdvanceRequest{Seen: v.seen(), Wave: *wave})
	return said("You opened wave %d of %s.", *wave, c.Name), err
}

func approve(v *visit) (outcome, error) {
	approved, err := v.fleet.Campaigns.Approve(v.ctx, v.by, v.campaign(), fleet.Subset{Seen: v.seen()})
	if approved.Devices == 0 {
		return said("You approved the campaign. No device waits for that now."), refusedIf(approved.Unchanged, err)
	}
	return said("You approved the campaign for the %s without a result, and for any that join.", count(approved.Devices, "device")), err
}

func retry(v *visit) (outcome, error) {
	retried, err := v.fleet.Campaigns.Retry(v.ctx, v.by, v.campaign(), fleet.Subset{Seen: v.seen(), Failures: v.shownNumber("failures")})
	return reached("You granted one more attempt to", retried), refusedIf(retried.Unchanged, err)
}

// waiverControls has a button once a limit on data holds some of the campaign's devices.
func waiverControls(c fleet.Campaign, needs []fleet.Need) []control {
	isHeld := func(need fleet.Need) bool { return need.Campaign == c.ID && need.ID.IsAboutData() }
	if c.BudgetWaivedBy != "" || !slices.ContainsFunc(needs, isHeld) {
		return nil
	}
	return []control{{Do: "waive", Label: "Waive data budgets", Seen: shownOf(c.State, c.Stops),
		Warning: "Every device of the campaign fetches its bundle, whatever that costs on its data plan. This cannot be taken back."}}
}

func waive(v *visit) (outcome, error) {
	waived, err := v.fleet.Campaigns.WaiveBudget(v.ctx, v.by, v.campaign(), fleet.Subset{Seen: v.seen()})
	return reached("You waived the data budget of", waived), refusedIf(waived.Unchanged, err)
}

func reached(did string, affected fleet.Affected) outcome {
	return said("%s %s.", did, count(affected.Devices, "device"))
}

func cancel(v *visit) (outcome, error) {
	c, err := v.fleet.Campaigns.Cancel(v.ctx, v.by, v.campaign(), fleet.Subset{Seen: v.seen()})
	done := said("You cancelled %s. Devices stop when they next check in.", c.Name)
	if c.Kind == rollout.KindInstall && c.Total.Succeeded > 0 {
		done.notice += fmt.Sprintf(" Its release stays on %s.", count(c.Total.Succeeded, "device"))
	}
	return done, err
}
