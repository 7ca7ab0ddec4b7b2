package service

import (
	"context"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

// ticksPerLook is how often a server looks for the needs that time alone brings about.
const ticksPerLook = 5

// needFacts reads sums and short lists, so its cost does not grow with the fleet. Its absences are those that were last found.
func (v view) needFacts() (facts rollout.NeedFacts, err error) {
	if facts.Open, err = v.tx.Needs(); err != nil {
		return facts, err
	}
	facts.Absences = v.state.KnownAbsences(facts.Open)
	if facts.Groups, err = store.CountNeeds(v.tx); err != nil {
		return facts, err
	}
	if facts.Webhooks, err = v.tx.Webhooks(); err != nil {
		return facts, err
	}
	if v.authority.Restores > 0 {
		if facts.SuspendedTokens, err = v.countSuspended(); err != nil {
			return facts, err
		}
	}
	inProgress := v.state.InProgress()
	if len(inProgress) == 0 {
		return facts, nil
	}
	if facts.Tallies, err = v.tx.Tallies(inProgress...); err != nil {
		return facts, err
	}
	facts.Replaced, err = store.CountReplaced(v.tx)
	return facts, err
}

// worded returns the needs with a device of each group in their reasons.
func (v view) worded(facts rollout.NeedFacts) (needs []rollout.Need, err error) {
	for i := range facts.Groups {
		group := &facts.Groups[i]
		if group.First, group.Text, err = v.tx.FirstWith(group.ID); err != nil {
			return nil, err
		}
	}
	return v.state.Needs(facts, v.now), nil
}

func (v view) needs() ([]rollout.Need, error) {
	facts, err := v.needFacts()
	if err != nil {
		return nil, err
	}
	return v.worded(facts)
}

func (v view) needsDiffer(facts rollout.NeedFacts) bool {
	needs := v.state.Needs(facts, v.now)
	return len(needs) != len(facts.Open) || len(rollout.NeedsMissing(needs, facts.Open)) > 0
}

// saveNeeds opens and closes needs, and stores the events of the change in its own commit.
func (c *change) saveNeeds(from *snapshot) error {
	if !c.touchesNeeds && !c.ownsState && len(c.audited) == 0 || !c.authority.Exists() {
		return nil
	}
	facts, err := c.needFacts()
	if err != nil {
		return err
	}
	if c.absences != nil {
		facts.Absences = *c.absences
	}
	needs := facts.Open
	if c.newNeeds = c.needsDiffer(facts); c.newNeeds {
		if needs, err = c.worded(facts); err != nil {
			return err
		}
		if err := c.tx.SaveNeeds(needs); err != nil {
			return err
		}
	}
	return c.tellWebhooks(facts.Webhooks, from, facts.Open, needs)
}

// lookForNeeds writes only if it finds another list than the saved one.
func (s *Service) lookForNeeds(ctx context.Context) error {
	var (
		facts  rollout.NeedFacts
		differ bool
	)
	// The first idle check-in ends a silence of the whole fleet, and would otherwise wait for its batch.
	if s.upkeep.quiet {
		if err := s.saveSeen(ctx); err != nil {
			return err
		}
	}
	if err := s.read(ctx, func(v view) (err error) {
		if facts, err = v.needFacts(); err != nil {
			return err
		}
		facts.Absences, err = v.absences(facts, s.upkeep.startedAt)
		differ = v.authority.Exists() && v.needsDiffer(facts)
		return err
	}); err != nil {
		return err
	}
	if s.upkeep.quiet = !facts.QuietSince.IsZero(); !differ {
		return nil
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		c.absences, c.touchesNeeds = &facts.Absences, true
		return nil
	})
}

func (v view) absences(facts rollout.NeedFacts, listeningSince time.Time) (found rollout.Absences, err error) {
	listening := rollout.Listening{Now: v.now, Since: listeningSince, Known: facts.Absences}
	if listening.Interval, listening.Expected, err = store.UsualInterval(v.tx); err != nil {
		return found, err
	}
	last, err := v.tx.DevicesBySeen(store.DeviceFilter{}, true, nil, 1)
	if err != nil {
		return found, err
	}
	if len(last) > 0 && listening.IsQuiet(last[0].At) {
		found.QuietSince = last[0].At
	}
	for _, id := range v.state.InProgress() {
		c := v.state.Campaign(id)
		awaited, waits := c.Awaited(facts.Tallies[id], v.now)
		if !waits {
			continue
		}
		heard, err := v.tx.HeardAmong(store.MemberFilter{Campaign: id, Wave: awaited.Wave, Progress: awaited.Steps}, listening.HeardSince(c))
		if err != nil {
			return found, err
		}
		if !heard {
			found.Unheard = append(found.Unheard, id)
		}
	}
	return found, nil
}

// sweepIfReplacing has a new campaign look at all its devices, and not only its first wave, if that may end an older one's need.
func (c *change) sweepIfReplacing(id rollout.ID) error {
	open, err := c.tx.Needs()
	if slices.ContainsFunc(open, func(need rollout.Need) bool { return need.Campaign != 0 && need.Campaign < id }) {
		c.sweeps = append(c.sweeps, rollout.Sweep{Campaign: id, Kind: rollout.SweepMembers, At: c.now})
	}
	return err
}

func apiNeed(need rollout.Need) fleet.Need { return fleet.Need(need) }
