package store

import (
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// AuditTx holds the audit log and the timelines.
type AuditTx interface {
	// Timeline returns a device's events below a number, newest first.
	Timeline(device statement.DeviceID, below int64, limit int) ([]Numbered[Event], error)
	// Audit returns entries below a number, newest first.
	Audit(filter AuditFilter, below int64, limit int) ([]Numbered[AuditEntry], error)
	// AddAudit appends to the audit log, which nothing prunes.
	AddAudit(entries ...AuditEntry) error
}

// AuditFilter picks entries. Its parts add up.
type AuditFilter struct {
	// Search is part of an actor, action, subject or detail, in any case.
	Search string
	// Actor is a whole name, in any case.
	Actor  string
	Device statement.DeviceID
	// Among leaves only the entries about devices that meet it now, and all that may be about a campaign.
	Among rollout.Selector
}

// CampaignActions starts the action of each entry whose subject is a campaign.
const CampaignActions = "campaign."

// Numbered is an entry of a list that only grows.
type Numbered[Entry any] struct {
	Number int64
	Entry  Entry
}

// AuditEntry is one change, and who made it.
type AuditEntry struct {
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail,omitempty"`
}

// SearchText is what a search of the audit log looks in.
func (e AuditEntry) SearchText() string {
	return strings.ToLower(e.Actor + "\n" + e.Action + "\n" + e.Subject + "\n" + e.Detail)
}

// Device is the one that the entry is about, if any.
func (e AuditEntry) Device() statement.DeviceID {
	ofDevice := strings.HasPrefix(e.Action, "device.") && !strings.HasSuffix(e.Action, "import")
	if ofDevice || e.Action == "effect.redo" {
		return statement.DeviceID(e.Subject)
	}
	return ""
}
