package statement

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"math/big"

	"pawl/internal/wire/reason"
)

// algorithm is a JWS header's alg. A key is good for exactly one.
type algorithm string

const (
	edDSA algorithm = "EdDSA"
	es256 algorithm = "ES256"

	// p256Bytes is the size of a coordinate, and of each half of a signature.
	p256Bytes = 32
)

var errUnusableKey = errors.New("the key is neither Ed25519 nor P-256")

// algorithmOf is empty for a key that Pawl does not use.
func algorithmOf(public crypto.PublicKey) algorithm {
	if key, ok := public.(ed25519.PublicKey); ok && len(key) == ed25519.PublicKeySize {
		return edDSA
	}
	if key, ok := public.(*ecdsa.PublicKey); ok && key.Curve == elliptic.P256() {
		return es256
	}
	return ""
}

// signingInput is what a signature covers. It leaves room for that.
func signingInput(header, payload []byte) []byte {
	const dotsAndSignature = 88
	encoding := base64.RawURLEncoding
	input := make([]byte, 0, encoding.EncodedLen(len(header))+encoding.EncodedLen(len(payload))+dotsAndSignature)
	return encoding.AppendEncode(append(encoding.AppendEncode(input, header), '.'), payload)
}

func (s *Signed) signedWith(listed Key) bool {
	if algorithmOf(listed.Key) != s.algorithm {
		return false
	}
	switch key := listed.Key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, s.input, s.signature)
	case *ecdsa.PublicKey:
		sum := sha256.Sum256(s.input)
		return len(s.signature) == 2*p256Bytes &&
			ecdsa.Verify(key, sum[:], new(big.Int).SetBytes(s.signature[:p256Bytes]), new(big.Int).SetBytes(s.signature[p256Bytes:]))
	}
	return false
}

// SignPayload makes a compact JWS of a payload from Encode. Equal input gives equal bytes.
func SignPayload(kind Kind, payload []byte, key crypto.Signer) (string, error) {
	algorithm := algorithmOf(key.Public())
	input := signingInput([]byte(`{"alg":"`+string(algorithm)+`","typ":"`+string(kind)+`"}`), payload)
	var (
		signature []byte
		err       error
	)
	switch algorithm {
	case edDSA:
		signature, err = crypto.SignMessage(key, nil, input, crypto.Hash(0))
	case es256:
		signature, err = signES256(key, input)
	default:
		err = reason.BadTrust.Because("%v", errUnusableKey)
	}
	if err != nil {
		return "", err
	}
	return string(base64.RawURLEncoding.AppendEncode(append(input, '.'), signature)), nil
}

// signES256 gives the two numbers side by side, where a crypto.Signer gives ASN.1.
func signES256(key crypto.Signer, input []byte) ([]byte, error) {
	der, err := crypto.SignMessage(key, nil, input, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	var numbers struct{ R, S *big.Int }
	if _, err := asn1.Unmarshal(der, &numbers); err != nil {
		return nil, err
	}
	return append(numbers.R.FillBytes(make([]byte, p256Bytes)), numbers.S.FillBytes(make([]byte, p256Bytes))...), nil
}
