package memstore

import (
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

func (t *tx) SignInOf(session digest.SHA256, now time.Time) (*store.SignIn, error) {
	return query(t, func() (*store.SignIn, error) {
		signIn, found := t.signIns[session]
		if !found || !t.sessions[session].ExpiresAt.After(now) {
			return nil, nil
		}
		signIn.Groups = slices.Clone(signIn.Groups)
		return &signIn, nil
	})
}

func (t *tx) PutSignIn(session digest.SHA256, signIn store.SignIn) error {
	return t.exec(func() error {
		maps.DeleteFunc(t.signIns, func(hash digest.SHA256, _ store.SignIn) bool { return t.sessions[hash].Hash == "" })
		if _, found := t.sessions[session]; found {
			signIn.Groups = slices.Clone(signIn.Groups)
			t.signIns[session] = signIn
		}
		return nil
	})
}
