package statement

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"pawl/internal/wire/reason"
)

// maxKeys bounds the signature checks that one statement can cost.
const maxKeys = 16

// byteOrderMark is what some editors put at the start of a UTF-8 file.
var byteOrderMark = []byte("\uFEFF")

// Trust is one domain and its public keys: the content of a trust file.
type Trust struct {
	Domain
	RootKeys    []jose.JSONWebKey `json:"root_keys"`
	SigningKeys []jose.JSONWebKey `json:"signing_keys"`
}

// ParseTrust reads a trust file. The name is for messages.
func ParseTrust(name string, content []byte) (Trust, error) {
	var trust Trust
	content = bytes.TrimPrefix(content, byteOrderMark)
	if err := json.Unmarshal(content, &trust, json.MatchCaseInsensitiveNames(true)); err != nil {
		return Trust{}, reason.BadTrust.Because("trust file %s: %s", name, explainJSON(err))
	}
	if err := trust.check(""); err != nil {
		return Trust{}, reason.BadTrust.Because("trust file %s: %v", name, err)
	}
	return trust, nil
}

// keysFor returns the keys that may sign this kind of statement.
func (t Trust) keysFor(kind Kind) []jose.JSONWebKey {
	if kind == KindHandover {
		return t.RootKeys
	}
	return t.SigningKeys
}

func (t Trust) check(prefix string) error {
	return firstError(t.Domain.check(prefix), checkKeys(prefix+"root_keys", t.RootKeys), checkKeys(prefix+"signing_keys", t.SigningKeys))
}

func checkKeys(field string, keys []jose.JSONWebKey) error {
	if len(keys) == 0 || len(keys) > maxKeys {
		return badField("%s must have from 1 to %d keys", field, maxKeys)
	}
	for i, key := range keys {
		if _, usable := algorithmOf(key); !usable {
			return badField("%s[%d] must be a public Ed25519 or P-256 key, with no private part", field, i)
		}
	}
	return nil
}

func algorithmOf(public jose.JSONWebKey) (algorithm jose.SignatureAlgorithm, usable bool) {
	switch key := public.Key.(type) {
	case ed25519.PublicKey:
		return jose.EdDSA, true
	case *ecdsa.PublicKey:
		return jose.ES256, key.Curve == elliptic.P256()
	}
	return "", false
}

// Handover moves devices from one domain to the next. It serves a restored
// database, a new owner, a key rotation and an exhausted counter alike.
type Handover struct {
	From  Domain `json:"from"`
	To    Trust  `json:"to"`
	Scope Scope  `json:"scope"`
}

// Kind implements Statement.
func (Handover) Kind() Kind { return KindHandover }

func (h Handover) validate(present fields) error {
	return firstError(h.From.check("from."), h.To.check("to."), h.Scope.validate(present),
		require(h.To.Domain != h.From, "to must name another epoch than from"))
}
