package memstore

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

type device struct {
	store.Summary
	lastEvent int64
	events    []store.Numbered[store.Event]
	history   []rollout.HistoryRow
	changes   []rollout.Change
	// askedAt is when each of its questions arose.
	askedAt map[store.QuestionKey]time.Time
}

func (t *tx) row(id statement.DeviceID) store.DeviceRow {
	d := t.devices[id]
	return store.DeviceRow{ID: id, Oldest: d.Oldest, SeenAt: d.SeenAt, DueAt: d.DueAt, LastEvent: d.lastEvent, Doc: d.Doc}
}

func (t *tx) Devices(ids ...statement.DeviceID) ([]store.DeviceRow, error) {
	return query(t, func() (rows []store.DeviceRow, _ error) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if _, exists := t.devices[id]; exists {
				rows = append(rows, t.row(id))
			}
		}
		return rows, nil
	})
}

func (t *tx) Save(now time.Time, batch store.Batch) error {
	return t.exec(func() error {
		for _, change := range batch.Devices {
			t.devices[change.ID] = t.devices[change.ID].after(change, now)
			if sum := change.After.Reconcile; sum != "" {
				t.issued[sum] = true
			}
		}
		t.saveRows(batch)
		t.saveHistory(batch)
		return nil
	})
}

func (d device) after(change store.DeviceChange, now time.Time) device {
	next := device{Summary: *change.After, lastEvent: change.LastEvent, history: d.history, changes: d.changes, askedAt: map[store.QuestionKey]time.Time{}}
	next.events = slices.DeleteFunc(slices.Concat(d.events, change.Events), func(event store.Numbered[store.Event]) bool {
		return event.Number <= change.DropEventsUpTo
	})
	for key := range next.Questions {
		next.askedAt[key] = cmp.Or(d.askedAt[key], now)
	}
	return next
}

func (t *tx) MarkSeen(at time.Time, ids []statement.DeviceID) error {
	return t.exec(func() error {
		for _, id := range ids {
			if d, exists := t.devices[id]; exists && d.SeenAt.Before(at) {
				d.SeenAt = at
				t.devices[id] = d
			}
		}
		return nil
	})
}

func (t *tx) Due(by time.Time, limit int) ([]statement.DeviceID, error) {
	return query(t, func() (ids []statement.DeviceID, _ error) {
		for id, d := range t.devices {
			if !d.DueAt.IsZero() && !d.DueAt.After(by) {
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids, func(a, b statement.DeviceID) int {
			return cmp.Or(t.devices[a].DueAt.Compare(t.devices[b].DueAt), cmp.Compare(a, b))
		})
		return first(limit, ids), nil
	})
}

func (t *tx) matching(filter store.DeviceFilter) ([]statement.DeviceID, error) {
	ids, err := t.selected(filter.Selector)
	return slices.DeleteFunc(ids, func(id statement.DeviceID) bool {
		return !containsFolded(string(id), filter.Search) || !t.devices[id].passes(filter)
	}), err
}

func (t *tx) FindDevices(filter store.DeviceFilter, after statement.DeviceID, limit int) ([]statement.DeviceID, error) {
	return query(t, func() ([]statement.DeviceID, error) {
		ids, err := t.matching(filter)
		return first(limit, slices.DeleteFunc(ids, func(id statement.DeviceID) bool { return id <= after })), err
	})
}

func (t *tx) CountMatching(filter store.DeviceFilter, limit int) (int, error) {
	return query(t, func() (int, error) {
		ids, err := t.matching(filter)
		return min(len(ids), limit), err
	})
}

func (t *tx) DevicesBySeen(filter store.DeviceFilter, newestFirst bool, after *store.Contact, limit int) ([]store.Contact, error) {
	compare := func(a, b store.Contact) int {
		if newestFirst {
			a, b = b, a
		}
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Device, b.Device))
	}
	return query(t, func() (contacts []store.Contact, err error) {
		ids, err := t.matching(filter)
		for _, id := range ids {
			if contact := (store.Contact{At: t.devices[id].SeenAt, Device: id}); after == nil || compare(contact, *after) > 0 {
				contacts = append(contacts, contact)
			}
		}
		slices.SortFunc(contacts, compare)
		return first(limit, contacts), err
	})
}

func (d device) passes(filter store.DeviceFilter) bool {
	_, hasNeed := d.need(filter.Need)
	switch {
	case filter.HidesRetired() && d.Condition == rollout.ConditionRetired, filter.Condition != "" && d.Condition != filter.Condition:
		return false
	case filter.Attention && !d.Condition.NeedsAttention(), filter.Ahead && !d.Ahead, filter.Need != "" && !hasNeed:
		return false
	case filter.Epochs != nil && !slices.Contains(filter.Epochs, d.Epoch):
		return false
	}
	return !d.SeenAt.Before(filter.SeenSince) && (filter.SeenBefore.IsZero() || d.SeenAt.Before(filter.SeenBefore))
}

func (t *tx) Candidates(selector rollout.Selector) ([]rollout.Candidate, error) {
	return query(t, func() (candidates []rollout.Candidate, err error) {
		ids, err := t.selected(selector)
		for _, id := range ids {
			if d := t.devices[id]; d.Condition != rollout.ConditionRevoked && d.Condition != rollout.ConditionRetired {
				candidates = append(candidates, rollout.Candidate{
					ID: id, Version: d.Version, Compatible: d.Compatible, SeenAt: d.SeenAt, Unseen: d.Condition == rollout.ConditionUnseen,
				})
			}
		}
		return candidates, err
	})
}

// selected lists, in order, the devices that meet a selector.
func (t *tx) selected(selector rollout.Selector) (ids []statement.DeviceID, err error) {
	all := slices.Sorted(maps.Keys(t.devices))
	if len(selector) == 0 {
		return all, nil
	}
	for _, id := range all {
		decoded, err := t.row(id).Decode()
		if err != nil {
			return nil, err
		}
		if selector.Matches(decoded) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (t *tx) Counts(kind store.CountKind) ([]store.Count[string], error) {
	return query(t, func() ([]store.Count[string], error) {
		var keys []store.CountKey
		for _, d := range t.devices {
			keys = append(keys, d.Counted...)
		}
		for _, m := range t.members {
			keys = append(keys, store.CountsOf(m)...)
		}
		return sums(kind, keys), nil
	})
}

func sums(kind store.CountKind, keys []store.CountKey) (counts []store.Count[string]) {
	byName := map[string]int{}
	for _, key := range keys {
		if key.Kind == kind {
			byName[key.Name]++
		}
	}
	for name, devices := range byName {
		counts = append(counts, store.Count[string]{Name: name, Devices: devices})
	}
	slices.SortFunc(counts, func(a, b store.Count[string]) int {
		return cmp.Or(cmp.Compare(b.Devices, a.Devices), cmp.Compare(a.Name, b.Name))
	})
	return first(store.MaxCounts, counts)
}

func (t *tx) Issued(sum digest.SHA256) (bool, error) {
	return query(t, func() (bool, error) { return t.issued[sum], nil })
}
