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
	made, err := writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (made rollout.Assumption, err error) {
		if err := c.state.CheckNotFrozen(); err != nil {
			return made, err
		}
		if strings.TrimSpace(request.Selector) == "" && len(request.Devices) == 0 {
			return made, reason.BadRequest.Because("the assumption is about no device").Then("give a selector, such as all, or a list of devices")
		}
		selector, err := rollout.ParseSelector(request.Selector)
		if err != nil {
			return made, err
		}
		assumptions, err := c.state.Assumptions.With(rollout.Assumption{
			Assumption: statement.Assumption{Effect: request.Effect, Verdict: request.Verdict, By: by.Name, Reason: strings.TrimSpace(request.Reason)},
			Selector:   selector, Devices: request.Devices, At: c.now,
		})
		if err != nil {
			return made, err
		}
		made = assumptions.Standing[len(assumptions.Standing)-1]
		c.putAssumptions(assumptions)
		c.audit("effect.assume", made.Effect, "%s: %s", describeAssumption(made), made.Reason)
		return made, nil
	})
	if err != nil {
		return fleet.Assumed{}, err
	}
	return s.tellDevices(ctx, by, made, "stands")
}

// Withdraw ends an assumption. The doubts that it has answered stay answered.
func (s Effects) Withdraw(ctx context.Context, by fleet.Operator, number string) (fleet.Assumption, error) {
	withdrawn, err := writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (none rollout.Assumption, err error) {
		parsed, err := strconv.Atoi(number)
		if err != nil {
			return none, reason.BadRequest.Because("%q is not the number of an assumption", reason.Clip(number, 60)).Then("pawl-fleet effect assumptions")
		}
		assumptions, withdrawn, err := c.state.Assumptions.Without(parsed)
		if err != nil {
			return none, err
		}
		c.putAssumptions(assumptions)
		c.audit("effect.withdraw", withdrawn.Effect, "%s is withdrawn", describeAssumption(withdrawn))
		return withdrawn, nil
	})
	if err != nil {
		return fleet.Assumption{}, err
	}
	result, err := s.tellDevices(ctx, by, withdrawn, "is withdrawn")
	return result.Assumption, err
}

func (c *change) putAssumptions(assumptions rollout.Assumptions) {
	authority := c.authority
	authority.State.Assumptions = assumptions
	c.putAuthority(authority)
}

// tellDevices reconsiders the devices of an assumption that has changed, a batch in each commit.
// It only brings forward what each one's next report would do.
func (s Effects) tellDevices(ctx context.Context, by fleet.Operator, changed rollout.Assumption, state string) (fleet.Assumed, error) {
	ctx = context.WithoutCancel(ctx)
	result := fleet.Assumed{Assumption: apiAssumption(changed)}
	for after := statement.DeviceID(""); ; {
		ids, err := s.devicesAfter(ctx, changed, after)
		if err == nil && len(ids) > 0 {
			after = ids[len(ids)-1]
			err = s.write(ctx, by.Name, func(c *change) error { return c.tellBatch(changed, ids, &result) })
		}
		if err != nil {
			return fleet.Assumed{}, s.stoppedMidway(fmt.Sprintf("assumption %d %s, but some devices will hear of that only when they next report", changed.Number, state), err)
		}
		if len(ids) < jobBatch {
			return result, nil
		}
	}
}

// devicesAfter returns the next batch of the devices that an assumption may cover.
func (s Effects) devicesAfter(ctx context.Context, a rollout.Assumption, after statement.DeviceID) (ids []statement.DeviceID, err error) {
	if len(a.Devices) > 0 {
		first, _ := slices.BinarySearch(a.Devices, after+"\x00")
		return a.Devices[first:min(first+jobBatch, len(a.Devices))], nil
	}
	err = s.readAmong(ctx, s.operatorReads, func(v view) (err error) {
		ids, err = v.tx.FindDevices(store.DeviceFilter{Selector: a.Selector}, after, jobBatch)
		return err
	})
	return ids, err
}

func (c *change) tellBatch(changed rollout.Assumption, ids []statement.DeviceID, result *fleet.Assumed) error {
	if err := c.load(ids...); err != nil {
		return err
	}
	for _, id := range ids {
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
	return nil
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
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.FinishedEffect], err error) {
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
	return s.onDevice(ctx, by, operateInScope, id, func(c *change, r *store.Record) error {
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
