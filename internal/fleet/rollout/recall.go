package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Recall is the standing fact that some bundles must not run. It forbids them in
// every state, and takes devices off them while its campaign is active.
type Recall struct {
	// Campaign is the one whose scope it has. It is zero if the bundles are recalled everywhere.
	Campaign ID      `json:"campaign,omitzero"`
	Bundles  Release `json:"bundles"`
	// Reinstated are those of Bundles that may run again.
	Reinstated []digest.SHA256 `json:"reinstated,omitempty"`
	// Fallback is for devices with no other way back.
	Fallback Release `json:"fallback,omitempty"`
	// FallbackBy is who has changed it last.
	FallbackBy string `json:"fallback_by,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// ReuseSlot lets a device boot the slot that still holds its way back.
	ReuseSlot bool `json:"reuse_slot,omitzero"`
	// Counted is set once every device has been looked at.
	Counted bool `json:"counted,omitzero"`
}

// RecallOptions are what an operator can set in a recall, and change by asking again. A zero field changes nothing.
type RecallOptions struct {
	Fallback  Release
	ReuseSlot *bool
}

func (o RecallOptions) reusesSlot(otherwise bool) bool { return *cmp.Or(o.ReuseSlot, &otherwise) }

// IsLifted reports whether it forbids nothing any more.
func (r *Recall) IsLifted() bool { return len(r.Reinstated) == len(r.Bundles) }

func (r *Recall) names(bundle digest.SHA256) bool {
	return r != nil && r.Bundles.Has(bundle) && !slices.Contains(r.Reinstated, bundle)
}

// RecallCampaign returns the campaigns that recalling one changes, the recall last.
// Asking again, or naming the recall itself, changes at most its options.
func (f *FleetState) RecallCampaign(c *Campaign, options RecallOptions, by string, scope Selector, now time.Time) ([]*Campaign, error) {
	fallback := options.Fallback
	if hasOptions := len(fallback) > 0 || options.ReuseSlot != nil; c.Kind == KindRecall && hasOptions && !c.State.Ended() {
		return c.withOptions(options, by), f.checkFallback(&Recall{Bundles: c.Recall.Bundles, Fallback: fallback})
	}
	if c.Kind == KindRecall {
		return nil, reason.WrongState.Because("campaign %s is itself a recall", c.Spec.Name).Then("create a campaign for the bundle that devices should run")
	}
	recall := f.newRecall("recall-"+c.Spec.Name, Recall{Campaign: c.ID, Bundles: c.Final().Bundles, Fallback: fallback, ReuseSlot: options.reusesSlot(false)}, by, now)
	if err := f.checkFallback(recall.Recall); err != nil {
		return nil, err
	}
	// An earlier recall of a narrower scope leaves out the devices that have left that.
	if earlier := f.Campaign(c.RecalledBy); earlier != nil && !earlier.State.Ended() && earlier.within.Covers(scope) {
		if !scope.Owns(earlier) {
			return nil, reason.Forbidden.Because("campaign %s was already recalled by %s, whose recall %s cannot change", c.Spec.Name, earlier.CreatedBy, Called(by))
		}
		return earlier.withOptions(options, by), nil
	}
	recall.Confine(scope)
	recall.Spec.Selector, recall.selector = c.Spec.Selector, c.selector
	recall.Spec.SilenceSeconds, recall.Spec.Attempts = c.Spec.SilenceSeconds, c.Spec.Attempts
	return []*Campaign{c.recalledBy(recall), recall}, nil
}

// RecallBundles is RecallCampaign for bundles, wherever they run. It ends the campaigns that are left with none to give.
func (f *FleetState) RecallBundles(bundles []Bundle, options RecallOptions, why, by string, now time.Time) (changed []*Campaign, err error) {
	if why = strings.TrimSpace(why); why == "" || len(why) > reason.MaxTextBytes/2 {
		return nil, reason.BadRequest.Because("a bundle's recall needs a reason of 1 to %d bytes", reason.MaxTextBytes/2)
	}
	fact := Recall{Fallback: options.Fallback, ReuseSlot: options.reusesSlot(false), Reason: why}
	for _, bundle := range bundles {
		fact.Bundles = append(fact.Bundles, bundle.Artifact)
	}
	if err := f.checkFallback(&fact); err != nil {
		return nil, err
	}
	earlier := f.BundleRecall(bundles[0].SHA256)
	if earlier != nil && !earlier.State.Ended() && !slices.ContainsFunc(bundles, func(b Bundle) bool { return !earlier.Recall.names(b.SHA256) }) {
		return earlier.withOptions(options, by), nil
	}
	name := "recall-" + bundles[0].Title()
	if CheckName("campaign", name) != nil {
		name = "recall-" + bundles[0].SHA256.Short()
	}
	recall := f.newRecall(name, fact, by, now)
	for _, c := range f.Campaigns {
		isLeft := func(a statement.Artifact) bool { return !fact.names(a.SHA256) && f.BundleRecall(a.SHA256) == nil }
		if c.Kind == KindInstall && !c.State.Ended() && !slices.ContainsFunc(c.Final().Bundles, isLeft) {
			changed = append(changed, c.recalledBy(recall))
		}
	}
	return append(changed, recall), nil
}

func (f *FleetState) newRecall(name string, fact Recall, by string, now time.Time) *Campaign {
	id := f.LastCampaign() + 1
	for f.CampaignNamed(name) != nil {
		name += fmt.Sprintf("-%d", id)
	}
	// The devices that such a campaign has counted have no version to show for their way back either.
	countWritten := slices.ContainsFunc(f.Campaigns, func(c *Campaign) bool {
		return c.Spec.CountWritten && !c.isGated() && slices.ContainsFunc(fact.Bundles, func(a statement.Artifact) bool { return c.owns(a.SHA256) })
	})
	return &Campaign{
		ID: id, Kind: KindRecall, State: Running, Recall: &fact, Generation: f.Generation() + 1, Waves: []Wave{{OpenedAt: now}}, CreatedBy: by, CreatedAt: now,
		Spec: Spec{
			Name: name, Selector: Selector{}.String(), Waves: []int{100}, MaxFailurePercent: 100, QuorumPercent: 100,
			SilenceSeconds: int(DefaultSilence.Seconds()), Attempts: DefaultAttempts, CountWritten: countWritten,
		},
	}
}

func (c *Campaign) recalledBy(recall *Campaign) *Campaign {
	c = c.Clone()
	c.State, c.Cause, c.RecalledBy = Recalled, "recalled by "+recall.CreatedBy, recall.ID
	return c
}

// withOptions returns the recall, as a clone if they change it.
func (c *Campaign) withOptions(options RecallOptions, by string) []*Campaign {
	if reuse := options.reusesSlot(c.Recall.ReuseSlot); reuse != c.Recall.ReuseSlot {
		c = c.Clone()
		c.Recall.ReuseSlot = reuse
	}
	if fallback := options.Fallback; len(fallback) > 0 && !slices.Equal(fallback, c.Recall.Fallback) {
		c = c.Clone()
		c.Recall.Fallback, c.Recall.FallbackBy = fallback, by
	}
	return []*Campaign{c}
}

func (f *FleetState) checkFallback(recall *Recall) error {
	for _, bundle := range recall.Fallback {
		if recall.names(bundle.SHA256) {
			return reason.BadRequest.Because("the fallback %s is what is being recalled", f.Bundles[bundle.SHA256].Title()).Then("name another bundle")
		}
		if err := f.checkNotRecalled(bundle.SHA256); err != nil {
			return err
		}
	}
	return nil
}

// Reinstate returns the recalls that change if these bundles may run again. One that is left with none ends.
func (f *FleetState) Reinstate(bundles []Bundle, by string) (changed []*Campaign) {
	for _, c := range f.Campaigns {
		if !slices.ContainsFunc(bundles, func(b Bundle) bool { return c.Recall.names(b.SHA256) }) {
			continue
		}
		c = c.Clone()
		for _, bundle := range bundles {
			if c.Recall.names(bundle.SHA256) {
				c.Recall.Reinstated = append(slices.Clip(c.Recall.Reinstated), bundle.SHA256)
			}
		}
		if c.Recall.IsLifted() {
			c.State, c.Cause = Cancelled, "reinstated by "+by
		}
		changed = append(changed, c)
	}
	return changed
}

// BundleRecall returns the newest recall that forbids a bundle everywhere, or nil.
func (f *FleetState) BundleRecall(bundle digest.SHA256) *Campaign {
	for _, c := range slices.Backward(f.Campaigns) {
		if c.Recall.names(bundle) && c.Recall.Campaign == 0 {
			return c
		}
	}
	return nil
}

// RecallsOf lists, newest first, the recalls that forbid one of these bundles, everywhere or in a campaign's scope.
func (f *FleetState) RecallsOf(bundles Release) (recalls []*Campaign) {
	for _, c := range slices.Backward(f.Campaigns) {
		if slices.ContainsFunc(bundles, func(b statement.Artifact) bool { return c.Recall.names(b.SHA256) }) {
			recalls = append(recalls, c)
		}
	}
	return recalls
}

// Recalls names the newest recall of each bundle that one forbids.
func (f *FleetState) Recalls() map[digest.SHA256]string {
	names := map[digest.SHA256]string{}
	for _, c := range f.Campaigns {
		for _, bundle := range cmp.Or(c.Recall, &Recall{}).Bundles {
			if c.Recall.names(bundle.SHA256) {
				names[bundle.SHA256] = c.Spec.Name
			}
		}
	}
	return names
}

// CheckFirstRecall refuses to recall bundles that a recall is taking devices off already.
func (f *FleetState) CheckFirstRecall(bundles []Bundle) error {
	var recall *Campaign
	for _, bundle := range bundles {
		if recall = f.BundleRecall(bundle.SHA256); recall == nil || recall.State.Ended() {
			return nil
		}
	}
	return reason.Stale.Because("bundle %s was already recalled by %s: %s", bundles[0].Title(), recall.CreatedBy, recall.Recall.Reason)
}

// CheckFallbackSeen refuses to replace another fallback than the operator saw. seen is one of its bundles, or empty for none.
func (f *FleetState) CheckFallbackSeen(c *Campaign, seen *digest.SHA256) error {
	if earlier := f.Campaign(c.RecalledBy); earlier != nil {
		c = earlier
	}
	if seen == nil || c.Recall == nil || len(c.Recall.Fallback) == 0 || c.Recall.Fallback.Has(*seen) {
		return nil
	}
	return reason.Stale.Because("the fallback of %s was already set to %s by %s", c.Spec.Name, f.Bundles[c.Recall.Fallback[0].SHA256].Title(), cmp.Or(c.Recall.FallbackBy, c.CreatedBy))
}

// CheckForbids refuses to reinstate bundles of which the recall that the operator saw forbids none any more.
func (c *Campaign) CheckForbids(bundles []Bundle) error {
	switch {
	case slices.ContainsFunc(bundles, func(b Bundle) bool { return c.Recall.names(b.SHA256) }):
		return nil
	case c.Recall != nil && c.Recall.IsLifted():
		return reason.Stale.Because("the bundle of %s was already %s", c.Spec.Name, c.Cause)
	}
	return reason.Stale.Because("%s no longer forbids that bundle", c.title())
}

func (f *FleetState) checkNotRecalled(bundle digest.SHA256) error {
	if recall := f.BundleRecall(bundle); recall != nil {
		return f.whyForbidden(recall, bundle).Then("choose another bundle, or run: pawl-fleet bundle reinstate %s", bundle.Short())
	}
	return nil
}

func (f *FleetState) whyForbidden(recall *Campaign, bundle digest.SHA256) *reason.Reason {
	text := fmt.Sprintf("bundle %s is recalled by %s", f.titleIn(recall.Recall, bundle), recall.Spec.Name)
	if recall.Recall.Reason != "" {
		text += ": " + recall.Recall.Reason
	}
	return reason.BundleRecalled.Because("%s", text)
}

// forbidding returns a recall that keeps a bundle from the device, or nil. cause is who would give it, or nil.
func (f *FleetState) forbidding(d *Device, cause *Campaign, bundle digest.SHA256) *Campaign {
	for _, c := range f.Campaigns {
		if f.forbids(c, d, cause, bundle) {
			return c
		}
	}
	return nil
}

func (f *FleetState) forbids(recall *Campaign, d *Device, cause *Campaign, bundle digest.SHA256) bool {
	named := recall.Recall.names(bundle) || f.namesVersionOf(recall.Recall, d, bundle)
	return named && !recall.isOverriddenBy(cause, bundle) && f.inScope(recall, d)
}

// isOverriddenBy reports whether an operator, who knew of a campaign's recall, has asked for its bundle again.
func (c *Campaign) isOverriddenBy(later *Campaign, bundle digest.SHA256) bool {
	return c.Recall.Campaign != 0 && later != nil && later.ID > c.ID && !later.State.Ended() && later.owns(bundle) && later.within.Owns(c)
}

func (f *FleetState) inScope(recall *Campaign, d *Device) bool {
	recalled := recall.Recall.Campaign
	_, wasMember := d.Member(recalled)
	covers := wasMember || recall.selector.Matches(d) || slices.ContainsFunc(d.Ran, func(run Run) bool { return run.Cause == recalled })
	return covers && recall.reaches(d)
}

// takesBack reports whether a recall is for what the device runs, whatever the recall's state.
func (f *FleetState) takesBack(recall *Campaign, d *Device) bool {
	fact, cause := recall.Recall, f.Campaign(d.Running.Cause)
	if fact == nil {
		return false
	}
	return slices.ContainsFunc(fact.Bundles, func(bundle statement.Artifact) bool {
		if !f.runs(d, bundle.SHA256) || !f.forbids(recall, d, cause, bundle.SHA256) {
			return false
		}
		installedFor := func(run Run) bool { return run.Cause == fact.Campaign && run.Bundle == bundle.SHA256 && !run.Satisfied }
		sentBack := cause != nil && cause.Kind == KindRecall
		return fact.Campaign == 0 || sentBack || installedFor(d.Running) || slices.ContainsFunc(d.Ran, installedFor)
	})
}

// takingBack returns the recall that moves the device: the newest that is active, or else one that is paused.
func (f *FleetState) takingBack(d *Device) *Campaign {
	return f.takingBackAmong(f.Campaigns[min(d.RestoreFloor, f.LastCampaign()):], d)
}

func (f *FleetState) takingBackAmong(campaigns []*Campaign, d *Device) (found *Campaign) {
	for _, c := range campaigns {
		if c.Kind != KindRecall || c.State.Ended() || !f.takesBack(c, d) {
			continue
		}
		member, _ := d.Member(c.ID)
		if outranks := found == nil || c.State.IsActive(); outranks && !member.Cancelled {
			found = c
		}
	}
	return found
}
