package statement

import (
	"bytes"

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
	RootKeys    []Key `json:"root_keys"`
	SigningKeys []Key `json:"signing_keys"`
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
func (t Trust) keysFor(kind Kind) []Key {
	if kind == KindHandover {
		return t.RootKeys
	}
	return t.SigningKeys
}

func (t Trust) check(prefix string) error {
	return firstError(t.Domain.check(prefix), checkKeys(prefix+"root_keys", t.RootKeys), checkKeys(prefix+"signing_keys", t.SigningKeys))
}

func checkKeys(field string, keys []Key) error {
	if len(keys) == 0 || len(keys) > maxKeys {
		return badField("%s must have from 1 to %d keys", field, maxKeys)
	}
	for i, key := range keys {
		if algorithmOf(key.Key) == "" {
			return badField("%s[%d] must be a public Ed25519 or P-256 key, with no private part", field, i)
		}
	}
	return nil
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
