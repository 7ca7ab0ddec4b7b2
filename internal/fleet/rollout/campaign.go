package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ID numbers a fleet's campaigns from 1.
type ID int64

// Campaign is one rollout.
type Campaign struct {
	ID    ID    `json:"id"`
	Kind  Kind  `json:"kind"`
	State State `json:"state"`
	// Cause is why it is paused, halted or ended.
	Cause string `json:"cause,omitempty"`
	Spec  Spec   `json:"spec"`
	// Installs are the stepping stones and then the bundle. They never change.
	Installs []Install `json:"stages"`
	// Artifacts fixes what the intents say of each bundle.
	Artifacts map[digest.SHA256]statement.Artifact `json:"artifacts"`
	// BundleTransitions are the transitions of its stones, or of the bundles that a recall goes back to.
	BundleTransitions map[digest.SHA256]string `json:"borrowed,omitempty"`
	Waves             []Wave                   `json:"waves"`
	Approved          bool                     `json:"approved,omitzero"`
	Recalls           ID                       `json:"recalls,omitzero"`
	RecalledBy        ID                       `json:"recalled_by,omitzero"`
	// Fallback is a recall's bundle for devices whose previous one is not known.
	Fallback  digest.SHA256 `json:"fallback,omitempty"`
	CreatedBy string        `json:"created_by"`
	CreatedAt time.Time     `json:"created_at"`
}

// Install is one generation of a campaign that installs something.
type Install struct {
	Generation statement.Generation `json:"generation"`
	// Bundle is empty in a recall, where each member names its own.
	Bundle       digest.SHA256 `json:"bundle,omitempty"`
	FromVersions []string      `json:"from_versions,omitempty"`
}

// Plan makes the next campaign from a spec that Normalise has passed.
func (f *FleetState) Plan(spec Spec, waves int, by string, now time.Time) (*Campaign, error) {
	c := &Campaign{
		ID: f.LastCampaign() + 1, Kind: KindInstall, State: Running, Spec: spec, CreatedBy: by, CreatedAt: now,
		Artifacts: map[digest.SHA256]statement.Artifact{}, Waves: make([]Wave, max(waves, 1)),
	}
	c.Waves[0].OpenedAt = now
	for i, stone := range append(slices.Clone(spec.Via), Stone{Bundle: spec.Bundle, FromVersions: spec.FromVersions}) {
		bundle, known := f.Bundles[stone.Bundle]
		if !known {
			return nil, reason.NotFound.Because("the fleet has no bundle with SHA-256 %q", stone.Bundle).Then("upload or register the bundle first")
		}
		install := Install{Generation: f.Generation() + 1 + statement.Generation(i), Bundle: stone.Bundle, FromVersions: stone.FromVersions}
		// A device that already runs the release must not be sent back to a stone.
		if len(install.FromVersions) > 0 && bundle.Version != "" && !slices.Contains(install.FromVersions, bundle.Version) {
			install.FromVersions = append(slices.Clone(install.FromVersions), bundle.Version)
		}
		c.Installs = append(c.Installs, install)
		f.pin(c, bundle)
		if _, err := statement.Encode(c.Intent(f.Trust.Domain, install.Generation, Member{Device: "any"})); err != nil {
			return nil, reason.BadRequest.Because("devices would reject this campaign: %v", err)
		}
	}
	return c, nil
}

// Clone returns a copy that can be changed.
func (c *Campaign) Clone() *Campaign {
	clone := *c
	clone.Waves, clone.Artifacts, clone.BundleTransitions = slices.Clone(c.Waves), maps.Clone(c.Artifacts), maps.Clone(c.BundleTransitions)
	return &clone
}

// InProgress reports whether the campaign is running, paused or halted.
func (c *Campaign) InProgress() bool { return c.State != Completed && !c.State.Ended() }

// Final is the install with the campaign's own bundle.
func (c *Campaign) Final() Install { return c.Installs[len(c.Installs)-1] }

// Tombstone is the generation that takes the campaign back.
func (c *Campaign) Tombstone() statement.Generation { return c.Final().Generation + 1 }

