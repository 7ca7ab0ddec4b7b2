package service

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// IsOn reports whether the server serves hawkBit's device API.
func (s Hawkbit) IsOn() bool { return s.options.Hawkbit.Poll > 0 }

// Show is Get, with what the fleet knows of the device's hawkBit client.
func (s Devices) Show(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.DeviceDetail, error) {
		detail, err := v.detail(id)
		if err != nil {
			return detail, err
		}
		r, err := v.find(id)
		if err == nil {
			detail.Hawkbit = hawkbitClientOf(r)
		}
		return detail, err
	})
}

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

// ShowMembers is Members, and marks the successes of a campaign that counts what is only written.
func (s Campaigns) ShowMembers(ctx context.Context, by fleet.Operator, name string, query fleet.MemberQuery) (fleet.Page[fleet.Member], error) {
	page, err := s.Members(ctx, by, name, query)
	if err != nil {
		return page, err
	}
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Page[fleet.Member], error) {
		c, err := v.campaignNamed(name)
		if err != nil {
			return page, err
		}
		for i, member := range page.Items {
			page.Items[i].CountsWritten = c.Spec.CountWritten && member.Progress == rollout.Succeeded
		}
		return page, nil
	})
}
