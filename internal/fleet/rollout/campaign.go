package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ID numbers a fleet's campaigns from 1, oldest first.
type ID int64

// Campaign is one rollout, or one recall.
type Campaign struct {
	ID    ID    `json:"id"`
	Kind  Kind  `json:"kind"`
	State State `json:"state"`
	// Cause is why it is paused, halted or ended.
	Cause string `json:"cause,omitempty"`
	Spec  Spec   `json:"spec"`
	// Generation is the lowest under which a device gets its own bundle, or a recall's way back.
	Generation statement.Generation `json:"generation"`
	// Installs are the stepping stones and then its own release. They never change. A recall has none.
	Installs []Install `json:"installs,omitempty"`
	Waves    []Wave    `json:"waves"`
	// Approved is set once ApprovedBy has approved it for all its devices.
	Approved   bool   `json:"approved,omitzero"`
	ApprovedBy string `json:"approved_by,omitempty"`
	// BudgetWaivedBy has let it pass the limits on data of all its devices.
	BudgetWaivedBy string `json:"budget_waived_by,omitempty"`
	// Stops counts its pauses and halts, so that a retry passes only the one that its operator saw.
	Stops int `json:"stops,omitzero"`
	// Unwatched is set from a pause, also one in a halt, to the next resume.
	Unwatched bool `json:"unwatched,omitzero"`
	// LastAct is its last resume or retry of all failures, such as "resumed by ada".
	LastAct string `json:"last_act,omitempty"`
	// Full is set while as many devices are in flight as its spec allows.
	Full bool `json:"full,omitzero"`
	// Recall is set in a recall, and RecalledBy in a campaign that one has ended.
	Recall     *Recall   `json:"recall,omitempty"`
	RecalledBy ID        `json:"recalled_by,omitzero"`
	CreatedBy  string    `json:"created_by"`
	CreatedAt  time.Time `json:"created_at"`
	// Within is its author's scope, if they had one. It does nothing to a device outside that.
	Within string `json:"within,omitempty"`
	// Gate is set if a second person was asked for. Clones share it, so it is replaced and never changed.
	Gate *Gate `json:"gate,omitempty"`

	// selector and within are Spec.Selector and Within, parsed once.
	selector, within Selector
}

// Install is one release on a campaign's way.
type Install struct {
	Generation   statement.Generation `json:"generation"`
	Bundles      Release              `json:"bundles"`
	FromVersions []string             `json:"from_versions,omitempty"`
}

func (i Install) admits(version string) bool {
	return len(i.FromVersions) == 0 || slices.Contains(i.FromVersions, version)
}

// Plan makes the next campaign from a spec that Normalise has passed. It has no wave yet.
func (f *FleetState) Plan(spec Spec, by string, now time.Time) (c *Campaign, err error) {
	c = &Campaign{ID: f.LastCampaign() + 1, Kind: KindInstall, State: Running, Spec: spec, CreatedBy: by, CreatedAt: now}
	for i, stone := range append(slices.Clone(spec.Via), Stone{Bundle: spec.Bundle, FromVersions: spec.FromVersions}) {
		// Each install leaves room for its tombstone.
		install := Install{Generation: f.Generation() + 1 + 2*statement.Generation(i), FromVersions: stone.FromVersions}
		if install.Bundles, err = f.ReleaseNamed(stone.Bundle); err != nil {
			return nil, err
		}
		install.Bundles = f.ForAttempts(install.Bundles, spec.Attempts)
		// A device that already runs the release must not be sent back to a stone.
		if version := f.versionOf(install.Bundles); version != "" && !install.admits(version) {
			install.FromVersions = append(slices.Clone(install.FromVersions), version)
		}
		if err := f.checkInstall(c, install); err != nil {
			return nil, err
		}
		c.Installs, c.Generation = append(c.Installs, install), install.Generation
	}
	c.selector, err = ParseSelector(spec.Selector)
	return c, err
}

func (f *FleetState) checkInstall(c *Campaign, install Install) error {
	for _, bundle := range install.Bundles {
		if err := f.checkNotRecalled(bundle.SHA256); err != nil {
			return err
		}
		target := Target{Bundle: bundle, Transition: c.Spec.Transition, FromVersions: install.FromVersions}
		if _, err := statement.Encode(c.intent(f.Trust.Domain, install.Generation, "any", target)); err != nil {
			return reason.BadRequest.Because("devices would reject this campaign: %v", err)
		}
	}
	return nil
}

// Clone returns a copy that can be changed.
func (c *Campaign) Clone() *Campaign {
	clone := *c
	if clone.Waves = slices.Clone(c.Waves); c.Recall != nil {
		clone.Recall = new(*c.Recall)
	}
	return &clone
}

// InProgress reports whether the campaign is running, paused or halted.
func (c *Campaign) InProgress() bool { return c.State != Completed && !c.State.Ended() }

// Final is the install with the campaign's own release, or zero in a recall.
func (c *Campaign) Final() (install Install) {
	if len(c.Installs) > 0 {
		install = c.Installs[len(c.Installs)-1]
	}
	return install
}

// owns reports whether the bundle is the campaign's own, and no stepping stone or way back.
func (c *Campaign) owns(bundle digest.SHA256) bool { return c.Final().Bundles.Has(bundle) }

// installOf returns the install with a bundle. A recall has the same for any.
func (c *Campaign) installOf(bundle digest.SHA256) (install Install, found bool) {
	for _, install := range slices.Backward(c.Installs) {
		if install.Bundles.Has(bundle) {
			return install, true
		}
	}
	return Install{Generation: c.Generation}, c.Kind == KindRecall
}

// Audience is the campaign's selector, narrowed to the boards of its release. A device of an unknown board may be one.
func (f *FleetState) Audience(c *Campaign) Selector {
	boards := []string{""}
	for _, artifact := range c.Final().Bundles {
		boards = append(boards, f.Bundles[artifact.SHA256].Compatible)
	}
	if len(boards) == 1 || slices.Contains(boards[1:], "") {
		return c.selector
	}
	return append(slices.Clip(c.selector), Term{Key: protocol.KeyCompatible, Values: boards})
}
