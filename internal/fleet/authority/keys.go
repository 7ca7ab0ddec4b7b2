package authority

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"

	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const makeKey = "openssl genpkey -algorithm ed25519 -out KEY.pem"

// NewKey makes an Ed25519 key.
func NewKey() crypto.Signer { return KeyFrom(rand.Reader) }

// KeyFrom is NewKey with a source of its own, which must not fail.
func KeyFrom(random io.Reader) crypto.Signer {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = io.ReadFull(random, seed)
	return ed25519.NewKeyFromSeed(seed)
}

// Public is a key's public half as a trust file lists it.
func Public(key crypto.Signer) statement.Key { return statement.Key{Key: key.Public()} }

// Lists reports whether key's public half is among keys.
func Lists(keys []statement.Key, key crypto.Signer) bool {
	public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	for _, listed := range keys {
		if public != nil && public.Equal(listed.Key) {
			return true
		}
	}
	return false
}

// EncodeKey writes a key as PKCS #8 PEM, which openssl reads.
func EncodeKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// ReadKey reads a private key from a PEM file.
func ReadKey(path string) (crypto.Signer, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err != nil {
		return nil, reason.BadTrust.Because("read the key: %v", err)
	}
	key, err := DecodeKey(content)
	if err != nil {
		return nil, reason.BadTrust.Because("key %s: %v", path, err).Then(makeKey)
	}
	return key, nil
}

// DecodeKey reads an Ed25519 or P-256 private key in either of the PEM forms
// that openssl writes.
func DecodeKey(content []byte) (crypto.Signer, error) {
	block, rest := pem.Decode(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if block != nil && block.Type == "EC PARAMETERS" {
		block, _ = pem.Decode(rest)
	}
	if block == nil {
		return nil, errors.New("it is not a PEM file")
	}
	var (
		parsed crypto.PrivateKey
		err    error
	)
	switch block.Type {
	case "PRIVATE KEY":
		parsed, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		parsed, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		err = fmt.Errorf("it holds a block of type %q, not an unencrypted private key", block.Type)
	}
	if err != nil {
		return nil, err
	}
	switch key := parsed.(type) {
	case ed25519.PrivateKey:
		return key, nil
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P256() {
			return key, nil
		}
	}
	return nil, errors.New("it is neither an Ed25519 nor a P-256 key")
}
