package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
)

// endOfTime is later than any device is due.
var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// upkeep is what one Tick leaves for the next.
type upkeep struct {
	startedAt, seenSavedAt, lookedAt time.Time
	// quiet is whether the last look found every device overdue.
	quiet bool
}

// Tick does what only time brings about: it saves idle check-ins, ends soaks, counts silent devices as failed,
// looks for needs and works off sweeps. Every replica does it, and the first wins. After Start, the service does it by itself.
func (s *Service) Tick(ctx context.Context) error {
	if err := s.keepTime(ctx); err != nil {
		return err
	}
	return s.Sweep(ctx)
}

func (s *Service) keepTime(ctx context.Context) error {
	if now := s.now(); now.Sub(s.upkeep.seenSavedAt) >= rollout.LastSeenLag-s.options.Tick {
		if err := s.saveSeen(ctx); err != nil {
			return err
		}
		s.upkeep.seenSavedAt = now
	}
	if err := s.passTime(ctx); err != nil || s.now().Sub(s.upkeep.lookedAt).Abs() < ticksPerLook*min(s.options.Tick, time.Second) {
		return err
	}
	s.upkeep.lookedAt = s.now()
	return s.lookForNeeds(ctx)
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

// passTime writes only while a device may fall silent, or if a campaign can move on.
func (s *core) passTime(ctx context.Context) error {
	due := false
	if err := s.read(ctx, func(v view) error {
		awaited, err := v.tx.Due(endOfTime, 1)
		if err != nil {
			return err
		}
		soaked, roomy, err := v.timed()
		due = len(awaited)+len(soaked)+len(roomy) > 0
		return err
	}); err != nil || !due {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		soaked, roomy, err := c.timed()
		if c.stepping = soaked; err != nil {
			return err
		}
		for _, id := range roomy {
			campaign := c.state.Campaign(id).Clone()
			campaign.Full = false
			c.putCampaign(campaign)
		}
		if err := c.noteListening(); err != nil {
			return err
		}
		return c.checkSilence()
	})
}

// timed lists the campaigns whose soak is over, and the full ones that have room again.
func (v view) timed() (soaked, roomy []rollout.ID, err error) {
	soaked, full := v.state.Timed(v.now)
	if len(full) == 0 {
		return soaked, nil, nil
	}
	tallies, err := v.tx.Tallies(full...)
	return soaked, slices.DeleteFunc(full, func(id rollout.ID) bool { return v.state.Campaign(id).Room(tallies[id]) <= 0 }), err
}

// noteListening stores an outage if no replica has done this lately, whatever kept them from it.
func (c *change) noteListening() error {
	last, err := c.tx.ListenedAt()
	if err != nil {
		return err
	}
	if last = cmp.Or(last, time.Unix(0, 0).UTC()); c.now.Sub(last) > c.options.OutageAfter {
		authority := c.authority
		authority.State = authority.State.WithOutage(rollout.Outage{From: last, To: c.now})
		c.putAuthority(authority)
	}
	return c.tx.SaveListenedAt(c.now)
}

func (c *change) checkSilence() error {
	due, err := c.tx.Due(c.now, recordsAtOnce)
	if err == nil {
		err = c.load(due...)
	}
	if err != nil {
		return err
	}
	for _, id := range due {
		if why := c.state.CheckSilence(c.records[id].Device, c.now); why != nil {
			c.addEvent(rollout.ByPolicy, c.records[id], why)
		}
	}
	return nil
}
