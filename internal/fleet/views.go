package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file holds what operators see. The JSON of these types is the API's.

// Page is one stretch of a list.
type Page[Item any] struct {
	Items []Item `json:"items"`
	// Next is the After of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
}

// Overview is the fleet at a glance.
type Overview struct {
	statement.Domain
	// Freeze is set while the server issues nothing.
	Freeze  *rollout.Freeze `json:"freeze,omitempty"`
	Devices int             `json:"devices"`
	// Versions are those that devices run, the commonest first. An empty one is unknown.
	Versions   []VersionCount            `json:"versions"`
	Conditions map[rollout.Condition]int `json:"conditions"`
	// Attention counts the devices whose condition needs it.
	Attention int                      `json:"attention"`
	Queue     map[rollout.Question]int `json:"queue"`
	// States counts all campaigns.
	States map[rollout.State]int `json:"states"`
	// Campaigns are the newest that are running, paused or halted.
	Campaigns []Campaign `json:"campaigns"`
}

// VersionCount is how many devices run a version.
type VersionCount struct {
	Version string `json:"version"`
	Devices int    `json:"devices"`
}

// Device is one line of a device list.
type Device struct {
	ID         statement.DeviceID `json:"id"`
	Labels     map[string]string  `json:"labels"`
	Condition  rollout.Condition  `json:"condition"`
	Version    string             `json:"version,omitempty"`
	Compatible string             `json:"compatible,omitempty"`
	Epoch      statement.Epoch    `json:"epoch,omitempty"`
	// Campaign is the highest one released to the device; zero if none is.
	Campaign rollout.ID `json:"campaign,omitzero"`
	// Note is the device's hold, or else why an effect is in doubt, or else the reason for its last attempt's state.
	Note string `json:"note,omitempty"`
	// SeenAt may lag by half a minute.
	SeenAt time.Time `json:"seen_at,omitzero"`
	// Online is whether the device's next check-in is not overdue.
	Online bool `json:"online"`
}

// DeviceDetail is all that the fleet knows of a device, except its timeline.
type DeviceDetail struct {
	Device
	// Why answers "why has this device not updated?" in one sentence.
	Why reason.Reason `json:"why"`
	// Desired is what the fleet wants; Status.Desired is what the device has accepted.
	Desired *Assignment `json:"desired,omitempty"`
	// Upcoming is a newer campaign whose wave is still shut for this device.
	Upcoming *Assignment `json:"upcoming,omitempty"`
	// Active is the attempt that has not ended.
	Active *protocol.Attempt `json:"active,omitempty"`
	// Status is the device's last report, with Observed and its attempts.
	Status *protocol.Status `json:"status,omitempty"`
	Queue  []QueueItem      `json:"queue"`
	// AssignedLabels are the operators' share of Labels.
	AssignedLabels map[string]string `json:"assigned_labels"`
	Agent          string            `json:"agent,omitempty"`
	// Fingerprint identifies the device's credential. It is empty before enrolment.
	Fingerprint string    `json:"fingerprint,omitempty"`
	EnrolledAt  time.Time `json:"enrolled_at,omitzero"`
}

// Assignment is one campaign as it concerns one device.
type Assignment struct {
	Campaign rollout.ID       `json:"campaign"`
	Name     string           `json:"name"`
	Kind     rollout.Kind     `json:"kind"`
	State    rollout.State    `json:"state"`
	Wave     int              `json:"wave"`
	Progress rollout.Progress `json:"progress"`
	// Generation is that of the stepping stone, bundle or tombstone that is due.
	Generation statement.Generation `json:"generation"`
	// Bundle is nil for a tombstone.
	Bundle *rollout.Bundle `json:"bundle,omitempty"`
}

// Event is one line of a device's timeline.
type Event = store.Event

