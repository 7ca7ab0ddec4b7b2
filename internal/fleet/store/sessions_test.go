package store_test

import (
	"errors"
	"testing"
	"time"

	"pawl/internal/fleet/store"
)

func TestASignInLastsAsLongAsItsSession(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		signIn, end := store.SignIn{Subject: "7", Groups: []string{"ota"}, CheckedAt: noon}, noon.Add(time.Hour)
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.AddSession(store.Session{Hash: "person", ExpiresAt: end}, noon), tx.PutSignIn("person", signIn),
				tx.AddSession(store.Session{Hash: "token", Token: "ci", ExpiresAt: end}, noon))
		})
		db.read(func(tx store.Tx) {
			same(t, "a person's", get(tx.SignInOf("person", noon))(t), &signIn)
			same(t, "their token", get(tx.TokenOfSession("person", noon))(t), nil)
			same(t, "an expired one", get(tx.SignInOf("person", end))(t), nil)
			same(t, "a token's", get(tx.SignInOf("token", noon))(t), nil)
		})
		db.write(func(tx store.Tx) error { return errors.Join(tx.EndSession("person"), tx.PutSignIn("person", signIn)) })
		db.read(func(tx store.Tx) { same(t, "one renewed after its end", get(tx.SignInOf("person", noon))(t), nil) })
	})
}
