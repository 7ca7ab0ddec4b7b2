package memstore

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

type token struct {
	store.Token
	hash digest.SHA256
}

// unshared is a token whose labels nobody else holds.
func unshared(t store.Token) store.Token {
	t.Labels = maps.Clone(t.Labels)
	return t
}

func (t *tx) Tokens() ([]store.Token, error) {
	return query(t, func() (tokens []store.Token, _ error) {
		for _, name := range slices.Sorted(maps.Keys(t.tokens)) {
			tokens = append(tokens, unshared(t.tokens[name].Token))
		}
		return tokens, nil
	})
}

func (t *tx) tokenWhere(pick func(token) bool) (*store.Token, error) {
	return query(t, func() (found *store.Token, _ error) {
		for _, each := range t.tokens {
			if pick(each) {
				found = new(unshared(each.Token))
			}
		}
		return found, nil
	})
}

func (t *tx) TokenNamed(name string) (*store.Token, error) {
	return t.tokenWhere(func(each token) bool { return each.Name == name })
}

func (t *tx) TokenHashes() ([]digest.SHA256, error) {
	return query(t, func() (hashes []digest.SHA256, _ error) {
		for _, each := range t.tokens {
			hashes = append(hashes, each.hash)
		}
		return hashes, nil
	})
}

func (t *tx) TokenWith(hash digest.SHA256) (*store.Token, error) {
	return t.tokenWhere(func(each token) bool { return each.hash == hash })
}

func (t *tx) TokenOfSession(hash digest.SHA256, now time.Time) (*store.Token, error) {
	session := t.sessions[hash]
	return t.tokenWhere(func(each token) bool { return each.Name == session.Token && session.ExpiresAt.After(now) })
}

func (t *tx) AddToken(added store.Token, hash digest.SHA256) error {
	return t.exec(func() error {
		if _, taken := t.tokens[added.Name]; taken {
			return store.Failure(fmt.Errorf("token %s exists", added.Name))
		}
		t.tokens[added.Name] = token{unshared(added), hash}
		return nil
	})
}

func (t *tx) UpdateToken(changed store.Token) error {
	return t.exec(func() error {
		if last, exists := t.tokens[changed.Name]; exists {
			t.tokens[changed.Name] = token{unshared(changed), last.hash}
		}
		return nil
	})
}

func (t *tx) AddSession(session store.Session, now time.Time) error {
	return t.exec(func() error {
		maps.DeleteFunc(t.sessions, func(_ digest.SHA256, each store.Session) bool { return !each.ExpiresAt.After(now) })
		t.sessions[session.Hash] = session
		return nil
	})
}

func (t *tx) EndSession(hash digest.SHA256) error {
	return t.exec(func() error {
		delete(t.sessions, hash)
		return nil
	})
}
