package service

import (
	"context"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

const (
	// sweptAtOnce is how many devices one commit reconsiders. A sweep of no more is done at once.
	sweptAtOnce = 500
	// sweepDelay lets the devices that wait have their answers first.
	sweepDelay = 2 * time.Second
	// startAbandonedAfter is when another replica takes up a campaign's start that has not gone on.
	startAbandonedAfter = 30 * time.Second
)

func (v view) sweepOf(campaign rollout.ID) (sweep rollout.Sweep, found bool, err error) {
	sweeps, err := v.tx.Sweeps()
	if i := slices.IndexFunc(sweeps, func(s rollout.Sweep) bool { return s.Campaign == campaign }); i >= 0 {
		return sweeps[i], true, err
	}
	return sweep, false, err
}

// stop commits a cancel or a recall, and returns the campaign that it names. That commit writes
// nothing for any device, so it gets through a full disk, and nothing about a device can fail it.
func (s *core) stop(ctx context.Context, by fleet.Operator, needs fleet.Access, do func(*change) (rollout.ID, error)) (fleet.Campaign, error) {
	var sweeps []rollout.Sweep
	id, err := writeAs(ctx, s, by, needs, func(c *change) (rollout.ID, error) {
		c.isStop = true
		id, err := do(c)
		sweeps = c.sweeps
		return id, err
	})
	if err != nil {
		return fleet.Campaign{}, err
	}
	if len(sweeps) > 0 && s.canWrite() {
		// If this fails, the sweeps are still due.
		_ = s.write(ctx, rollout.ByPolicy, func(c *change) error {
			c.sweeps = sweeps
			return nil
		})
	}
	return readAs(ctx, s, by, readInScope, func(v view) (fleet.Campaign, error) { return v.campaign(id) })
}

// beginSweep does a small sweep at once, and leaves a large one to the background.
func (c *change) beginSweep(sweep rollout.Sweep) error {
	earlier, unfinished, err := c.sweepOf(sweep.Campaign)
	if err != nil {
		return err
	}
	if unfinished {
		sweep = sweep.And(earlier)
	}
	size, err := c.sizeOf(sweep)
	switch {
	case err != nil:
		return err
	case size > sweptAtOnce || c.isStop:
		return c.tx.SaveSweep(sweep)
	}
	return c.sweepOn(sweep)
}

func (v view) sizeOf(sweep rollout.Sweep) (int, error) {
	if sweep.Kind == rollout.SweepFleet {
		return store.CountDevices(v.tx)
	}
	tallies, err := v.tx.Tallies(sweep.Campaign)
	if sweep.Wave != 0 {
		return tallies[sweep.Campaign][sweep.Wave].Sum(rollout.SweptSteps()...), err
	}
	return tallies[sweep.Campaign].Total().Sum(rollout.SweptSteps()...), err
}

// sweepOn reconsiders a sweep's next batch.
func (c *change) sweepOn(sweep rollout.Sweep) error {
	ids, err := c.nextSwept(sweep, sweptAtOnce+1)
	batch := ids[:min(len(ids), sweptAtOnce)]
	if err == nil {
		err = c.load(batch...)
	}
	if err == nil {
		err = c.flush()
	}
	if err != nil {
		return err
	}
	if len(batch) < len(ids) {
		sweep.After = batch[len(batch)-1]
		return c.tx.SaveSweep(sweep)
	}
	if recall := c.state.Campaign(sweep.Campaign).Clone(); sweep.Kind == rollout.SweepFleet {
		recall.Recall.Counted = true
		c.putCampaign(recall)
	}
	return c.tx.EndSweep(sweep.Campaign)
}

func (v view) nextSwept(sweep rollout.Sweep, limit int) ([]statement.DeviceID, error) {
	if sweep.Kind == rollout.SweepFleet {
		return v.tx.FindDevices(store.DeviceFilter{}, sweep.After, limit)
	}
	members, err := v.tx.Members(store.MemberFilter{Campaign: sweep.Campaign, Wave: sweep.Wave, Progress: rollout.SweptSteps()}, sweep.After, limit)
	return devicesOf(members), err
}

// Sweep works off the sweeps that are due, a batch of each in turn. Any replica may go on with any.
func (s *Service) Sweep(ctx context.Context) error {
	for {
		var due []rollout.Sweep
		err := s.read(ctx, func(v view) (err error) {
			due, err = v.tx.Sweeps()
			due = slices.DeleteFunc(due, func(sweep rollout.Sweep) bool { return !isDue(sweep, v.now) })
			return err
		})
		if err != nil || len(due) == 0 {
			return err
		}
		for _, sweep := range due {
			if err := s.sweepOnce(ctx, sweep); err != nil {
				return err
			}
		}
	}
}

func isDue(sweep rollout.Sweep, now time.Time) bool {
	if sweep.Kind == rollout.SweepStart {
		return now.Sub(sweep.At) >= startAbandonedAfter
	}
	return now.Sub(sweep.At).Abs() >= sweepDelay
}

func (s *core) sweepOnce(ctx context.Context, seen rollout.Sweep) error {
	if seen.Kind == rollout.SweepStart {
		return s.resumeStart(ctx, seen)
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		sweep, found, err := c.sweepOf(seen.Campaign)
		if err != nil || !found {
			return err
		}
		return c.sweepOn(sweep)
	})
}
