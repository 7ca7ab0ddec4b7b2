package service

import (
	"pawl/internal/fleet"
	"pawl/internal/fleet/store"
)

// IsOn reports whether the server serves hawkBit's device API.
func (s Hawkbit) IsOn() bool { return s.options.Hawkbit.Poll > 0 }

func hawkbitClientOf(r *store.Record) *fleet.HawkbitClient {
	if !r.Hawkbit.Known {
		return nil
	}
	client := &fleet.HawkbitClient{InUse: r.UsesHawkbit(), HasToken: r.Hawkbit.TokenHash != "", Action: r.Hawkbit.Action.ID}
	if client.InUse {
		client.Attributes = r.Hawkbit.Attributes
	}
	return client
}
