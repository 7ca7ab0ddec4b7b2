package statement

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
)

// Key is a public Ed25519 or P-256 key, written as a JWK. It accepts and writes what go-jose
// does, so that an older Pawl can read every key that this one saves.
type Key struct {
	// Key is nil for a JWK of another kind, or with a private part.
	Key crypto.PublicKey
	// members are as they were read. Those that describe the key are written back.
	members jwk
}

// jwk has its fields in the order in which they are written.
type jwk struct {
	Use       string `json:"use,omitempty"`
	Type      string `json:"kty"`
	ID        string `json:"kid,omitempty"`
	Curve     string `json:"crv"`
	Algorithm string `json:"alg,omitempty"`
	X         string `json:"x"`
	Y         string `json:"y,omitempty"`

	Chain    []string `json:"x5c,omitempty"`
	ChainURL string   `json:"x5u,omitempty"`
	SHA1     string   `json:"x5t,omitempty"`
	SHA256   string   `json:"x5t#S256,omitempty"`
}

// Equal reports whether two keys verify the same signatures, however they are described.
func (k Key) Equal(other Key) bool {
	own, usable := k.Key.(interface{ Equal(crypto.PublicKey) bool })
	return usable && own.Equal(other.Key)
}

// MarshalJSON implements json.Marshaler.
func (k Key) MarshalJSON() ([]byte, error) {
	members, encode := &k.members, base64.RawURLEncoding.EncodeToString
	if algorithmOf(k.Key) == "" {
		return nil, errUnusableKey
	}
	switch key := k.Key.(type) {
	case ed25519.PublicKey:
		members.Type, members.Curve, members.X, members.Y = "OKP", "Ed25519", encode(key), ""
	case *ecdsa.PublicKey:
		point, err := key.Bytes()
		if err != nil {
			return nil, err
		}
		members.Type, members.Curve, members.X, members.Y = "EC", "P-256", encode(point[1:1+p256Bytes]), encode(point[1+p256Bytes:])
	}
	return json.Marshal(members)
}

// UnmarshalJSON implements json.Unmarshaler.
func (k *Key) UnmarshalJSON(data []byte) error {
	var read struct {
		jwk
		Private *string `json:"d"`
		// The numbers of other kinds of key mean nothing here, but must be well-formed.
		K    string `json:"k"`
		N    string `json:"n"`
		E    string `json:"e"`
		P    string `json:"p"`
		Q    string `json:"q"`
		DP   string `json:"dp"`
		DQ   string `json:"dq"`
		QI   string `json:"qi"`
		Pub  string `json:"pub"`
		Priv string `json:"priv"`
	}
	if err := json.Unmarshal(data, &read); err != nil {
		return err
	}
	for _, number := range []string{read.K, read.N, read.E, read.P, read.Q, read.DP, read.DQ, read.QI, read.Pub, read.Priv} {
		if _, err := base64.RawURLEncoding.DecodeString(number); err != nil {
			return errors.New("a number is not base64url")
		}
	}
	*k = Key{members: read.jwk}
	if read.Private != nil {
		return nil
	}
	key, err := k.members.publicKey()
	if key == nil || err != nil {
		return err
	}
	k.Key = key
	return k.members.checkCertificate(key)
}

// publicKey is nil for a kind of key that Pawl does not use.
func (m *jwk) publicKey() (crypto.PublicKey, error) {
	x, errX := base64.RawURLEncoding.DecodeString(m.X)
	y, errY := base64.RawURLEncoding.DecodeString(m.Y)
	if cmp.Or(errX, errY) != nil {
		return nil, errors.New("x and y must be base64url")
	}
	switch {
	case m.Type == "OKP" && m.Curve == "Ed25519":
		if len(x) != ed25519.PublicKeySize || hasSmallOrder(x) {
			return nil, errors.New("x is not a sound Ed25519 key of 32 bytes")
		}
		return ed25519.PublicKey(x), nil
	case m.Type == "EC" && m.Curve == "P-256":
		const uncompressed = 4
		key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{uncompressed}, x, y))
		if err != nil || len(x) != len(y) {
			return nil, errors.New("x and y are not a point of P-256, of 32 bytes each")
		}
		return key, nil
	}
	return nil, nil
}

// hasSmallOrder reports whether an Ed25519 key is one of the eight points for which anybody can sign, in any of
// their encodings. Their y is 0, 1 or -1, or for order 8 a root of 121665y⁴ - 243332y² + 121666.
func hasSmallOrder(encoded []byte) bool {
	bigEndian := slices.Clone(encoded)
	slices.Reverse(bigEndian)
	bigEndian[0] &= 0x7f // The sign of x.
	prime := new(big.Int).Lsh(big.NewInt(1), 255)
	prime.Sub(prime, big.NewInt(19))
	square := new(big.Int).SetBytes(bigEndian)
	square.Mul(square, square).Mod(square, prime)
	quartic := big.NewInt(121665)
	quartic.Mul(quartic, square).Sub(quartic, big.NewInt(243332)).Mul(quartic, square).Add(quartic, big.NewInt(121666)).Mod(quartic, prime)
	return square.BitLen() <= 1 || quartic.Sign() == 0
}

// checkCertificate refuses members about a certificate that are malformed or of another key. No trust rests on them.
func (m *jwk) checkCertificate(key crypto.PublicKey) error {
	var sumSHA1, sumSHA256 []byte
	for i, encoded := range m.Chain {
		der, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return errors.New("x5c is not base64")
		}
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("x5c: %w", err)
		}
		if m.Chain[i] = base64.StdEncoding.EncodeToString(der); i > 0 {
			continue
		}
		if !(Key{Key: key}).Equal(Key{Key: certificate.PublicKey}) {
			return errors.New("x5c is the certificate of another key")
		}
		short, long := sha1.Sum(der), sha256.Sum256(der)
		sumSHA1, sumSHA256 = short[:], long[:]
	}
	address, err := url.Parse(m.ChainURL)
	if err != nil {
		return errors.New("x5u is not a URL")
	}
	m.ChainURL = address.String()
	return cmp.Or(checkThumbprint(&m.SHA1, sha1.Size, sumSHA1), checkThumbprint(&m.SHA256, sha256.Size, sumSHA256))
}

// checkThumbprint also takes one that was written in hex before it was encoded, and corrects it. sum may be nil.
func checkThumbprint(encoded *string, size int, sum []byte) error {
	thumbprint, err := base64.RawURLEncoding.DecodeString(*encoded)
	if err == nil && len(thumbprint) == 2*size {
		thumbprint, err = hex.DecodeString(string(thumbprint))
	}
	fits := len(thumbprint) == size && (sum == nil || bytes.Equal(thumbprint, sum))
	if err != nil || (len(thumbprint) > 0 && !fits) {
		return errors.New("x5t or x5t#S256 is not the thumbprint of the key's certificate")
	}
	*encoded = base64.RawURLEncoding.EncodeToString(thumbprint)
	return nil
}
