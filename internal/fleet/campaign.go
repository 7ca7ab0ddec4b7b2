package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Spec is what an operator asks of a campaign. Zero values take the defaults.
type Spec struct {
	Name     string        `json:"name" doc:"Unique. Creating a campaign again with the same name and settings returns the first."`
	Bundle   digest.SHA256 `json:"bundle" doc:"The SHA-256 of a bundle that the fleet knows, or a version, which names its bundle for each board."`
	Selector string        `json:"selector" doc:"Which devices, such as 'site=berlin|paris, ring!=canary, version<2.1', or 'all'."`
	Closed   bool          `json:"closed,omitzero" doc:"Keeps out devices that come to match the selector later."`
	Among    string        `json:"among,omitempty" doc:"Only devices that also match this query of a device list, such as 'condition=failed'. The campaign is then closed."`

	Waves             []int `json:"waves,omitempty" doc:"The percentage of devices reached after each wave, rising to 100. Default: 5, 25, 100."`
	MaxFailurePercent int   `json:"max_failure_percent,omitzero" doc:"The campaign halts when more than this share of a wave fails. Default: 0."`
	QuorumPercent     int   `json:"quorum_percent,omitzero" doc:"The share of a wave that must have a result before the next opens. Default: 100."`
	SoakSeconds       int   `json:"soak_seconds,omitzero" doc:"How long a finished wave is watched before the next opens."`
	SilenceSeconds    int   `json:"silence_seconds,omitzero" doc:"How long a device may be silent during an install or after its reboot before it counts as failed. Default: 1800."`
	Canaries          int   `json:"canaries,omitzero" doc:"Puts a first wave of so many devices, all heard in the last day, ahead of waves."`
	ManualAdvance     bool  `json:"manual_advance,omitzero" doc:"No wave opens after the first until an operator advances."`
	MaxInFlight       int   `json:"max_in_flight,omitzero" doc:"The most devices that have the intent and no result at one time. Default: any number."`
	AllowDowngrade    bool  `json:"allow_downgrade,omitzero" doc:"Also takes down devices that come to run a higher version later."`
	CountWritten      bool  `json:"count_written,omitzero" doc:"Counts a hawkBit device that reports no version as a success once it has written the bundle, with no proof that it boots."`

	Attempts     int       `json:"attempts,omitzero" doc:"How many attempts a device makes by itself. Default: 3."`
	Approval     bool      `json:"approval,omitzero" doc:"Devices wait for an approval, given here or on the device."`
	NotBefore    time.Time `json:"not_before,omitzero"`
	NotAfter     time.Time `json:"not_after,omitzero"`
	Transition   string    `json:"transition,omitempty" doc:"Names the change for effects that run once per transition."`
	FromVersions []string  `json:"from_versions,omitempty" doc:"The versions from which the bundle may be installed."`
	Via          []Stone   `json:"via,omitempty" doc:"Stepping stones, oldest first, for devices that run none of from_versions."`

	Preview string `json:"preview,omitempty" doc:"The id of the preview that the operator saw. The start is refused if the bundles differ or more devices would be downgraded, and a closed campaign takes no other devices."`
}

// Stone is a release that devices of some versions must take first.
type Stone struct {
	Bundle       digest.SHA256 `json:"bundle"`
	FromVersions []string      `json:"from_versions"`
}

// CampaignQuery picks campaigns, newest first.
type CampaignQuery struct {
	Search string        `query:"search" doc:"Part of a name, in any case."`
	State  rollout.State `query:"state"`
	Paging
}

