package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// exportBatch is how many devices one commit exports, for which a stop may have to wait.
const exportBatch = 200

var errNoStatements = reason.WrongState.Because("the device has a hawkBit client, which takes no signed statement").Then("let it poll the server")

// Export is Statements for a page of the devices that a selector picks.
func (s Devices) Export(ctx context.Context, by fleet.Operator, asked fleet.ExportRequest) (fleet.Page[fleet.Export], error) {
	return writeBatchAs(ctx, s.core, by, operateInScope, func(c *change) (page fleet.Page[fleet.Export], err error) {
		if strings.TrimSpace(asked.Selector) == "" {
			return page, reason.BadRequest.Because("the export has no selector").Then("for every device, give the selector all")
		}
		filter, err := c.deviceFilter(fleet.DeviceQuery{Selector: asked.Selector})
		if err = cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return page, err
		}
		ids, err := c.narrowed().tx.FindDevices(filter, statement.DeviceID(asked.After), exportBatch+1)
		if err != nil {
			return page, err
		}
		if len(ids) > exportBatch {
			ids = ids[:exportBatch]
			page.Next = string(ids[exportBatch-1])
		}
		page.Items, err = c.export(ids...)
		return page, err
	})
}

// Statements returns what the device would be told now, whether or not it has heard it. From then on it has been given that.
func (s Devices) Statements(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.Statements, error) {
	return writeAs(ctx, s.core, by, operateInScope, func(c *change) (none fleet.Statements, err error) {
		if err := c.state.CheckNotFrozen(); err != nil {
			return none, err
		}
		exports, err := c.export(id)
		if err != nil {
			return none, err
		}
		if why := exports[0].NoIntent; why == errNoStatements || why != nil && why.Code == reason.UnknownBoard {
			return none, why
		}
		return exports[0].Statements, nil
	})
}

// export stores the devices' assignments, and signs what each is to hear.
func (c *change) export(ids ...statement.DeviceID) (exports []fleet.Export, err error) {
	if err := c.assign(ids...); err != nil || len(ids) == 0 {
		return nil, err
	}
	records, err := c.view.records(ids...)
	if err != nil {
		return nil, err
	}
	shown := c.narrowed()
	for _, id := range ids {
		r := records[id]
		if r == nil {
			return nil, noDevice(id)
		}
		if r.UsesHawkbit() {
			exports = append(exports, fleet.Export{Device: id, NoIntent: errNoStatements})
			continue
		}
		goal := c.state.Goal(r.Device, c.now)
		messages, export := c.state.Answer(r.Device, goal, c.now).Messages, fleet.Export{Device: id}
		if !slices.ContainsFunc(messages, func(m rollout.Message) bool { return m.Kind == statement.KindIntent }) {
			export.NoIntent = shown.whyNoIntent(r.Device, goal)
		}
		if export.Deliveries, err = c.signer.deliver(messages); err != nil {
			return nil, err
		}
		exports = append(exports, export)
	}
	return exports, nil
}

func (v view) whyNoIntent(d *rollout.Device, goal rollout.Goal) *reason.Reason {
	if goal.Action == rollout.ActionHold && goal.Why.Code == reason.UnknownBoard {
		return goal.Why
	}
	detail := fleet.DeviceDetail{Goal: goal.Action, Why: *v.state.Explain(d, goal, v.now), Upcoming: v.assignment(v.state.Upcoming(d, goal, v.now))}
	return &reason.Reason{Code: detail.Why.Code, Text: detail.WhyNoIntent()}
}
