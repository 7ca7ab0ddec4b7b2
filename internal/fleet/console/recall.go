package console

import (
	"fmt"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// bundleRecallView is the form that recalls a bundle everywhere.
type bundleRecallView struct {
	Bundle fleet.Bundle
	// Others are the other bundles of its version.
	Others    []fleet.Bundle
	Fallbacks []releaseChoice
}

func (r bundleRecallView) Title() string { return "Recall " + r.Bundle.Title() }

func loadBundleRecall(v *visit) (view, error) {
	bundle, err := v.fleet.Bundles.Get(v.ctx, v.by, v.query.Get("bundle"))
	if err != nil {
		return nil, err
	}
	all, err := v.newestBundles()
	if err != nil {
		return nil, err
	}
	shown := bundleRecallView{Bundle: bundle, Others: slices.DeleteFunc(all, func(other fleet.Bundle) bool {
		return other.Version == "" || other.Version != bundle.Version || other.SHA256 == bundle.SHA256
	})}
	shown.Fallbacks, err = v.releaseChoices(bundle)
	return shown, err
}

func (v *visit) recallRequest() fleet.RecallRequest {
	request := fleet.RecallRequest{Fallback: digest.SHA256(v.field("fallback")), Seen: v.seen()}
	if v.form.Has("reuse_slot") {
		request.ReuseSlot = new(true)
	}
	return request
}

func recallBundle(v *visit) (outcome, error) {
	request := fleet.BundleRecallRequest{Reason: v.field("reason"), RecallRequest: v.recallRequest()}
	request.First = true
	recall, err := v.fleet.Bundles.Recall(v.ctx, v.by, v.field("bundle"), request)
	return outcome{notice: "You recalled the bundle, and no device is given it any more. This page follows the devices that run it.", next: campaignPath(recall.ID)}, err
}

const reinstateWarning = "This lifts every recall of %s. Devices that still run it keep it, and campaigns may give it out again. The campaigns that a recall ended stay ended."

// Reinstatement is the button of a recalled bundle.
func (bundlesView) Reinstatement(bundle fleet.Bundle) control {
	return control{Do: "reinstate", Subject: string(bundle.SHA256), Seen: map[string]string{"recall": bundle.RecalledBy},
		Label: "Reinstate", Warning: fmt.Sprintf(reinstateWarning, bundle.Title())}
}

func reinstateBundle(v *visit) (outcome, error) {
	return v.reinstate(v.field("subject"), v.field("recall"))
}

func reinstateRecalled(v *visit) (outcome, error) { return v.reinstate("", v.campaign()) }

func (v *visit) reinstate(bundle, recall string) (outcome, error) {
	bundles, err := v.fleet.Bundles.ReinstateFrom(v.ctx, v.by, bundle, recall)
	if err != nil {
		return outcome{}, err
	}
	return said("You reinstated %s. Campaigns may give it out again.", bundles[0].Title()), nil
}

func recallCampaign(v *visit) (outcome, error) {
	recalled, err := v.fleet.Campaigns.Recall(v.ctx, v.by, v.campaign(), v.recallRequest())
	return outcome{notice: fmt.Sprintf("You recalled %s. This page follows the devices that installed it.", recalled.Name), next: campaignPath(recalled.RecalledBy)}, err
}

func setFallback(v *visit) (outcome, error) {
	request := v.recallRequest()
	if request.Replaces = new(digest.SHA256(v.field("replaces"))); request.Fallback == "" {
		return outcome{}, reason.BadRequest.Because("no fallback was chosen, so nothing was done")
	}
	recall, err := v.fleet.Campaigns.Recall(v.ctx, v.by, v.campaign(), request)
	if err != nil {
		return outcome{}, err
	}
	done := said("You set the fallback of %s to %s.", recall.Name, recall.Fallback[0].Title())
	if recall.AwaitsRelease {
		done.notice += " No device is given it until a second person releases it."
	}
	return done, nil
}

// reuseControl changes whether a recall lets devices reuse a slot.
func reuseControl(c fleet.Campaign) control {
	if c.ReuseSlot {
		return control{Do: "reuse", Subject: "off", Label: "Stop reusing slots",
			Warning: "Devices that have not begun download and install their way back. Those for which the fleet has no bundle stay where they are."}
	}
	return control{Do: "reuse", Subject: "on", Label: "Reuse slots",
		Warning: "Devices that have not begun boot the slot that still holds their way back, with no download and no write. No install hook runs there."}
}

func setReuse(v *visit) (outcome, error) {
	request := fleet.RecallRequest{Seen: v.seen(), ReuseSlot: new(v.field("subject") == "on")}
	recall, err := v.fleet.Campaigns.Recall(v.ctx, v.by, v.campaign(), request)
	if recall.ReuseSlot {
		return said("You let the devices of %s reuse a slot.", recall.Name), err
	}
	return said("The devices of %s install their way back now.", recall.Name), err
}
