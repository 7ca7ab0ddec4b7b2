package memstore

import (
	"cmp"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// among returns what tells whether a device meets a selector. An empty one asks nothing.
func (t *tx) among(selector rollout.Selector) (meets func(statement.DeviceID) bool, err error) {
	if len(selector) == 0 {
		return func(statement.DeviceID) bool { return true }, nil
	}
	ids, err := t.selected(selector)
	return func(id statement.DeviceID) bool { return slices.Contains(ids, id) }, err
}

func (t *tx) CountsAmong(kind store.CountKind, among rollout.Selector) ([]store.Count[string], error) {
	return query(t, func() ([]store.Count[string], error) {
		if !slices.Contains([]store.CountKind{store.ByCondition, store.ByVersion, store.RetiredByVersion, store.ByQuestion, store.ByNeed}, kind) {
			return nil, nil
		}
		ids, err := t.selected(among)
		var keys []store.CountKey
		for _, id := range ids {
			keys = append(keys, t.devices[id].Counted...)
		}
		return sums(kind, keys), err
	})
}

func (t *tx) QueueAmong(among rollout.Selector, question rollout.Question, after store.QueueCursor, limit int) ([]store.QueueItem, error) {
	after.Question = cmp.Or(question, after.Question)
	return query(t, func() ([]store.QueueItem, error) {
		meets, err := t.among(among)
		return first(limit, t.queueWhere(func(at store.QueueCursor) bool {
			return meets(at.Device) && at.Question == cmp.Or(question, at.Question) && compareCursors(at, after) > 0
		})), err
	})
}

func (t *tx) FirstAmong(among rollout.Selector, id rollout.NeedID) (device statement.DeviceID, text string, err error) {
	device, err = query(t, func() (statement.DeviceID, error) {
		ids, err := t.selected(among)
		for _, each := range ids {
			if need, has := t.devices[each].need(id); has {
				text = need.Text
				return each, nil
			}
		}
		return "", err
	})
	return device, text, err
}
