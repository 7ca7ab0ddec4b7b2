// Package fleet is the campaign authority: one Service that the API, the
// console and devices all go through.
package fleet

import (
	"context"
	"io"
	"net/netip"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/statement"
)

// Role is what a token may do. Each operator role includes those before it.
type Role string

// The roles.
const (
	Read    Role = "read"
	Operate Role = "operate"
	Admin   Role = "admin"
	// Enrol is for devices, and is no operator's role.
	Enrol Role = "enrol"
)

// Operator is who acts.
type Operator struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// May reports whether the operator has at least this role.
func (o Operator) May(role Role) bool {
	rank := map[Role]int{Read: 1, Operate: 2, Admin: 3}
	return rank[role] > 0 && rank[o.Role] >= rank[role]
}

// Session stands for a token in a browser. It ends when the token does.
type Session struct {
	Operator
	Secret    string
	ExpiresAt time.Time
}

// Service is a fleet. Its errors are reasons (see internal/reason/codes_fleet.go).
// The methods are declared here and not implemented yet.
type Service struct{ surface }

// Where a campaign is named by a string, that is its id or its name. A bundle
// is named by its SHA-256, a unique prefix of it, or a unique name or version.
type surface interface {
	Authenticate(ctx context.Context, token string, from netip.Addr) (Operator, error)
	SignIn(ctx context.Context, token string, from netip.Addr) (Session, error)
	Session(ctx context.Context, secret string) (Operator, error)
	SignOut(ctx context.Context, secret string) error

	// Changed returns a channel that is closed at the next change on any replica.
	// Take it before reading a view. It fires at most a few times a second.
	Changed() <-chan struct{}

	Overview(ctx context.Context, by Operator) (Overview, error)
	Audit(ctx context.Context, by Operator, query AuditQuery) (Page[AuditEntry], error)
	Trust(ctx context.Context, by Operator) (statement.Trust, error)

	Devices(ctx context.Context, by Operator, query DeviceQuery) (Page[Device], error)
	Device(ctx context.Context, by Operator, id statement.DeviceID) (DeviceDetail, error)
	Timeline(ctx context.Context, by Operator, id statement.DeviceID, paging Paging) (Page[Event], error) // newest first
	Label(ctx context.Context, by Operator, id statement.DeviceID, change LabelChange) (DeviceDetail, error)
	ImportDevices(ctx context.Context, by Operator, csv io.Reader) (Imported, error)
	RevokeDevice(ctx context.Context, by Operator, id statement.DeviceID) (DeviceDetail, error) // admin
	Statements(ctx context.Context, by Operator, id statement.DeviceID) (Statements, error)

	Queue(ctx context.Context, by Operator, query QueueQuery) (Page[QueueItem], error)
	Resolve(ctx context.Context, by Operator, id statement.DeviceID, ruling Ruling) (DeviceDetail, error)
	Reconcile(ctx context.Context, by Operator, id statement.DeviceID, request ReconcileRequest) (DeviceDetail, error)
	Admit(ctx context.Context, by Operator, id statement.DeviceID, claim Claim) (DeviceDetail, error)   // admin
	Dismiss(ctx context.Context, by Operator, id statement.DeviceID, claim Claim) (DeviceDetail, error) // admin
	// AdmitUncontested admits every claim that is the only one on an id with no credential, as after a rebuild.
	AdmitUncontested(ctx context.Context, by Operator) (Affected, error) // admin

	Bundles(ctx context.Context, by Operator, paging Paging) (Page[rollout.Bundle], error) // newest first
	Bundle(ctx context.Context, by Operator, name string) (rollout.Bundle, error)
	UploadBundle(ctx context.Context, by Operator, info BundleInfo, content io.Reader) (rollout.Bundle, error)
	RegisterBundle(ctx context.Context, by Operator, remote RemoteBundle) (rollout.Bundle, error)

	Campaigns(ctx context.Context, by Operator, query CampaignQuery) (Page[Campaign], error)
	Campaign(ctx context.Context, by Operator, name string) (Campaign, error)
	// AwaitCampaign returns once the campaign is not running, or after patience.
	AwaitCampaign(ctx context.Context, by Operator, name string, patience time.Duration) (Campaign, error)
	Members(ctx context.Context, by Operator, name string, query MemberQuery) (Page[Member], error)
	Preview(ctx context.Context, by Operator, spec rollout.Spec) (Preview, error)
	CreateCampaign(ctx context.Context, by Operator, spec rollout.Spec) (Campaign, error)
	Pause(ctx context.Context, by Operator, name string) (Campaign, error)
	Resume(ctx context.Context, by Operator, name string) (Campaign, error)
	// Advance opens the next wave without waiting for the quorum.
	Advance(ctx context.Context, by Operator, name string) (Campaign, error)
	// Cancel and Recall return the campaign that was named; its UndoneBy is the new one.
	Cancel(ctx context.Context, by Operator, name string, subset Subset) (Campaign, error)
	Recall(ctx context.Context, by Operator, name string, request RecallRequest) (Campaign, error)
	Approve(ctx context.Context, by Operator, name string, subset Subset) (Affected, error)
	Retry(ctx context.Context, by Operator, name string, subset Subset) (Affected, error)

	Review(ctx context.Context, by Operator) (Review, error)
	DraftHandover(ctx context.Context, by Operator, request DraftRequest) (Draft, error)       // admin
	CompleteHandover(ctx context.Context, by Operator, signed SignedHandovers) (Review, error) // admin

	Tokens(ctx context.Context, by Operator) ([]Token, error)                          // admin
	CreateToken(ctx context.Context, by Operator, request TokenRequest) (Token, error) // admin
	RevokeToken(ctx context.Context, by Operator, name string) (Token, error)          // admin
}
