package service

import (
	"cmp"
	"context"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// History is what was installed where, and what ran when.
type History struct{ *core }

// List lists attempts and installs by hand, newest first.
func (s History) List(ctx context.Context, by fleet.Operator, query fleet.HistoryQuery) (fleet.Page[fleet.Install], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Install], err error) {
		filter, err := v.historyFilter(query)
		below, cursorErr := parseCursor[store.HistoryCursor](query.Paging)
		if err := cmp.Or(err, cursorErr); err != nil {
			return page, err
		}
		rows, err := v.tx.History(filter, below, fetchSize(query.Paging))
		return pageOf(query.Paging, rows, func(row rollout.HistoryRow) string { return cursorFor(store.CursorOf(row)) }, v.install), err
	})
}

func (v view) historyFilter(query fleet.HistoryQuery) (filter store.HistoryFilter, err error) {
	if filter.Device = query.Device; query.Device != "" {
		if _, err := v.find(query.Device); err != nil {
			return filter, err
		}
	}
	if query.Campaign != "" {
		c, err := v.campaignNamed(query.Campaign)
		if err != nil {
			return filter, err
		}
		filter.Campaign = c.ID
	}
	since, sinceErr := parseSpan("since", query.Since, v.now)
	until, untilErr := parseSpan("until", query.Until, v.now)
	filter.Since, filter.Before = since.from, until.before
	filter.Selector, err = rollout.ParseSelector(query.Selector)
	return filter, cmp.Or(err, sinceErr, untilErr)
}

func (v view) install(row rollout.HistoryRow) fleet.Install {
	install := fleet.Install{
		Device: row.Device, Labels: row.Labels, ByHand: row.ByHand, FromVersion: row.FromVersion, ToVersion: row.ToVersion, SHA256: row.Bundle, Signer: row.Signer,
		StartedBy: row.StartedBy, ApprovedBy: row.ApprovedBy, ReleasedBy: row.ReleasedBy, At: row.At, FirstAt: row.FirstAt, DeviceTime: row.DeviceTime,
		Result: row.Result, Code: row.Code, Reason: row.Text, ReusedSlot: row.ReusedSlot, Rebuilt: row.Rebuilt,
		Effects: convertAll(row.Effects, func(effect rollout.EffectResult) fleet.EffectResult { return fleet.EffectResult(effect) }),
	}
	install.SignerVerified = row.Verified
	if c := v.state.Campaign(row.Campaign); c != nil {
		install.Campaign = c.Spec.Name
	}
	if !row.ByHand {
		install.Attempt = statement.AttemptID(row.Key)
	}
	return install
}

// Periods says what devices ran on a date or at a time. A page is of devices, and one may have several items or none.
func (s History) Periods(ctx context.Context, by fleet.Operator, query fleet.PeriodQuery) (fleet.Page[fleet.Period], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Period], err error) {
		filter, err := v.historyFilter(fleet.HistoryQuery{Selector: query.Selector, Device: query.Device})
		on, onErr := parseSpan("on", cmp.Or(query.On, " "), v.now)
		if err := cmp.Or(err, onErr); err != nil {
			return page, err
		}
		if query.Device != "" {
			filter.Selector = append(filter.Selector, rollout.Term{Key: protocol.KeyID, Values: []string{string(query.Device)}})
		}
		ids, err := v.tx.FindDevices(store.DeviceFilter{Selector: filter.Selector, WithRetired: true}, statement.DeviceID(query.After), fetchSize(query.Paging))
		if err != nil {
			return page, err
		}
		if size := pageSize(query.Paging); len(ids) > size {
			ids, page.Next = ids[:size], string(ids[size-1])
		}
		page.Items, err = v.periods(ids, on)
		return page, err
	})
}

func (v view) periods(ids []statement.DeviceID, on span) (periods []fleet.Period, err error) {
	rows, err := v.tx.Devices(ids...)
	if err != nil {
		return nil, err
	}
	changes, err := v.tx.ChangesOf(ids)
	seenAt, ofDevice := map[statement.DeviceID]time.Time{}, map[statement.DeviceID][]rollout.Change{}
	for _, row := range rows {
		seenAt[row.ID] = row.SeenAt
	}
	for _, change := range changes {
		ofDevice[change.Device] = append(ofDevice[change.Device], change)
	}
	for _, id := range ids {
		for _, p := range rollout.PeriodsIn(ofDevice[id], seenAt[id], on.from, on.before.Add(-time.Millisecond)) {
			periods = append(periods, fleet.Period{Device: id, Version: p.Version, SHA256: p.Bundle, FirstHeard: p.At, LastHeard: p.LastHeard, Certain: p.Heard})
		}
	}
	return periods, err
}
