package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// This file holds what operators ask. The tags of these types are the API's.

// The sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 1000
)

// Paging picks a page. The zero value is the first.
type Paging struct {
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" minimum:"0" maximum:"1000" doc:"Default: 50."`
}

// DeviceQuery picks devices, in order of id. Its filters add up.
type DeviceQuery struct {
	Search    string            `query:"search" doc:"Part of an id, in any case."`
	Selector  string            `query:"selector" doc:"As for a campaign, such as 'site=berlin, version=2.1'."`
	Condition rollout.Condition `query:"condition"`
	Attention bool              `query:"attention" doc:"Only devices whose condition needs attention."`
	Ahead     bool              `query:"ahead" doc:"Only devices that hold a statement which the database does not know."`
	Paging
}

// CampaignQuery picks campaigns, newest first.
type CampaignQuery struct {
	Search string        `query:"search" doc:"Part of a name, in any case."`
	State  rollout.State `query:"state"`
	Paging
}

// MemberQuery picks devices of a campaign, in order of id.
type MemberQuery struct {
	Wave     int              `query:"wave" minimum:"0"`
	Progress rollout.Progress `query:"progress"`
	Failures bool             `query:"failures" doc:"Only devices that count as failed."`
	Paging
}

// QueueQuery picks items of the queue, in order of device.
type QueueQuery struct {
	Question rollout.Question `query:"question"`
	Paging
}

// AuditQuery picks entries of the audit log, newest first.
type AuditQuery struct {
	Search string `query:"search" doc:"Part of an actor, action or subject, in any case."`
	Paging
}

// Subset names some devices of a campaign.
type Subset struct {
	Devices []statement.DeviceID `json:"devices,omitempty" minItems:"1" nullable:"false" maxItems:"1000" doc:"Default: the whole campaign."`
}

// RecallRequest says how to recall a campaign.
type RecallRequest struct {
	Fallback digest.SHA256 `json:"fallback,omitempty" doc:"The bundle for devices whose previous one the fleet does not know. Without it they get a tombstone."`
}

// LabelChange edits the labels that operators gave a device.
type LabelChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// Ruling is an operator's verdict on an effect or an attempt in the queue.
type Ruling struct {
	Question rollout.Question  `json:"question" enum:"effect,attempt"`
	Key      string            `json:"key" doc:"The queue item's key."`
	Dispatch *int              `json:"dispatch,omitempty" doc:"The dispatch of the effect that the operator saw. The verdict is refused if a later one has been made."`
	Verdict  statement.Verdict `json:"verdict" enum:"done,not-done"`
	Reason   string            `json:"reason" doc:"How the operator knows."`
}

// ReconcileRequest lets a device that lost state go on.
type ReconcileRequest struct {
	Releases    []string `json:"releases,omitempty" doc:"For a lost ledger: the plans' releases whose effects may have run."`
	Transitions []string `json:"transitions,omitempty" doc:"For a lost ledger: more transitions in doubt. Those of the device's campaigns always are."`
	NeverRan    bool     `json:"never_ran,omitzero" doc:"For a lost ledger: no effect has ever run on this hardware, as after a board swap."`
}

// Claim names a credential that asks to stand for a known device.
type Claim struct {
	Fingerprint string `json:"fingerprint" doc:"The queue item's key. The device shows it in pawl status."`
}

// BundleInfo is what an operator says about a bundle.
type BundleInfo struct {
	Name       string `json:"name,omitempty" query:"name" doc:"For people, such as the file's name."`
	Version    string `json:"version,omitempty" query:"version" doc:"The manifest's version. A recall finds a factory image's bundle by it."`
	Compatible string `json:"compatible,omitempty" query:"compatible" doc:"The manifest's compatible. Campaigns leave out devices that report another."`
	// SHA256 is checked against an upload, if it is given.
	SHA256       digest.SHA256 `json:"sha256,omitempty" query:"sha256"`
	ManifestHash digest.SHA256 `json:"manifest_hash,omitempty" query:"manifest_hash" doc:"Lets RAUC stream the bundle."`
}

// RemoteBundle is a bundle that a CDN or a bucket serves. The server never fetches it.
type RemoteBundle struct {
	BundleInfo
	URL  string `json:"url"`
	Size int64  `json:"size"`
}

// TokenRequest describes a new token.
type TokenRequest struct {
	Name      string            `json:"name"`
	Role      Role              `json:"role" enum:"read,operate,admin,enrol"`
	ExpiresAt time.Time         `json:"expires_at,omitzero"`
	Labels    map[string]string `json:"labels,omitempty" doc:"For an enrolment token: labels for its devices."`
	MaxUses   int               `json:"max_uses,omitzero" doc:"For an enrolment token: how many devices it admits. Default: any number."`
}

// DraftRequest starts a handover. The signing key always changes.
type DraftRequest struct {
	RootKeysFrom string `json:"root_keys_from,omitempty" doc:"The content of a trust file whose root keys replace the present ones."`
}

// SignedHandovers completes a handover.
type SignedHandovers struct {
	Statements []string `json:"statements" maxItems:"256" doc:"One compact JWS for each epoch of the draft."`
}
