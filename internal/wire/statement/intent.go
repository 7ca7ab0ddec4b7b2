package statement

import (
	"time"

	"pawl/internal/wire/digest"
)

// Action is what an intent asks for.
type Action string

// The actions. None makes the intent a tombstone.
const (
	Install Action = "install"
	None    Action = "none"
)

// Intent says which bundle a device should install, or that it should install none.
type Intent struct {
	Domain
	Generation Generation `json:"generation"`
	Scope      Scope      `json:"scope"`
	Action     Action     `json:"action"`
	Artifact   Artifact   `json:"artifact,omitzero"`
	// Transition names the change for effects that run once per transition.
	Transition string `json:"transition,omitempty"`
	Policy     Policy `json:"policy,omitzero"`
}

// Artifact identifies a bundle by content. Its location is never signed.
type Artifact struct {
	SHA256 digest.SHA256 `json:"sha256"`
	Size   int64         `json:"size"`
	// ManifestHash lets RAUC stream the bundle and verify it by itself.
	ManifestHash digest.SHA256 `json:"manifest_hash,omitempty"`
}

// Policy gates the dispatch of an intent, never its acceptance.
type Policy struct {
	Attempts     int       `json:"attempts,omitzero"`
	NotBefore    time.Time `json:"not_before,omitzero"`
	NotAfter     time.Time `json:"not_after,omitzero"`
	Approval     bool      `json:"approval,omitzero"`
	FromVersions []string  `json:"from_versions,omitzero"`
	// ReuseSlot lets a slot that holds the release boot again, in place of an install.
	// SlotVersion tells the release where no digest can.
	ReuseSlot   bool   `json:"reuse_slot,omitzero"`
	SlotVersion string `json:"slot_version,omitempty"`
}

// Budget is the number of attempts that need no grant.
func (p Policy) Budget() int { return max(p.Attempts, 1) }

// IntentFields lists the optional fields that this build understands. A device
// rejects any other, so a server asks before it uses a new one.
func IntentFields() []string {
	return []string{
		"artifact.manifest_hash", "transition",
		"policy.attempts", "policy.not_before", "policy.not_after", "policy.approval", "policy.from_versions", FieldReuseSlot,
	}
}

// Kind implements Statement.
func (Intent) Kind() Kind { return KindIntent }

func (i Intent) validate(present fields) error {
	err := firstError(i.check(""), checkGeneration(i.Generation, 1, present), i.Scope.validate(present), i.Policy.validate(present))
	if err == nil && present["/transition"] {
		err = checkLabel("transition", i.Transition)
	}
	switch i.Action {
	case Install:
		return firstError(err, i.validateInstall(present))
	case None:
		return firstError(err, require(!present["/artifact"], `artifact is not allowed with action "none"`))
	}
	return firstError(err, badField(`action is %q: it must be "install" or "none"`, i.Action))
}

func (a Artifact) validate(present fields) error {
	return firstError(
		require(present["/artifact"], `artifact is missing: action "install" needs one`),
		require(a.SHA256.Valid(), "artifact.sha256 must be 64 lower-case hex digits"),
		require(0 < a.Size && a.Size <= int64(MaxGeneration), "artifact.size must be a number of bytes from 1 to %d", MaxGeneration),
		require(!present["/artifact/manifest_hash"] || a.ManifestHash.Valid(), "artifact.manifest_hash must be 64 lower-case hex digits"),
	)
}

func (p Policy) validate(present fields) error {
	// The bound keeps the count the same on a 32-bit device.
	const maxAttempts = 1<<31 - 1
	attemptsInRange := 1 <= p.Attempts && p.Attempts <= maxAttempts
	return firstError(
		require(!present["/policy/attempts"] || attemptsInRange, "policy.attempts must be from 1 to %d", maxAttempts),
		require(!present["/policy/not_after"] || p.NotAfter.After(p.NotBefore), "policy.not_after must be later than policy.not_before"),
		require(!present["/policy/from_versions"] || len(p.FromVersions) > 0, "policy.from_versions is empty: name a version or leave it out"),
		checkLabels("policy.from_versions", p.FromVersions),
	)
}
