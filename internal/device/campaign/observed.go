package campaign

import (
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Observed is what the agent has seen of the slots, whoever installed them.
type Observed struct {
	Compatible string        `json:"compatible,omitempty"`
	Slots      slot.Snapshot `json:"slots,omitzero"`
	// Version is that of the booted slot.
	Version string `json:"version,omitempty"`
	Boot    Boot   `json:"boot,omitzero"`
	// ConfirmedSlots lists the slots that passed a health check with the content that
	// they have now, the latest last. A bootloader's "good" does not say that much.
	ConfirmedSlots []ConfirmedSlot `json:"proven,omitempty"`
	// ForeignSlots lists those that a foreign install was seen to write since the record lost its past.
	ForeignSlots []slot.Name `json:"foreign,omitempty"`
	// SeenUnder is the epoch and the mark at the last look at the slots, where the state may go back in time.
	// UnseenSlots has it for each slot that was written between that look and a reboot.
	SeenUnder   string               `json:"seen_under,omitempty"`
	UnseenSlots map[slot.Name]string `json:"unseen,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// ConfirmedSlot is one installation of one slot that was confirmed.
type ConfirmedSlot struct {
	Slot     slot.Name     `json:"slot"`
	Status   slot.Status   `json:"status,omitempty"`
	Image    digest.SHA256 `json:"image,omitempty"`
	Installs uint32        `json:"installs,omitzero"`
	// ImageVersion is what the config's image_version said. It tells of a write that went past RAUC.
	ImageVersion string `json:"image_version,omitempty"`
	// Since is the first confirmation, from which a soak runs.
	Since clock.Instant `json:"since"`
	// Attempt is empty for a slot that Pawl did not install.
	Attempt statement.AttemptID `json:"attempt,omitempty"`
	// ConfirmedStageDone is whether the confirmed stage of effects has run.
	ConfirmedStageDone bool `json:"finished,omitzero"`
	// StageOwed says why it has not, if nothing shows that its release is wanted.
	StageOwed *reason.Reason `json:"stage_owed,omitzero"`
	// StageRequested is an operator's word that the release is wanted.
	StageRequested bool `json:"stage_requested,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// Boot is the confirmation of the running slot. It is made anew in every boot,
// since a bootloader counts tries until it is told that the slot is good.
type Boot struct {
	Slot   slot.Name       `json:"slot"`
	Since  clock.Instant   `json:"since"`
	Health protocol.Health `json:"health"`
	// BootStagePassed keeps the boot stage of effects from running again in this boot.
	BootStagePassed bool `json:"prepared,omitzero"`
	// BootStageOwed is set if that stage was passed over for want of a ledger, or because it had to wait.
	BootStageOwed bool `json:"boot_stage_owed,omitzero"`
	// StageWaits is set while a precondition of that stage says "later", and StageWaitEnded when it last stopped.
	StageWaits     bool          `json:"stage_waits,omitzero"`
	StageWaitEnded clock.Instant `json:"stage_wait_ended,omitzero"`
	// Withdrawn is whether the slot was not meant to boot. It is then neither checked nor confirmed.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// FallBackTo is the slot to make primary, until RAUC has done so.
	FallBackTo slot.Name `json:"fall_back_to,omitempty"`
	// FallBackBadSince is set while the slot to fall back to reads as bad.
	FallBackBadSince clock.Instant `json:"fall_back_bad_since,omitzero"`
	// Leaving is set once only the reboot is left of a fall-back.
	Leaving bool `json:"leaving,omitzero"`
	// FallBackDeferral is the product's of that reboot.
	FallBackDeferral Deferral `json:"fall_back_deferral,omitzero"`
	// MadeBootable is whether the slot was marked good ahead of an update, whatever its health.
	MadeBootable bool `json:"made_bootable,omitzero"`
	// Unaccounted is a slot that waited to boot when a record that stands in for a lost one first looked.
	Unaccounted slot.Name `json:"unaccounted,omitempty"`
	// FirstLink is for an image that a hawkBit client has installed.
	FirstLink FirstLink `json:"first_link,omitzero"`
	// ImageVersion is what the config's image_version said at the start of the boot.
	ImageVersion string `json:"image_version,omitempty"`

	// The next three are handed from boot to boot. A Pawl that does not know them drops
	// them with the rest of the boot, so they are never out of date.

	// RegularOrder is what waited to be installed when a system other than a rescue system last ran.
	RegularOrder string `json:"regular_order,omitempty"`
	// FailedFallBacks counts the fall-backs in a row after which this slot booted again.
	FailedFallBacks int        `json:"failed_fall_backs,omitzero"`
	Activated       Activation `json:"activated,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}
