package fleet

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Role is what a token may do. Of read, operate and admin, each includes those before it.
type Role string

// The roles.
const (
	Read    Role = "read"
	Operate Role = "operate"
	Admin   Role = "admin"
	// Upload adds bundles and does nothing else. Operate includes it, and read does not.
	Upload Role = "upload"
	// Enrol is for agents and Gateway for hawkBit clients. Neither is an operator's role.
	Enrol   Role = "enrol"
	Gateway Role = "gateway"
)

// IsForDevices reports whether devices hold such a token.
func (r Role) IsForDevices() bool { return r == Enrol || r == Gateway }

// Operator is who acts.
type Operator struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Selector limits the operator to the devices that it matches. Without one they reach the whole fleet.
	Selector string `json:"selector,omitempty" doc:"The operator sees and steers only the devices that match."`
	// Person is who stands behind the operator, as a rollout.Person.
	Person string `json:"-"`
	// ReviewOnly is set during a freeze, for a token from before it.
	ReviewOnly bool `json:"-"`
	// TokenHash or SessionHash is of the secret that was shown. Each transaction checks it again.
	TokenHash   digest.SHA256 `json:"-"`
	SessionHash digest.SHA256 `json:"-"`
	Vouched     Vouched       `json:"-"`
}

// May reports whether the operator has at least this role.
func (o Operator) May(role Role) bool {
	if role == Upload {
		return o.Role == Upload || o.May(Operate)
	}
	rank := map[Role]int{Read: 1, Operate: 2, Admin: 3}
	return rank[role] > 0 && rank[o.Role] >= rank[role]
}

// TokenRequest describes a new token.
type TokenRequest struct {
	Name      string              `json:"name"`
	Role      Role                `json:"role" enum:"read,upload,operate,admin,enrol,gateway"`
	Selector  string              `json:"selector,omitempty" doc:"For read, operate or admin: the token sees and steers only the devices that match. Default: the whole fleet."`
	Secret    string              `json:"secret,omitempty" doc:"For an enrolment or a gateway token: a secret that devices hold already. Default: a new one."`
	ExpiresAt time.Time           `json:"expires_at,omitzero"`
	Labels    map[string]string   `json:"labels,omitempty" doc:"For an enrolment or a gateway token: labels for its devices."`
	MaxUses   int                 `json:"max_uses,omitzero" doc:"For an enrolment token: how many devices it admits. Default: any number."`
	Past      statement.FirstPast `json:"past,omitempty" enum:"none,unknown" doc:"For an enrolment token: which effects ran on its devices before Pawl came. Default: unknown where RAUC has installed, and else none."`
}

// Token is an operator's or an enrolment token.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Selector is empty for a token of the whole fleet.
	Selector string `json:"selector,omitempty"`
	// Secret is set only in the answer that creates the token, unless the request had it.
	Secret string `json:"secret,omitempty"`
	// Labels are given to the devices that enrol with it.
	Labels    map[string]string   `json:"labels,omitempty"`
	MaxUses   int                 `json:"max_uses,omitzero"`
	Past      statement.FirstPast `json:"past,omitempty"`
	Uses      int                 `json:"uses,omitzero"`
	CreatedBy string              `json:"created_by"`
	CreatedAt time.Time           `json:"created_at"`
	ExpiresAt time.Time           `json:"expires_at,omitzero"`
	RevokedAt time.Time           `json:"revoked_at,omitzero"`
	Suspended bool                `json:"suspended,omitzero" doc:"The token is from before a restore, and no admin has kept it."`
	Unchanged string              `json:"unchanged,omitempty" doc:"Why keeping or revoking it changed nothing."`
}

// TokenStatus is whether a token works, or why it does not.
type TokenStatus string

// The statuses of a token.
const (
	TokenValid     TokenStatus = "valid"
	TokenRevoked   TokenStatus = "revoked"
	TokenExpired   TokenStatus = "expired"
	TokenUsedUp    TokenStatus = "used up"
	TokenSuspended TokenStatus = "suspended"
)

// Status is the token's status at a time.
func (t Token) Status(now time.Time) TokenStatus {
	switch {
	case !t.RevokedAt.IsZero():
		return TokenRevoked
	case !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt):
		return TokenExpired
	case t.MaxUses > 0 && t.Uses >= t.MaxUses:
		return TokenUsedUp
	case t.Suspended:
		return TokenSuspended
	}
	return TokenValid
}

// IsLastAdmin reports whether the token is an admin's of the whole fleet that works, and no other of all is.
func (t Token) IsLastAdmin(all []Token, now time.Time) bool {
	works := func(t Token) bool { return t.Role == Admin && t.Selector == "" && t.Status(now) == TokenValid }
	return works(t) && !slices.ContainsFunc(all, func(other Token) bool { return other.Name != t.Name && works(other) })
}