// admits reports whether a device of this version can take the bundle or a stepping stone.
func (c *Campaign) admits(version string) bool {
	return slices.ContainsFunc(c.Installs, func(install Install) bool {
		return len(install.FromVersions) == 0 || slices.Contains(install.FromVersions, version)
	})
}

// installIndex returns the index of the install with this generation, or -1.
func (c *Campaign) installIndex(generation statement.Generation) int {
	return slices.IndexFunc(c.Installs, func(install Install) bool { return install.Generation == generation })
}

// pin fixes what the campaign's intents say of a bundle. One that is not the campaign's own
// borrows the transition that it was last rolled out with: its hook may refuse to run without
// one, and a new one would repeat effects that nobody has asked for again.
func (f *FleetState) pin(c *Campaign, bundle Bundle) {
	c.Artifacts[bundle.SHA256] = bundle.Artifact
	for _, earlier := range f.Campaigns {
		if earlier.Spec.Bundle == bundle.SHA256 && earlier.Spec.Transition != "" && bundle.SHA256 != c.Spec.Bundle {
			if c.BundleTransitions == nil {
				c.BundleTransitions = map[digest.SHA256]string{}
			}
			c.BundleTransitions[bundle.SHA256] = earlier.Spec.Transition
		}
	}
}

// PinFor returns a clone of a recall that pins the bundle which it gives this member, or nil if none is needed.
func (f *FleetState) PinFor(member Member) *Campaign {
	recall := f.Campaign(member.Campaign)
	if member.Bundle == "" || recall.Artifacts[member.Bundle].SHA256 != "" {
		return nil
	}
	recall = recall.Clone()
	f.pin(recall, f.Bundles[member.Bundle])
	return recall
}

// Transitions lists all that the campaign's intents may name.
func (c *Campaign) Transitions() []string {
	return slices.DeleteFunc(append(slices.Collect(maps.Values(c.BundleTransitions)), c.Spec.Transition), func(name string) bool { return name == "" })
}

// Intent is what one of the campaign's generations says to a device. Its
// encoding must never change: a device would see a conflict, and the server a restore.
func (c *Campaign) Intent(domain statement.Domain, generation statement.Generation, member Member) statement.Intent {
	intent := statement.Intent{
		Domain: domain, Generation: generation, Action: statement.None,
		Scope: statement.Scope{Devices: []statement.DeviceID{member.Device}},
	}
	i := c.installIndex(generation)
	if i < 0 {
		return intent
	}
	install := c.Installs[i]
	if install.Bundle == "" {
		install.Bundle = member.Bundle
	}
	intent.Action, intent.Artifact = statement.Install, c.Artifacts[install.Bundle]
	intent.Policy = statement.Policy{
		Attempts: c.Spec.Attempts, NotBefore: c.Spec.NotBefore, NotAfter: c.Spec.NotAfter, Approval: c.Spec.Approval,
	}
	if len(install.FromVersions) > 0 {
		intent.Policy.FromVersions = install.FromVersions
	}
	if intent.Transition = c.BundleTransitions[install.Bundle]; install.Bundle == c.Spec.Bundle {
		intent.Transition = c.Spec.Transition
	}
	return intent
}

// Payload encodes a statement as statement.Encode does, without checking it
// again: all its parts were checked when they entered the database.
func Payload(said statement.Statement) []byte {
	payload, _ := json.Marshal(said) // Those checks include that this succeeds.
	return payload
}

// unknownField names an optional field of the intent that is not among those understood.
func unknownField(intent statement.Intent, understood []string) string {
	for _, field := range []struct {
		name string
		used bool
	}{
		{"artifact.manifest_hash", intent.Artifact.ManifestHash != ""},
		{"transition", intent.Transition != ""},
		{"policy.attempts", intent.Policy.Attempts != 0},
		{"policy.not_before", !intent.Policy.NotBefore.IsZero()},
		{"policy.not_after", !intent.Policy.NotAfter.IsZero()},
		{"policy.approval", intent.Policy.Approval},
		{"policy.from_versions", intent.Policy.FromVersions != nil},
	} {
		if field.used && !slices.Contains(understood, field.name) {
			return field.name
		}
	}
	return ""
}
