package store

import (
	"time"

	"pawl/internal/wire/digest"
)

// SignInTx holds the provider's word on the sessions that stand for no token.
type SignInTx interface {
	// SignInOf finds nothing for a token's session, nor once the session has expired.
	SignInOf(session digest.SHA256, now time.Time) (*SignIn, error)
	// PutSignIn does nothing if the session has ended.
	PutSignIn(session digest.SHA256, signIn SignIn) error
}

// SignIn is what a provider has last said of a session's person.
type SignIn struct {
	Issuer  string   `json:"issuer"`
	Subject string   `json:"subject"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups"`
	// RefreshToken is sealed with the session's secret, which the database does not have.
	RefreshToken string    `json:"refresh_token,omitempty"`
	CheckedAt    time.Time `json:"checked_at"`
	// Until AskingUntil a replica is asking the provider. After a failure, none asks before RetryAt.
	AskingUntil time.Time `json:"asking_until,omitzero"`
	RetryAt     time.Time `json:"retry_at,omitzero"`
	// MadeAfter is Authority.Restores at the sign-in.
	MadeAfter int `json:"made_after,omitzero"`
}
