package service

import (
	"context"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// upkeep is what one Tick leaves for the next.
type upkeep struct {
	// listeningSince is when the replica last could not take reports. Until then, a device's silence was not its own fault.
	listeningSince time.Time
	seenSavedAt    time.Time
}

// Tick does what only time brings about: it saves idle check-ins, ends soaks and counts silent devices
// as failed. Every replica does it, and the first wins. After Start, the service calls it by itself.
func (s *Service) Tick(ctx context.Context) (err error) {
	if now := s.now(); now.Sub(s.upkeep.seenSavedAt) >= rollout.LastSeenLag-s.options.Tick {
		s.upkeep.seenSavedAt, err = now, s.saveSeen(ctx)
	}
	if err == nil {
		err = s.passTime(ctx, s.upkeep.listeningSince)
	}
	if err != nil {
		s.upkeep.listeningSince = s.now()
	}
	return err
}

// saveSeen writes the idle check-ins since the last time, many to a statement.
func (s *core) saveSeen(ctx context.Context) error {
	ids := s.replica.present(func(p *presence) bool { return p.seen.Swap(false) })
	slices.Sort(ids)
	for chunk := range slices.Chunk(ids, 5*recordsAtOnce) {
		if err := s.write(ctx, rollout.ByPolicy, func(c *change) error { return c.tx.MarkSeen(c.now, chunk) }); err != nil {
			return err
		}
	}
	return nil
}

// passTime writes only if a soak has ended or a device is overdue.
func (s *core) passTime(ctx context.Context, listeningSince time.Time) error {
	due := false
	if err := s.read(ctx, func(v view) error {
		overdue, err := v.tx.Overdue(v.now, listeningSince, 1)
		due = len(overdue) > 0 || len(v.state.SoaksEnded(v.now)) > 0
		return err
	}); err != nil || !due {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		c.stepping = c.state.SoaksEnded(c.now)
		overdue, err := c.tx.Overdue(c.now, listeningSince, recordsAtOnce)
		if err != nil {
			return err
		}
		if err := c.load(devicesOf(overdue)...); err != nil {
			return err
		}
		for _, member := range overdue {
			r := c.records[member.Device]
			if err := store.LoadMembers(c.tx, []rollout.ID{member.Campaign}, r); err != nil {
				return err
			}
			r.MarkSilent()
			c.addEvent(rollout.ByPolicy, r, reason.DeviceSilent.Because("the device began to install, and has now been silent for over %s", member.SilenceTimeout))
		}
		return nil
	})
}
