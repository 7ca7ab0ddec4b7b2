package service

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// unknownSampleSize is how many unknown ids an answer names.
const unknownSampleSize = 5

// Effects is what operators say about effects ahead of any question.
type Effects struct{ *core }

// Assumptions lists those that stand, oldest first.
func (s Effects) Assumptions(ctx context.Context, by fleet.Operator) (fleet.Page[fleet.Assumption], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Page[fleet.Assumption], error) {
		return fleet.Page[fleet.Assumption]{Items: convertAll(v.state.Assumptions.Standing, apiAssumption)}, nil
	})
}

// Assume answers a doubt about the past on each device, now or when it arises.
func (s Effects) Assume(ctx context.Context, by fleet.Operator, request fleet.AssumptionRequest) (fleet.Assumed, error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (result fleet.Assumed, err error) {
		if err := c.state.CheckNotFrozen(); err != nil {
			return result, err
		}
		if strings.TrimSpace(request.Selector) == "" && len(request.Devices) == 0 {
			return result, reason.BadRequest.Because("the assumption is about no device").Then("give a selector, such as all, or a list of devices")
		}
		selector, err := rollout.ParseSelector(request.Selector)
		if err != nil {
			return result, err
		}
		assumptions, err := c.state.Assumptions.With(rollout.Assumption{
			Assumption: statement.Assumption{Effect: request.Effect, Verdict: request.Verdict, By: by.Name, Reason: strings.TrimSpace(request.Reason)},
			Selector:   selector, Devices: request.Devices, At: c.now,
		})
		if err != nil {
			return result, err
		}
		made := assumptions.Standing[len(assumptions.Standing)-1]
		result, err = c.putAssumptions(assumptions, made)
		c.audit("effect.assume", made.Effect, "%s: %s", describeAssumption(made), made.Reason)
		return result, err
	})
}

// Withdraw ends an assumption. The doubts that it has answered stay answered.
func (s Effects) Withdraw(ctx context.Context, by fleet.Operator, number string) (fleet.Assumption, error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (none fleet.Assumption, err error) {
		parsed, err := strconv.Atoi(number)
		if err != nil {
			return none, reason.BadRequest.Because("%q is not the number of an assumption", reason.Clip(number, 60)).Then("pawl-fleet effect assumptions")
		}
		assumptions, withdrawn, err := c.state.Assumptions.Without(parsed)
		if err != nil {
			return none, err
		}
		result, err := c.putAssumptions(assumptions, withdrawn)
		c.audit("effect.withdraw", withdrawn.Effect, "%s is withdrawn", describeAssumption(withdrawn))
		return result.Assumption, err
	})
}

// putAssumptions saves the assumptions, and reconsiders the devices of the one that changed.
func (c *change) putAssumptions(assumptions rollout.Assumptions, changed rollout.Assumption) (fleet.Assumed, error) {
	authority := c.authority
	authority.State.Assumptions = assumptions
	c.putAuthority(authority)

	result, ids := fleet.Assumed{Assumption: apiAssumption(changed)}, changed.Devices
	if len(ids) == 0 {
		candidates, err := c.tx.Candidates(changed.Selector)
		if err != nil {
			return result, err
		}
		ids = convertAll(candidates, func(candidate rollout.Candidate) statement.DeviceID { return candidate.ID })
	}
	for batch := range slices.Chunk(ids, recordsAtOnce) {
		if err := c.load(batch...); err != nil {
			return result, err
		}
		for _, id := range batch {
			switch r := c.records[id]; {
			case r == nil:
				if result.Unknown++; result.Unknown <= unknownSampleSize {
					result.UnknownSample = append(result.UnknownSample, id)
				}
			case changed.Covers(r.Device):
				result.Devices++
				if c.applyAssumptions(r) {
					result.Answered++
				}
			}
		}
		if err := c.flush(); err != nil {
			return result, err
		}
	}
	return result, nil
}

// applyAssumptions reports whether they answer a doubt that the device has reported.
// That goes to its timeline only: the audit log has the assumption, once.
func (c *change) applyAssumptions(r *store.Record) bool {
	answering := c.state.ApplyAssumptions(r.Device, c.now)
	for _, a := range answering {
		c.addEvent(a.By, r, reason.FleetActed.Because("assumption %d answers the doubt about effect %s with %s: %s", a.Number, a.Effect, a.Verdict, a.Reason))
	}
	return len(answering) > 0
}

func describeAssumption(a rollout.Assumption) string {
	among := ""
	if len(a.Devices) > 0 {
		among = fmt.Sprintf(" of %d listed devices", len(a.Devices))
	}
	return fmt.Sprintf("assumption %d, %s on %s%s", a.Number, a.Verdict, a.Selector, among)
}

func apiAssumption(a rollout.Assumption) fleet.Assumption {
	return fleet.Assumption{
		Number: a.Number, Effect: a.Effect, Verdict: a.Verdict, Selector: a.Selector.String(), Listed: len(a.Devices),
		By: a.By, Reason: a.Reason, At: a.At, Suspended: a.Suspended,
	}
}

// Finished lists the effects that a device can be told to do again.
func (s Effects) Finished(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.Page[fleet.FinishedEffect], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (page fleet.Page[fleet.FinishedEffect], err error) {
		r, err := v.find(id)
		if err != nil {
			return page, err
		}
		page.Items = convertAll(r.Finished(), func(e protocol.FinishedEffect) fleet.FinishedEffect {
			return fleet.FinishedEffect{Name: e.Name, Key: e.Key, Dispatch: e.Dispatch, RedoBy: r.RedoOrderedBy(e.Key)}
		})
		return page, nil
	})
}

// Redo sends one device a signed order to do a finished effect again.
func (s Effects) Redo(ctx context.Context, by fleet.Operator, id statement.DeviceID, request fleet.RedoRequest) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, fleet.Operate, id, func(c *change, r *store.Record) error {
		if err := c.state.CheckNotFrozen(); err != nil {
			return err
		}
		why := strings.TrimSpace(request.Reason)
		effect, err := c.state.Redo(r.Device, request.Effect, by.Name, why)
		if effect != nil {
			c.note(r, "effect.redo", "effect %s, key %s, is to be done again: %s", effect.Name, effect.Key, why)
		}
		return err
	})
}
