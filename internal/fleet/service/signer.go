package service

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// signer signs payloads that package rollout has encoded. It joins the three parts of a compact JWS
// itself: statement.Sign parses its own work again, and go-jose made a third of a broadcast's garbage.
type signer struct{ key crypto.Signer }

func newSigner(pem string) (signer, error) {
	if pem == "" {
		return signer{}, nil
	}
	key, err := authority.DecodeKey([]byte(pem))
	if err != nil {
		return signer{}, reason.BadDatabase.Because("the signing key in the database: %v", err)
	}
	return signer{key}, nil
}

func (s signer) deliver(messages []rollout.Message) (deliveries []protocol.Delivery, err error) {
	for _, message := range messages {
		if message.Signed == "" {
			if message.Signed, err = s.sign(message.Kind, message.Payload); err != nil {
				return nil, err
			}
		}
		deliveries = append(deliveries, protocol.Delivery{ID: message.ID, Statement: message.Signed, Location: message.Location, Notes: message.Notes})
	}
	return deliveries, nil
}

func (s signer) sign(kind statement.Kind, payload []byte) (string, error) {
	var compact, signature []byte
	switch key := s.key.(type) {
	case ed25519.PrivateKey:
		compact = signingInput("EdDSA", kind, payload)
		signature = ed25519.Sign(key, compact)
	case *ecdsa.PrivateKey:
		compact = signingInput("ES256", kind, payload)
		sum := sha256.Sum256(compact)
		r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
		if err != nil {
			return "", err
		}
		signature = append(r.FillBytes(make([]byte, sha256.Size)), s.FillBytes(make([]byte, sha256.Size))...)
	default:
		return "", reason.FleetFrozen.Because("the fleet has no signing key until its handover")
	}
	return string(base64.RawURLEncoding.AppendEncode(append(compact, '.'), signature)), nil
}

// signingInput leaves room for the signature.
func signingInput(algorithm string, kind statement.Kind, payload []byte) []byte {
	const headerAndSignature = 160
	input := make([]byte, 0, base64.RawURLEncoding.EncodedLen(len(payload))+headerAndSignature)
	input = base64.RawURLEncoding.AppendEncode(input, []byte(`{"alg":"`+algorithm+`","typ":"`+string(kind)+`"}`))
	return base64.RawURLEncoding.AppendEncode(append(input, '.'), payload)
}
