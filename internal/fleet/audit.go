package fleet

import "time"

// AuditQuery picks entries of the audit log, newest first.
type AuditQuery struct {
	Search string `query:"search" doc:"Part of an actor, action or subject, in any case."`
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
