package store

import (
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// TokenTx holds tokens and sessions. It never sees a secret, only its hash.
// A lookup returns nil if it finds nothing.
type TokenTx interface {
	// Tokens are in order of name.
	Tokens() ([]Token, error)
	TokenNamed(name string) (*Token, error)
	TokenWith(hash digest.SHA256) (*Token, error)
	// TokenHashes are those of all tokens, in no order.
	TokenHashes() ([]digest.SHA256, error)
	AddToken(token Token, hash digest.SHA256) error
	// UpdateToken replaces the token of the same name.
	UpdateToken(Token) error

	// TokenOfSession finds nothing once the session has expired.
	TokenOfSession(hash digest.SHA256, now time.Time) (*Token, error)
	// AddSession also forgets the sessions that have expired.
	AddSession(session Session, now time.Time) error
	EndSession(hash digest.SHA256) error
}

// Token is an operator's or an enrolment token.
type Token struct {
	Name string `json:"name"`
	Role string `json:"role"`
	// Selector is its scope. Person is empty in a token of the first release.
	Selector string `json:"selector,omitempty"`
	Person   string `json:"person,omitempty"`
	// Hash is set for a gateway token, which replicas hold in memory.
	Hash      digest.SHA256       `json:"hash,omitempty"`
	Labels    map[string]string   `json:"labels,omitempty"`
	MaxUses   int                 `json:"max_uses,omitzero"`
	Past      statement.FirstPast `json:"past,omitempty"`
	Uses      int                 `json:"uses,omitzero"`
	CreatedBy string              `json:"created_by"`
	CreatedAt time.Time           `json:"created_at"`
	ExpiresAt time.Time           `json:"expires_at,omitzero"`
	RevokedAt time.Time           `json:"revoked_at,omitzero"`
	// MadeAfter and KeptAfter are Authority.Restores when it was made, and when it was last kept.
	MadeAfter int `json:"made_after,omitzero"`
	KeptAfter int `json:"kept_after,omitzero"`
	// Claims counts those that it has been grounds for while suspended.
	Claims int `json:"claims,omitzero"`
}

// Session stands for the token of this name until it expires.
type Session struct {
	Hash      digest.SHA256
	Token     string
	ExpiresAt time.Time
}
