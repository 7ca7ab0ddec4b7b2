package sqlstore

import (
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

func (t *tx) Tokens() ([]store.Token, error) {
	return documents[store.Token](t, "SELECT doc FROM tokens ORDER BY name")
}

func (t *tx) TokenNamed(name string) (*store.Token, error) { return t.token("WHERE name = ?", name) }

func (t *tx) TokenWith(hash digest.SHA256) (*store.Token, error) {
	return t.token("WHERE hash = ?", hash)
}

func (t *tx) TokenHashes() (hashes []digest.SHA256, err error) {
	for scan := range t.rows("SELECT hash FROM tokens") {
		var hash digest.SHA256
		if scan(&hash) {
			hashes = append(hashes, hash)
		}
	}
	return hashes, t.err
}

func (t *tx) TokenOfSession(hash digest.SHA256, now time.Time) (*store.Token, error) {
	return t.token("WHERE name = (SELECT token FROM sessions WHERE hash = ? AND expires_at > ?)", hash, now)
}

func (t *tx) token(where string, args ...any) (token *store.Token, err error) {
	for scan := range t.rows("SELECT doc FROM tokens "+where, args...) {
		scan(document{&token})
	}
	return token, t.err
}

func (t *tx) AddToken(token store.Token, hash digest.SHA256) error {
	t.insert("tokens (name, hash, doc)", "", []any{token.Name, hash, t.encode(token)})
	return t.err
}

func (t *tx) UpdateToken(token store.Token) error {
	t.exec("UPDATE tokens SET doc = ? WHERE name = ?", t.encode(token), token.Name)
	return t.err
}

func (t *tx) AddSession(session store.Session, now time.Time) error {
	t.exec("DELETE FROM sessions WHERE expires_at <= ?", now)
	t.insert("sessions (hash, token, expires_at)", "", []any{session.Hash, session.Token, session.ExpiresAt})
	return t.err
}

func (t *tx) EndSession(hash digest.SHA256) error {
	t.exec("DELETE FROM sessions WHERE hash = ?", hash)
	return t.err
}
