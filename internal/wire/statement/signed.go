package statement

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	// MaxBytes is the size limit of a statement.
	MaxBytes = 64 << 10
	// MaxFileBytes leaves room for the line ends around one. A reader need take
	// only one byte more than this.
	MaxFileBytes = MaxBytes + 64
)

var decoders = map[Kind]func([]byte) (Statement, error){
	KindIntent:      decodeStrictly[Intent],
	KindGrant:       decodeStrictly[Grant],
	KindResolution:  decodeStrictly[Resolution],
	KindReconcile:   decodeStrictly[Reconcile],
	KindHandover:    decodeStrictly[Handover],
	KindLedger:      decodeStrictly[Ledger],
	KindAssumptions: decodeStrictly[Assumptions],
	KindRedo:        decodeStrictly[Redo],
}

// Signed is a well-formed statement that nobody has vouched for yet.
type Signed struct {
	Kind Kind
	// Compact is the JWS without the space around it.
	Compact string
	Payload []byte

	algorithm        algorithm
	input, signature []byte
}

// Parse checks a statement's size and form.
func Parse(file []byte) (*Signed, error) {
	compact := string(bytes.TrimSpace(bytes.TrimPrefix(file, byteOrderMark)))
	if len(file) > MaxFileBytes || len(compact) > MaxBytes {
		return nil, reason.Oversized.Because("the statement is over the size limit of 64 KiB (%d bytes)", MaxBytes)
	}
	if strings.Count(compact, ".") != 2 || strings.ContainsAny(compact, " \t\r\n") {
		return nil, reason.Malformed.Because("malformed statement: a compact JWS is one line of three base64url parts with dots between")
	}
	var parts [3][]byte
	for i, encoded := range strings.Split(compact, ".") {
		var err error
		if parts[i], err = base64.RawURLEncoding.DecodeString(encoded); err != nil {
			return nil, reason.Malformed.Because("malformed statement: the %s is not base64url", [...]string{"header", "payload", "signature"}[i])
		}
	}
	kind, algorithm, err := parseHeader(parts[0])
	if err != nil {
		return nil, err
	}
	return &Signed{Kind: kind, Compact: compact, Payload: parts[1], algorithm: algorithm, input: signingInput(parts[0], parts[1]), signature: parts[2]}, nil
}

// parseHeader admits only alg, typ and kid. The other JOSE parameters bring
// their own keys or change what the signature covers.
func parseHeader(decoded []byte) (Kind, algorithm, error) {
	var header struct {
		Algorithm algorithm `json:"alg"`
		Kind      Kind      `json:"typ"`
		KeyID     string    `json:"kid"`
	}
	switch err := json.Unmarshal(decoded, &header, json.RejectUnknownMembers(true)); {
	case err != nil:
		return "", "", reason.Malformed.Because("malformed header: %s", explainJSON(err))
	case header.Algorithm != edDSA && header.Algorithm != es256:
		return "", "", reason.Malformed.Because("malformed header: the signature algorithm (alg) is %q, not EdDSA or ES256", header.Algorithm)
	case decoders[header.Kind] == nil:
		return "", "", reason.Malformed.Because("malformed header: typ %q is not a kind of statement that this Pawl knows", header.Kind)
	}
	return header.Kind, header.Algorithm, nil
}

// Digest identifies what is said, whichever key signed it.
func (s *Signed) Digest() digest.SHA256 { return digest.Of(s.Payload) }

// SignedBy reports whether a key of the trust that may sign this kind did.
func (s *Signed) SignedBy(trust Trust) bool {
	return slices.ContainsFunc(trust.keysFor(s.Kind), s.signedWith)
}

// Decode checks the fields of the payload, and nothing about who signed it.
func (s *Signed) Decode() (Statement, error) { return decoders[s.Kind](s.Payload) }

// Encode returns the payload for a statement, or says why a device would
// reject it. Equal statements give equal bytes, and so equal digests.
func Encode(stmt Statement) ([]byte, error) {
	payload, err := json.Marshal(stmt)
	if err != nil {
		return nil, badField("%s", explainJSON(err))
	}
	_, err = decoders[stmt.Kind()](payload)
	return payload, err
}

// Sign encodes a statement and signs it with an Ed25519 or P-256 key.
func Sign(stmt Statement, key crypto.Signer) (*Signed, error) {
	payload, err := Encode(stmt)
	if err != nil {
		return nil, err
	}
	compact, err := SignPayload(stmt.Kind(), payload, key)
	if err != nil {
		return nil, err
	}
	return Parse([]byte(compact))
}
