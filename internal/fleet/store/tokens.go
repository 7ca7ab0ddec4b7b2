package store

import (
	"time"

	"pawl/internal/wire/digest"
)

// Role is what a token may do.
type Role string

// Token is an operator's or an enrolment token. Only a hash of its secret is kept.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Secret is set only in the answer that creates the token.
	Secret string `json:"secret,omitempty"`
	// Labels are given to the devices that enrol with it.
	Labels    map[string]string `json:"labels,omitempty"`
	MaxUses   int               `json:"max_uses,omitzero"`
	Uses      int               `json:"uses,omitzero"`
	CreatedBy string            `json:"created_by"`
	CreatedAt time.Time         `json:"created_at"`
	ExpiresAt time.Time         `json:"expires_at,omitzero"`
	RevokedAt time.Time         `json:"revoked_at,omitzero"`
}

// Tokens lists all tokens by name.
func (t *Tx) Tokens() []Token { return documents[Token](t, "SELECT doc FROM tokens ORDER BY name") }

// TokenNamed returns nil if there is none.
func (t *Tx) TokenNamed(name string) *Token { return t.token("WHERE name = ?", name) }

// TokenWith returns the token that has this secret, or nil.
func (t *Tx) TokenWith(secret string) *Token { return t.token("WHERE hash = ?", hash(secret)) }

// TokenBehind returns the token of a session that has not expired, or nil.
func (t *Tx) TokenBehind(session string, now time.Time) *Token {
	return t.token("WHERE name = (SELECT token FROM sessions WHERE hash = ? AND expires_at > ?)", hash(session), now)
}

func (t *Tx) token(where string, args ...any) *Token {
	if found := documents[*Token](t, "SELECT doc FROM tokens "+where, args...); len(found) > 0 {
		return found[0]
	}
	return nil
}

// SaveToken adds a token with its secret's hash, or changes all else of one that exists.
func (t *Tx) SaveToken(token Token) {
	secret := token.Secret
	token.Secret = ""
	t.insert("tokens (name, hash, doc)", replacing("name", "doc"), []any{token.Name, hash(secret), t.encode(token)})
}

// AddSession starts a session, and forgets those that have expired.
func (t *Tx) AddSession(secret, token string, now, expiresAt time.Time) {
	t.exec("DELETE FROM sessions WHERE expires_at <= ?", now)
	t.insert("sessions (hash, token, expires_at)", "", []any{hash(secret), token, expiresAt})
}

// EndSession ends a session, if there is one.
func (t *Tx) EndSession(secret string) { t.exec("DELETE FROM sessions WHERE hash = ?", hash(secret)) }

// hash needs no salt or stretching: every secret is 128 random bits or more.
func hash(secret string) digest.SHA256 { return digest.Of([]byte(secret)) }
