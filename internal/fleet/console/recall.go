package console

import (
	"fmt"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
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
	return fleet.RecallRequest{Fallback: digest.SHA256(v.field("fallback"))}
}

func recallBundle(v *visit) (outcome, error) {
	recall, err := v.fleet.Bundles.Recall(v.ctx, v.by, v.field("bundle"), fleet.BundleRecallRequest{Reason: v.field("reason"), RecallRequest: v.recallRequest()})
	return outcome{notice: "Recalled. No device is given it any more, and those that run it are taken off.", next: campaignPath(recall.ID)}, err
}

func reinstateBundle(v *visit) (outcome, error) {
	_, err := v.fleet.Bundles.Reinstate(v.ctx, v.by, v.field("subject"))
	return outcome{notice: reinstated}, err
}

const (
	reinstated       = "Reinstated. Campaigns may give it out again."
	reinstateWarning = "This lifts every recall of %s. Devices that still run it keep it, and campaigns may give it out again. The campaigns that a recall ended stay ended."
)

// Reinstatement is the button of a recalled bundle.
func (bundlesView) Reinstatement(bundle fleet.Bundle) control {
	return control{Do: "reinstate", Subject: string(bundle.SHA256), Label: "Reinstate", Warning: fmt.Sprintf(reinstateWarning, bundle.Title())}
}

// recallControls are the buttons that only a recall has.
func recallControls(recall fleet.Campaign, fallbacks []releaseChoice) (controls []control) {
	if !recall.State.Ended() && len(fallbacks) > 0 {
		controls = append(controls, control{Do: "fallback", Label: "Set the fallback", Fallbacks: fallbacks, Primary: recall.Total.Failed > 0,
			Warning: "Devices that have no other way back install the fallback, now or when they turn up."})
	}
	// A recall that was merely cancelled still forbids its bundles.
	if len(recall.Bundles) > 0 && !recall.Reinstated {
		controls = append(controls, control{Do: "reinstate", Label: "Reinstate", Warning: fmt.Sprintf(reinstateWarning, recall.Bundles[0].Title())})
	}
	return controls
}

func recallCampaign(v *visit) (outcome, error) {
	recalled, err := v.fleet.Campaigns.Recall(v.ctx, v.by, v.campaign(), v.recallRequest())
	return outcome{notice: fmt.Sprintf("Recalled %s. This recall takes its devices back.", recalled.Name), next: campaignPath(recalled.RecalledBy)}, err
}

// setFallback recalls again what the page's recall is about.
func setFallback(v *visit) (outcome, error) {
	recall, err := v.fleet.Campaigns.Get(v.ctx, v.by, v.campaign())
	switch {
	case err != nil:
	case recall.State.Ended():
		// Recalling again would start a new recall.
		return outcome{notice: fmt.Sprintf("Nothing was changed: the recall is %s.", recall.State)}, nil
	case v.field("fallback") == "":
		return outcome{notice: "Nothing was changed: no fallback was chosen."}, nil
	case recall.Recalls != 0:
		_, err = v.fleet.Campaigns.Recall(v.ctx, v.by, fmt.Sprint(recall.Recalls), v.recallRequest())
	default:
		_, err = v.fleet.Bundles.Recall(v.ctx, v.by, string(recall.StillRecalled().SHA256), fleet.BundleRecallRequest{Reason: recall.Reason, RecallRequest: v.recallRequest()})
	}
	return outcome{notice: "Set the fallback."}, err
}

func reinstateRecalled(v *visit) (outcome, error) {
	recall, err := v.fleet.Campaigns.Get(v.ctx, v.by, v.campaign())
	for i := 0; i < len(recall.Bundles) && err == nil; i++ {
		_, err = v.fleet.Bundles.Reinstate(v.ctx, v.by, string(recall.Bundles[i].SHA256))
	}
	return outcome{notice: reinstated}, err
}
