package sqlstore

import (
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

func (t *tx) SignInOf(session digest.SHA256, now time.Time) (signIn *store.SignIn, err error) {
	for scan := range t.rows("SELECT sign_in FROM sessions WHERE hash = ? AND expires_at > ? AND sign_in <> ''", session, now) {
		scan(document{&signIn})
	}
	return signIn, t.err
}

func (t *tx) PutSignIn(session digest.SHA256, signIn store.SignIn) error {
	t.exec("UPDATE sessions SET sign_in = ? WHERE hash = ?", t.encode(signIn), session)
	return t.err
}
