// Package schema1 takes a fleet from schema 1 to schema 2. It does no I/O.
//
// Schema 1 stored no intent: each was a function of its campaign, the epoch and the device. That
// function lives on here, to write down once what the old server may have sent or exported.
package schema1

import (
	"cmp"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Campaign is a campaign as schema 1 stored it. The fields of rollout.Campaign that it had mean the same.
type Campaign struct {
	rollout.Campaign
	Stages     []stage                              `json:"stages"`
	Artifacts  map[digest.SHA256]statement.Artifact `json:"artifacts"`
	Borrowed   map[digest.SHA256]string             `json:"borrowed"`
	Recalls    rollout.ID                           `json:"recalls"`
	FallbackTo digest.SHA256                        `json:"fallback"`
}

// stage is one generation of a campaign. Its bundle is empty in a recall, where each member names its own.
type stage struct {
	Generation   statement.Generation `json:"generation"`
	Bundle       digest.SHA256        `json:"bundle"`
	FromVersions []string             `json:"from_versions"`
}

func (c *Campaign) final() stage { return c.Stages[len(c.Stages)-1] }

func (c *Campaign) tombstone() statement.Generation { return c.final().Generation + 1 }

// intent is what a stage said to a member. Other bytes would be a conflict on the device.
func (c *Campaign) intent(domain statement.Domain, s stage, m Member) statement.Intent {
	intent, bundle := rollout.Tombstone(domain, s.Generation, m.Device), cmp.Or(s.Bundle, m.Bundle)
	intent.Action, intent.Artifact = statement.Install, c.Artifacts[bundle]
	intent.Policy = statement.Policy{Attempts: c.Spec.Attempts, NotBefore: c.Spec.NotBefore, NotAfter: c.Spec.NotAfter, Approval: c.Spec.Approval}
	if len(s.FromVersions) > 0 {
		intent.Policy.FromVersions = s.FromVersions
	}
	if intent.Transition = c.Borrowed[bundle]; string(bundle) == c.Spec.Bundle {
		intent.Transition = c.Spec.Transition
	}
	return intent
}

// Fleet is the new state, with the old campaigns.
type Fleet struct {
	*rollout.FleetState
	old []Campaign
	// approvers are those who approved a campaign for one device.
	approvers map[statement.DeviceID]map[rollout.ID]string
}

// Upgrade converts all that is not about one device.
func Upgrade(authority rollout.AuthorityState, campaigns []Campaign, bundles []rollout.Bundle) (*Fleet, error) {
	f := &Fleet{old: campaigns, approvers: map[statement.DeviceID]map[rollout.ID]string{}, FleetState: &rollout.FleetState{AuthorityState: authority, Bundles: map[digest.SHA256]rollout.Bundle{}}}
	for _, bundle := range bundles {
		f.Bundles[bundle.SHA256] = bundle
	}
	for _, old := range campaigns {
		f.Campaigns = append(f.Campaigns, f.upgradeCampaign(old))
	}
	f.Reserved = f.Generation()
	return f, f.ParseSelectors(new(rollout.FleetState))
}

// upgradeCampaign has no record of when a paused campaign's failures came, so none counts as seen.
func (f *Fleet) upgradeCampaign(old Campaign) *rollout.Campaign {
	c := old.Clone()
	if c.Generation = old.final().Generation; !c.State.IsActive() {
		c.Stops = 1
	}
	if c.Kind == rollout.KindRecall {
		c.Recall = &rollout.Recall{Campaign: old.Recalls, Bundles: f.Campaign(old.Recalls).Final().Bundles, Counted: true}
		if fallback, known := f.Bundles[old.FallbackTo]; known {
			c.Recall.Fallback = rollout.Release{fallback.Artifact}
		}
		return c
	}
	for _, s := range old.Stages {
		c.Installs = append(c.Installs, rollout.Install{Generation: s.Generation, Bundles: rollout.Release{old.Artifacts[s.Bundle]}, FromVersions: s.FromVersions})
	}
	return c
}

// Counted finishes a campaign once its devices are converted. A recall that has left a device behind is not completed.
func Counted(c *rollout.Campaign, tallies rollout.Tallies, now time.Time) *rollout.Campaign {
	if c = c.Clone(); c.Kind == rollout.KindRecall {
		c.Step(tallies, now)
	}
	return c
}

// epochsOf lists, oldest first, those in which the database has spoken of a campaign.
func (f *Fleet) epochsOf(campaign rollout.ID) (domains []statement.Domain) {
	for _, past := range f.Past {
		if past.Own && campaign <= past.UpTo {
			domains = append(domains, past.Trust.Domain)
		}
	}
	return append(domains, f.Trust.Domain)
}