// Campaign is a campaign with its progress.
type Campaign struct {
	ID rollout.ID `json:"id"`
	// Generation is that of its bundle. A device that has used it up gets a higher one.
	Generation statement.Generation `json:"generation"`
	Name       string               `json:"name"`
	Kind       rollout.Kind         `json:"kind"`
	State      rollout.State        `json:"state"`
	// Why explains the state. Its code's Exit is the exit code for a pipeline.
	Why  reason.Reason `json:"why"`
	Spec Spec          `json:"spec"`
	// Bundle is the first of Bundles. It is nil for a recall, whose bundle differs by device.
	Bundle *Bundle `json:"bundle,omitempty"`
	// Bundles are its release, one for each board, or what a recall forbids.
	Bundles []Bundle `json:"bundles,omitempty"`
	// Reason is why a bundle was recalled, and Fallback a recall's release for devices with no other way back.
	Reason   string   `json:"reason,omitempty"`
	Fallback []Bundle `json:"fallback,omitempty"`
	// ReuseSlot means that a recall lets devices boot the slot that still holds their way back.
	ReuseSlot bool `json:"reuse_slot,omitzero"`
	// Reinstated means that a recall forbids nothing any more.
	Reinstated bool `json:"reinstated,omitzero"`
	// Unheld counts the devices at work on it whose agents cannot be held by a pause or a halt.
	Unheld int `json:"unheld,omitzero"`
	// Stops counts its pauses and halts, for Seen.
	Stops int `json:"stops,omitzero"`
	// Recalls is the campaign that this one takes back; RecalledBy is the reverse.
	Recalls    rollout.ID `json:"recalls,omitzero"`
	RecalledBy rollout.ID `json:"recalled_by,omitzero"`
	// Approved is whether an operator approved it for all its devices.
	Approved   bool   `json:"approved"`
	ApprovedBy string `json:"approved_by,omitempty"`
	// BudgetWaivedBy has let it pass the limits on data of all its devices.
	BudgetWaivedBy string `json:"budget_waived_by,omitempty"`
	// Within is the selector of its author's token, outside which it does nothing.
	Within string `json:"within,omitempty"`
	// AwaitsRelease means that the campaign, or the recall's fallback, gives nothing until a second person releases it.
	// PendingRelease is then set too, where one campaign is read or created.
	AwaitsRelease  bool            `json:"awaits_release,omitzero"`
	PendingRelease *PendingRelease `json:"pending_release,omitempty"`
	ReleasedBy     string          `json:"released_by,omitempty"`
	ReleasedAt     time.Time       `json:"released_at,omitzero"`
	// Causes are the commonest of its failures.
	Causes    []Cause   `json:"causes,omitempty"`
	Waves     []Wave    `json:"waves"`
	Total     Tally     `json:"total"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
}

// Cause is why some devices of a campaign failed. What differs from device to device is left out of its reason.
type Cause struct {
	// ID is for MemberQuery.Cause.
	ID      string      `json:"id"`
	Code    reason.Code `json:"code"`
	Reason  string      `json:"reason"`
	Devices int         `json:"devices"`
}

// Wave is one wave's progress. Waves are numbered from 1.
type Wave struct {
	Number int `json:"number"`
	// OpenedAt is zero while the wave is shut.
	OpenedAt time.Time `json:"opened_at,omitzero"`
	Tally
}

// Tally counts devices. Pending, Underway, Succeeded, Failed and Dropped add up to Devices.
type Tally struct {
	Devices   int                      `json:"devices"`
	Pending   int                      `json:"pending"`
	Underway  int                      `json:"underway"`
	Succeeded int                      `json:"succeeded"`
	Failed    int                      `json:"failed"`
	Dropped   int                      `json:"dropped"`
	Progress  map[rollout.Progress]int `json:"progress"`
}

// MemberQuery picks devices of a campaign, in order of id.
type MemberQuery struct {
	Wave     int              `query:"wave" minimum:"0"`
	Progress rollout.Progress `query:"progress"`
	Failures bool             `query:"failures" doc:"Only devices that count as failed."`
	Cause    string           `query:"cause" doc:"Only devices that failed for the cause with this id."`
	Paging
}

// Member is a device within a campaign.
type Member struct {
	Device   Device           `json:"device"`
	Wave     int              `json:"wave"`
	Progress rollout.Progress `json:"progress"`
	// Bundle is what a recall gives this device.
	Bundle digest.SHA256 `json:"bundle,omitempty"`
	// Why is set if the campaign refuses the device, or a recall has no way back for it.
	Why *reason.Reason `json:"why,omitempty"`
	// CountsWritten marks a success in a campaign with Spec.CountWritten.
	CountsWritten bool `json:"counts_written,omitzero"`
}

// Preview is whom a campaign would reach.
type Preview struct {
	// ID is for Spec.Preview.
	ID string `json:"id"`
	// Spec has the defaults filled in.
	Spec Spec `json:"spec"`
	// Bundles are the release, one for each board.
	Bundles []Bundle `json:"bundles"`
	Devices int      `json:"devices"`
	// Downgraded, Dropped and Taken count the members of which those are set.
	Downgraded int `json:"downgraded"`
	Dropped    int `json:"dropped"`
	Taken      int `json:"taken"`
	// Waves are the number of devices in each.
	Waves    []int          `json:"waves"`
	Versions []VersionCount `json:"versions"`
	// Sample is the start of the first wave.
	Sample []statement.DeviceID `json:"sample"`
	// Warnings name what the operator may not expect, such as campaigns that this one supersedes.
	Warnings []string `json:"warnings"`
	// Members are all its devices, in order of id.
	Members []PreviewMember `json:"members"`
}

// PreviewMember is one device of a preview.
type PreviewMember struct {
	ID         statement.DeviceID `json:"id"`
	Wave       int                `json:"wave"`
	Version    string             `json:"version,omitempty"`
	Compatible string             `json:"compatible,omitempty"`
	Downgraded bool               `json:"downgraded,omitzero"`
	// Dropped is why the campaign would leave it as it is.
	Dropped string `json:"dropped,omitempty"`
	// TakenFrom names a campaign in which it has no result yet.
	TakenFrom string `json:"taken_from,omitempty"`
}
