package service

import (
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

// gateways are the gateway tokens, by the hashes of their secrets. Each replica holds them, since every poll shows one.
type gateways map[digest.SHA256]store.Token

func loadGateways(tx store.Tx) (gateways, error) {
	tokens, err := tx.Tokens()
	all := gateways{}
	for _, token := range tokens {
		if fleet.Role(token.Role) == fleet.Gateway {
			all[token.Hash] = token
		}
	}
	return all, err
}

// noteToken has the replicas read the gateway tokens again, if this is one.
func (c *change) noteToken(token store.Token) {
	if fleet.Role(token.Role) == fleet.Gateway {
		c.ownState()
		c.newGateways = true
	}
}

func (s *snapshot) proofOf(from Controller, now time.Time) rollout.HawkbitProof {
	proof := rollout.HawkbitProof{Certified: from.Certified}
	if from.TargetToken != "" {
		proof.Token = hashOf(from.TargetToken)
	}
	if from.GatewayToken == "" {
		return proof
	}
	if token, found := s.gateways[hashOf(from.GatewayToken)]; found && (view{now: now, authority: s.authority}).token(token).Status(now) == fleet.TokenValid {
		proof.Gateway = token.Name
	}
	return proof
}
