package service

import (
	"crypto"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// signer signs payloads that package rollout has encoded.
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
	if s.key == nil {
		return "", reason.FleetFrozen.Because("the fleet has no signing key until its handover")
	}
	return statement.SignPayload(kind, payload, s.key)
}
