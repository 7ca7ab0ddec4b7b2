package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// Devices lists devices in order of id.
func (s *Service) Devices(ctx context.Context, by Operator, query DeviceQuery) (Page[Device], error) {
	return look(ctx, s, by, Read, func(v view) (page Page[Device], err error) {
		filter := store.DeviceFilter{Search: strings.TrimSpace(query.Search), Condition: query.Condition, Attention: query.Attention, Ahead: query.Ahead}
		if filter.Selector, err = rollout.ParseSelector(query.Selector); err != nil {
			return page, err
		}
		if err := checkAmong("condition", query.Condition, rollout.Conditions()); err != nil {
			return page, err
		}
		ids := v.tx.FindDevices(filter, statement.DeviceID(query.After), query.fetch())
		records := v.tx.Records(ids...)
		return pageOf(query.Paging, ids,
			func(id statement.DeviceID) string { return string(id) },
			func(id statement.DeviceID) Device { return v.device(records[id]) }), nil
	})
}

func (v view) device(r *store.Record) Device {
	if r == nil { // The transaction has failed.
		return Device{}
	}
	status := r.Status()
	device := Device{
		ID: r.ID, Labels: r.Labels(), Condition: r.Condition(), Version: status.Observed.Version, Compatible: status.Observed.Compatible,
		Epoch: status.Epoch, Campaign: r.Campaign, SeenAt: r.SeenAt,
	}
	switch last, doubts := r.LastAttempt(), status.Ledger.Attention; {
	case status.Hold != nil:
		device.Note = *status.Hold
	case len(doubts) > 0:
		device.Note = doubts[0].Text
	case last != nil:
		device.Note = last.Text
	}
	if r.Report != nil && !r.Revoked {
		device.Online = !v.now.After(r.CheckInDue())
	}
	return device
}

// Device returns all that the fleet knows of one.
func (s *Service) Device(ctx context.Context, by Operator, id statement.DeviceID) (DeviceDetail, error) {
	return look(ctx, s, by, Read, func(v view) (DeviceDetail, error) { return v.detail(id) })
}

func (v view) detail(id statement.DeviceID) (DeviceDetail, error) {
	r := v.tx.Records(id)[id]
	if r == nil {
		return DeviceDetail{}, noDevice(id)
	}
	upcoming := v.upcoming(r)
	detail := DeviceDetail{
		Device: v.device(r), Why: *v.world.Explain(r.Device, r.Member(), upcoming), Active: r.ActiveAttempt(),
		Desired: v.assignment(r, r.Member()), Upcoming: v.assignment(r, upcoming),
		Queue: v.tx.QueueOf(id), AssignedLabels: r.AssignedLabels, Fingerprint: r.Fingerprint(), EnrolledAt: r.EnrolledAt,
	}
	if r.Report != nil {
		detail.Status, detail.Agent = &r.Report.Status, r.Report.Agent
	}
	return detail, nil
}

// upcoming is the device's place in the newest campaign that has yet to reach it, or zero.
func (v view) upcoming(r *store.Record) rollout.Member {
	v.tx.LoadMembers(v.world.CampaignsAbove(r.Device), r)
	return v.world.Upcoming(r.Device, r.Members)
}

func (v view) assignment(r *store.Record, target rollout.Member) *Assignment {
	c := v.world.Campaign(target.Campaign)
	if c == nil {
		return nil
	}
	due := v.world.DueGeneration(c, v.world.Position(r.Device, target))
	return &Assignment{
		Campaign: c.ID, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Wave: target.Wave, Progress: target.Progress,
		Generation: due, Bundle: v.bundle(c.Intent(v.world.Trust.Domain, due, target).Artifact.SHA256),
	}
}

// Timeline lists what has happened to a device, newest first.
func (s *Service) Timeline(ctx context.Context, by Operator, id statement.DeviceID, paging Paging) (Page[Event], error) {
	return look(ctx, s, by, Read, func(v view) (Page[Event], error) {
		below, err := paging.below()
		if err != nil {
			return Page[Event]{}, err
		}
		events := v.tx.Timeline(id, below, paging.fetch())
		if len(events) == 0 && v.tx.Records(id)[id] == nil {
			return Page[Event]{}, noDevice(id)
		}
		return numberedPage(paging, events), nil
	})
}

// Statements returns what the device would be told now, whether or not it has heard it.
func (s *Service) Statements(ctx context.Context, by Operator, id statement.DeviceID) (Statements, error) {
	return look(ctx, s, by, Operate, func(v view) (Statements, error) {
		r := v.tx.Records(id)[id]
		if r == nil {
			return Statements{}, noDevice(id)
		}
		position := v.world.Position(r.Device, r.Member())
		if r.Report == nil {
			position = v.world.OfflinePosition(position.Member)
		}
		if err := v.world.CheckNotFrozen(); err != nil {
			return Statements{}, err
		}
		deliveries, err := v.signer.deliver(v.world.Messages(position))
		return Statements{Deliveries: deliveries}, err
	})
}

// onDevice runs an operator's change to one device, and returns the device as that leaves it.
func (s *Service) onDevice(ctx context.Context, by Operator, needs Role, id statement.DeviceID, do func(*change, *store.Record) error) (DeviceDetail, error) {
	return act(ctx, s, by, needs, func(c *change) (DeviceDetail, error) {
		r, err := c.record(id)
		if err == nil {
			err = do(c, r)
		}
		if err != nil {
			return DeviceDetail{}, err
		}
		c.settle()
		return c.detail(id)
	})
}

// Label edits the operators' labels, which may bring the device into a campaign.
func (s *Service) Label(ctx context.Context, by Operator, id statement.DeviceID, edit LabelChange) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Operate, id, func(c *change, r *store.Record) error {
		changed, err := r.Relabel(edit.Set, edit.Remove)
		if changed {
			c.note(r, "device.label", "its labels are now: %s", spellLabels(r.AssignedLabels))
		}
		return err
	})
}

func spellLabels(labels map[string]string) string {
	if len(labels) == 0 {
		return "none"
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}

// RevokeDevice shuts a device out. An intent that it has accepted stays with it.
func (s *Service) RevokeDevice(ctx context.Context, by Operator, id statement.DeviceID) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Admin, id, func(c *change, r *store.Record) error {
		if r.Revoke() {
			c.note(r, "device.revoke", "its credential is revoked")
		}
		return nil
	})
}
