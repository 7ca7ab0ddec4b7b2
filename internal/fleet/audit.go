package fleet

import (
	"time"

	"pawl/internal/wire/statement"
)

// AuditQuery picks entries of the audit log, newest first.
type AuditQuery struct {
	Search string             `query:"search" doc:"Part of an actor, action, subject or detail, in any case."`
	Actor  string             `query:"actor" doc:"Only what this person or token did."`
	Device statement.DeviceID `query:"device" doc:"Only entries about this device."`
	Paging
}

// AuditEntry is one change, and who made it.
type AuditEntry struct {
	At time.Time `json:"at"`
	// Actor is an operator's name, or "server" for what the server did by itself.
	Actor string `json:"actor"`
	// Action is such as "campaign.create".
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}
