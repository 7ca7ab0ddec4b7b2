package store

import "time"

// TokenStatus is whether a token works, or why it does not.
type TokenStatus string

// The standings of a token.
const (
	TokenValid   TokenStatus = "valid"
	TokenRevoked TokenStatus = "revoked"
	TokenExpired TokenStatus = "expired"
	TokenUsedUp  TokenStatus = "used up"
)

// Status is the token's standing at a time.
func (t Token) Status(now time.Time) TokenStatus {
	switch {
	case !t.RevokedAt.IsZero():
		return TokenRevoked
	case !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt):
		return TokenExpired
	case t.MaxUses > 0 && t.Uses >= t.MaxUses:
		return TokenUsedUp
	}
	return TokenValid
}
