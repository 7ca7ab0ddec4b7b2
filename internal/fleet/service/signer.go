package service

import (
	"crypto/ed25519"
	"sync"

	"github.com/go-jose/go-jose/v4"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// signer signs payloads that package rollout has encoded. Unlike statement.Sign it
// does not parse its own work again, which would double the cost of a broadcast.
type signer struct {
	key    jose.SigningKey
	byKind *sync.Map
}

func newSigner(pem string) (signer, error) {
	if pem == "" {
		return signer{}, nil
	}
	key, err := authority.DecodeKey([]byte(pem))
	if err != nil {
		return signer{}, reason.BadDatabase.Because("the signing key in the database: %v", err)
	}
	s := signer{key: jose.SigningKey{Algorithm: jose.ES256, Key: key}, byKind: new(sync.Map)}
	if _, edwards := key.(ed25519.PrivateKey); edwards {
		s.key.Algorithm = jose.EdDSA
	}
	return s, nil
}

func (s signer) deliver(messages []rollout.Message) (deliveries []protocol.Delivery, err error) {
	for _, message := range messages {
		if message.Signed == "" {
			if message.Signed, err = s.sign(message.Kind, message.Payload); err != nil {
				return nil, err
			}
		}
		deliveries = append(deliveries, protocol.Delivery{ID: message.ID, Statement: message.Signed, Location: message.Location})
	}
	return deliveries, nil
}

func (s signer) sign(kind statement.Kind, payload []byte) (string, error) {
	if s.byKind == nil {
		return "", reason.FleetFrozen.Because("the fleet has no signing key until its handover")
	}
	kept, _ := s.byKind.Load(kind)
	forKind, made := kept.(jose.Signer)
	if !made {
		var err error
		if forKind, err = jose.NewSigner(s.key, new(jose.SignerOptions).WithType(jose.ContentType(kind))); err != nil {
			return "", err
		}
		s.byKind.Store(kind, forKind)
	}
	signed, err := forKind.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}
