package store

import "time"

// TokenStanding is whether a token works, or why it does not.
type TokenStanding string

// The standings of a token.
const (
	TokenValid   TokenStanding = "valid"
	TokenRevoked TokenStanding = "revoked"
	TokenExpired TokenStanding = "expired"
	TokenUsedUp  TokenStanding = "used up"
)

// Standing is the token's standing at a time.
func (t Token) Standing(now time.Time) TokenStanding {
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