// Campaign is a campaign with its progress.
type Campaign struct {
	ID rollout.ID `json:"id"`
	// Generation is that of its bundle. Stepping stones lie below it, and its tombstone above.
	Generation statement.Generation `json:"generation"`
	Name       string               `json:"name"`
	Kind       rollout.Kind         `json:"kind"`
	State      rollout.State        `json:"state"`
	// Why explains the state. Its code's Exit is the exit code for a pipeline.
	Why  reason.Reason `json:"why"`
	Spec rollout.Spec  `json:"spec"`
	// Bundle is nil for a recall, whose bundle differs by device.
	Bundle *rollout.Bundle `json:"bundle,omitempty"`
	// Recalls is the campaign that this one takes back; RecalledBy is the reverse.
	Recalls    rollout.ID `json:"recalls,omitzero"`
	RecalledBy rollout.ID `json:"recalled_by,omitzero"`
	// Approved is whether an operator approved it for all its devices.
	Approved  bool      `json:"approved"`
	Waves     []Wave    `json:"waves"`
	Total     Tally     `json:"total"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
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

// Member is a device within a campaign.
type Member struct {
	Device   Device           `json:"device"`
	Wave     int              `json:"wave"`
	Progress rollout.Progress `json:"progress"`
	// Bundle is what a recall gives this device.
	Bundle digest.SHA256 `json:"bundle,omitempty"`
}

// Preview is whom a campaign would reach.
type Preview struct {
	// Spec has the defaults filled in.
	Spec    rollout.Spec `json:"spec"`
	Devices int          `json:"devices"`
	// Waves are the number of devices in each.
	Waves    []int          `json:"waves"`
	Versions []VersionCount `json:"versions"`
	// Sample is the start of the first wave.
	Sample []statement.DeviceID `json:"sample"`
	// Warnings name what the operator may not expect, such as campaigns that this one supersedes.
	Warnings []string `json:"warnings"`
}

// QueueItem is one question that waits for an operator.
type QueueItem = store.QueueItem

// Review is what an operator must see before a handover.
type Review struct {
	statement.Domain
	// Generation is the highest that the database has given out.
	Generation statement.Generation `json:"generation"`
	Freeze     *rollout.Freeze      `json:"freeze,omitempty"`
	Devices    int                  `json:"devices"`
	// Heard counts the devices that have checked in since the freeze.
	Heard int `json:"heard"`
	// Ahead counts those that hold what the database does not know. DeviceQuery.Ahead lists them.
	Ahead  int          `json:"ahead"`
	Epochs []EpochCount `json:"epochs"`
	// Holdings groups the devices that are ahead by what they hold.
	Holdings []Holding `json:"holdings"`
	// Draft is the handover that waits for the root key's signature.
	Draft *Draft `json:"draft,omitempty"`
}

// EpochCount is how many devices report an epoch.
type EpochCount struct {
	Epoch   statement.Epoch     `json:"epoch"`
	Status  rollout.EpochStatus `json:"standing"`
	Devices int                 `json:"devices"`
}

// Holding is a statement that the database does not know, and how many devices hold it.
type Holding struct {
	rollout.Evidence
	Devices int `json:"devices"`
}

// Draft is a handover before it is signed. The root key signs one statement for
// each of From: statement.Handover{From: from, To: to, Scope: {All: true}}.
type Draft struct {
	From []statement.Domain `json:"from"`
	// To is the content of the next trust file.
	To string `json:"to"`
}

// AuditEntry is one change, and who made it.
type AuditEntry = store.AuditEntry

// Token is an operator's or an enrolment token.
type Token = store.Token

// Imported is the result of importing a device list.
type Imported struct {
	Added     int `json:"added"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Labels are the label keys that the header named.
	Labels []string `json:"labels"`
}

// Affected is how many devices an action reached.
type Affected struct {
	Devices int `json:"devices"`
}

// Statements are what a device would be told now, for another carrier such as a USB stick.
type Statements struct {
	Deliveries []protocol.Delivery `json:"deliveries"`
}

// TokenStatus is whether a token works, or why it does not.
type TokenStatus = store.TokenStatus
