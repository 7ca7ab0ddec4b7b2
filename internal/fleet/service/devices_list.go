package service

import (
	"cmp"
	"context"
	"math"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// countedAtOnce is where the count of a list stops, unless sums give it or it is asked for in full.
const countedAtOnce = 1000

// List lists devices.
func (s Devices) List(ctx context.Context, by fleet.Operator, query fleet.DeviceQuery) (fleet.Page[fleet.Device], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Device], err error) {
		filter, err := v.deviceFilter(query)
		if err != nil {
			return page, err
		}
		found, err := v.findPage(filter, query)
		if err != nil {
			return page, err
		}
		records, err := v.records(convertAll(found, func(c store.Contact) statement.DeviceID { return c.Device })...)
		if err != nil {
			return page, err
		}
		page = pageOf(query.Paging, found, func(c store.Contact) string {
			if query.Sort == "" {
				return string(c.Device)
			}
			return cursorFor(c)
		}, func(c store.Contact) fleet.Device {
			return v.device(records[c.Device], v.state.Goal(records[c.Device].Device, v.now))
		})
		switch {
		case query.After != "" && !query.Count:
		case query.After == "" && page.Next == "":
			page.Total = new(len(page.Items))
		default:
			page.Total = new(int)
			*page.Total, page.AtLeast, err = v.count(filter, query)
		}
		return page, err
	})
}

func (v view) findPage(filter store.DeviceFilter, query fleet.DeviceQuery) ([]store.Contact, error) {
	if query.Sort == "" {
		ids, err := v.tx.FindDevices(filter, statement.DeviceID(query.After), fetchSize(query.Paging))
		return convertAll(ids, func(id statement.DeviceID) store.Contact { return store.Contact{Device: id} }), err
	}
	after, err := parseCursor[store.Contact](query.Paging)
	if err := cmp.Or(checkAmong("sort", query.Sort, []fleet.DeviceOrder{fleet.OldestContact, fleet.NewestContact}), err); err != nil {
		return nil, err
	}
	return v.tx.DevicesBySeen(filter, query.Sort == fleet.NewestContact, after, fetchSize(query.Paging))
}

func (v view) count(filter store.DeviceFilter, query fleet.DeviceQuery) (devices int, atLeast bool, err error) {
	if onlyCondition := (fleet.DeviceQuery{Condition: query.Condition, Attention: query.Attention}); query.Among() == onlyCondition.Among() && query.Condition != rollout.ConditionRetired {
		conditions, err := store.CountConditions(v.tx)
		for condition, n := range conditions {
			if condition == cmp.Or(query.Condition, condition) && (!query.Attention || condition.NeedsAttention()) {
				devices += n
			}
		}
		return devices, false, err
	}
	limit := countedAtOnce
	if query.Count {
		limit = math.MaxInt32 - 1
	}
	devices, err = v.tx.CountMatching(filter, limit+1)
	return min(devices, limit), devices > limit, err
}

func (v view) deviceFilter(query fleet.DeviceQuery) (filter store.DeviceFilter, err error) {
	filter = store.DeviceFilter{
		Search: strings.TrimSpace(query.Search), Condition: query.Condition, Attention: query.Attention, Ahead: query.Ahead, Need: rollout.NeedID(query.Need),
	}
	switch query.Epoch {
	case "":
	case fleet.PastEpochs:
		filter.Epochs = []statement.Epoch{}
		for _, past := range v.state.Past {
			filter.Epochs = append(filter.Epochs, past.Trust.Epoch)
		}
	default:
		filter.Epochs = []statement.Epoch{statement.Epoch(query.Epoch)}
	}
	var beforeErr, sinceErr error
	filter.SeenBefore, beforeErr = ago("not_seen_for", query.NotSeenFor, v.now)
	filter.SeenSince, sinceErr = ago("seen_within", query.SeenWithin, v.now)
	filter.Selector, err = rollout.ParseSelector(query.Selector)
	return filter, cmp.Or(err, beforeErr, sinceErr, checkAmong("condition", query.Condition, append(rollout.Conditions(), rollout.ConditionRetired)))
}

// among lists, in order, all the devices that a list's query picks. condition stands in if it names none.
func (v view) among(among string, condition rollout.Condition) ([]statement.DeviceID, error) {
	query, err := fleet.ParseAmong(among)
	if err != nil {
		return nil, err
	}
	query.Condition = cmp.Or(query.Condition, condition)
	filter, err := v.deviceFilter(query)
	if err != nil {
		return nil, err
	}
	return v.tx.FindDevices(filter, "", math.MaxInt32)
}
