package service

import (
	"cmp"
	"context"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Recall ends the campaign, forbids its bundles throughout its scope, and takes back the devices that
// installed them for it. It returns the campaign that was named, whose RecalledBy is the recall.
func (s Campaigns) Recall(ctx context.Context, by fleet.Operator, name string, request fleet.RecallRequest) (fleet.Campaign, error) {
	return s.stop(ctx, by, operateInScope, func(c *change) (rollout.ID, error) {
		recalled, err := c.campaignNamed(name)
		options, fallbackErr := c.recallOptions(request)
		if err := cmp.Or(err, fallbackErr, c.state.CheckNotFrozen()); err != nil {
			return 0, err
		}
		if err := cmp.Or(c.checkSeen(recalled.ID, request.Seen, recalled.CheckSeenToEnd), c.state.CheckFallbackSeen(recalled, request.Replaces)); err != nil {
			return 0, err
		}
		changed, err := c.state.RecallCampaign(recalled, options, c.by, c.scope, c.now)
		if err == nil {
			c.putRecall(changed, "campaign.recall", recalled.Spec.Name)
		}
		return recalled.ID, err
	})
}

// Recall forbids a bundle, or all of a version, everywhere, and takes back every device that runs it. It returns the recall.
func (s Bundles) Recall(ctx context.Context, by fleet.Operator, name string, request fleet.BundleRecallRequest) (fleet.Campaign, error) {
	return s.stop(ctx, by, fleet.Operate, func(c *change) (rollout.ID, error) {
		bundles, err := c.bundlesOfVersion(name)
		options, fallbackErr := c.recallOptions(request.RecallRequest)
		if err := cmp.Or(err, fallbackErr, c.state.CheckNotFrozen()); err != nil {
			return 0, err
		}
		if err := c.state.CheckFirstRecall(bundles); err != nil && request.First {
			return 0, err
		}
		changed, err := c.state.RecallBundles(bundles, options, request.Reason, c.by, c.now)
		if err != nil {
			return 0, err
		}
		return c.putRecall(changed, "bundle.recall", apiBundle(bundles[0]).Title()), nil
	})
}

// Reinstate lets a recalled bundle, or all of a version, run again. The campaigns that its recall ended stay ended.
func (s Bundles) Reinstate(ctx context.Context, by fleet.Operator, name string) (fleet.Page[fleet.Bundle], error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (page fleet.Page[fleet.Bundle], err error) {
		bundles, err := c.bundlesOfVersion(name)
		if err := cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return page, err
		}
		page.Items = c.reinstate(by, bundles)
		return page, nil
	})
}

// ReinstateFrom is Reinstate for one bundle of the recall that the operator saw or, with no name, for all of them.
func (s Bundles) ReinstateFrom(ctx context.Context, by fleet.Operator, name, recall string) ([]fleet.Bundle, error) {
	return onCampaign(ctx, s.core, by, fleet.Operate, recall, func(c *change, seen *rollout.Campaign) ([]fleet.Bundle, error) {
		var bundles []rollout.Bundle
		for _, bundle := range cmp.Or(seen.Recall, new(rollout.Recall)).Bundles {
			if name == "" || name == string(bundle.SHA256) {
				bundles = append(bundles, c.state.Bundles[bundle.SHA256])
			}
		}
		if err := seen.CheckForbids(bundles); err != nil {
			return nil, err
		}
		return c.reinstate(by, bundles), nil
	})
}

func (c *change) reinstate(by fleet.Operator, bundles []rollout.Bundle) []fleet.Bundle {
	for _, recall := range c.state.Reinstate(bundles, c.by) {
		c.putCampaign(recall)
		c.audit("bundle.reinstate", apiBundle(bundles[0]).Title(), "%s no longer forbids it", recall.Spec.Name)
	}
	return convertAll(bundles, func(b rollout.Bundle) fleet.Bundle { return c.presentBundle(by, b) })
}

// Recalls names the newest recall of each bundle that one forbids, everywhere or in a campaign's scope.
func (s Bundles) Recalls(ctx context.Context, by fleet.Operator) (map[digest.SHA256]string, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (map[digest.SHA256]string, error) { return v.state.Recalls(), nil })
}

// bundlesOfVersion is one bundle, or every build of a version.
func (v view) bundlesOfVersion(name string) ([]rollout.Bundle, error) {
	bundles, err := v.state.BundlesNamed(name)
	for _, bundle := range bundles {
		if len(bundles) > 1 && bundle.Version != name {
			return nil, reason.BadRequest.Because("%d bundles answer to %q", len(bundles), name).Then("name the bundle by its SHA-256, or all of a release by its version")
		}
	}
	return bundles, err
}

func (v view) recallOptions(request fleet.RecallRequest) (options rollout.RecallOptions, err error) {
	if options.ReuseSlot = request.ReuseSlot; request.Fallback != "" {
		options.Fallback, err = v.state.ReleaseNamed(string(request.Fallback))
	}
	return options, err
}

// putRecall saves what a recall changes, and returns the recall's id, which comes last.
func (c *change) putRecall(changed []*rollout.Campaign, action, subject string) rollout.ID {
	recall := changed[len(changed)-1]
	earlier := c.state.Campaign(recall.ID)
	if earlier == recall {
		return recall.ID
	}
	// A fallback can be any bundle, so it waits for a second person, while the rest of the recall works at once.
	keepsFallback := earlier != nil && slices.Equal(earlier.Recall.Fallback, recall.Recall.Fallback)
	if len(recall.Recall.Fallback) > 0 && !keepsFallback {
		recall.Gate = c.state.GateFor(c.actor())
	}
	switch {
	case keepsFallback:
	case earlier != nil:
		c.audit(action, subject, "%s has the fallback %s now", recall.Spec.Name, recall.Recall.Fallback[0].SHA256.Short())
	case recall.Recall.Reason != "":
		c.audit(action, subject, "by campaign %s, generation %d: %s", recall.Spec.Name, recall.Generation, recall.Recall.Reason)
	default:
		c.audit(action, subject, "by campaign %s, generation %d", recall.Spec.Name, recall.Generation)
	}
	switch reused := earlier != nil && earlier.Recall.ReuseSlot; {
	case recall.Recall.ReuseSlot && !reused:
		c.audit(action, subject, "%s lets devices reuse a slot, with no install hook", recall.Spec.Name)
	case reused && !recall.Recall.ReuseSlot:
		c.audit(action, subject, "%s no longer lets devices reuse a slot", recall.Spec.Name)
	}
	for _, campaign := range changed {
		c.putCampaign(campaign)
	}
	return recall.ID
}
