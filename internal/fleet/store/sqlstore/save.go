package sqlstore

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// saving collects the rows of many devices, so that each table gets one statement.
type saving struct {
	*tx
	now                                                         time.Time
	devices, dossiers, labels, questions, events, issued, needs [][]any
	metNeeds                                                    map[rollout.NeedID][]statement.DeviceID
	relabelled                                                  []statement.DeviceID
	counts                                                      map[store.CountKey]int64
}

func (t *tx) Save(now time.Time, batch store.Batch) error {
	s := saving{tx: t, now: now, counts: map[store.CountKey]int64{}, metNeeds: map[rollout.NeedID][]statement.DeviceID{}}
	for key, change := range batch.Counts {
		s.counts[key] = int64(change)
	}
	for _, change := range batch.Devices {
		s.device(change)
	}
	t.insert("devices (id, folded_id, oldest, seen_at, due_at, version, compatible, epoch, condition, attention, ahead)",
		replacing("id", "oldest", "seen_at", "due_at", "version", "compatible", "epoch", "condition", "attention", "ahead"), s.devices...)
	t.insert("dossiers (device, last_event, doc)", replacing("device", "last_event", "doc"), s.dossiers...)
	if len(s.relabelled) > 0 {
		t.exec("DELETE FROM labels WHERE device IN ?", s.relabelled)
	}
	t.insert("labels (device, key, value)", "", s.labels...)
	t.insert("questions (device, question, key, since, doc)", replacing("device, question, key", "doc"), s.questions...)
	t.insert("events (device, number, doc)", "", s.events...)
	for _, change := range batch.Devices {
		if change.DropEventsUpTo > 0 {
			t.exec("DELETE FROM events WHERE device = ? AND number <= ?", change.ID, change.DropEventsUpTo)
		}
	}
	t.insert("issued (digest)", "ON CONFLICT DO NOTHING", s.issued...)
	s.saveCounts()
	s.saveNeeds()
	t.saveRows(batch)
	t.saveHistory(batch)
	return t.err
}

func replacing(key string, columns ...string) string {
	for i, name := range columns {
		columns[i] = name + " = excluded." + name
	}
	return "ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(columns, ", ")
}

func (s *saving) device(change store.DeviceChange) {
	id, before, after := change.ID, change.Before, change.After
	if before == nil {
		before = new(store.Summary)
		s.counts[idChecksum] += weight(id)
	}
	if after.Columns != before.Columns {
		s.devices = append(s.devices, []any{id, strings.ToLower(string(id)), after.Oldest, after.SeenAt, after.DueAt,
			after.Version, after.Compatible, after.Epoch, after.Condition, after.Condition.NeedsAttention(), after.Ahead})
	}
	if after.Doc != before.Doc || len(change.Events) > 0 {
		s.dossiers = append(s.dossiers, []any{id, change.LastEvent, after.Doc})
	}
	for _, event := range change.Events {
		s.events = append(s.events, []any{id, event.Number, s.encode(event.Entry)})
	}
	if !maps.Equal(before.Labels, after.Labels) {
		if len(before.Labels) > 0 {
			s.relabelled = append(s.relabelled, id)
		}
		for key, value := range after.Labels {
			s.labels = append(s.labels, []any{id, key, value})
		}
	}
	if after.Reconcile != "" && after.Reconcile != before.Reconcile {
		s.issued = append(s.issued, []any{after.Reconcile})
	}
	s.queue(id, before.Questions, after.Questions)
	s.needsOf(id, before.Needs, after.Needs)
	for _, key := range before.Counted {
		s.counts[key]--
	}
	for _, key := range after.Counted {
		s.counts[key]++
	}
}

func (s *saving) queue(id statement.DeviceID, before, after map[store.QuestionKey]rollout.QueueItem) {
	for key := range before {
		if _, still := after[key]; !still {
			s.exec("DELETE FROM questions WHERE device = ? AND question = ? AND key = ?", id, key.Question, key.Key)
		}
	}
	for key, item := range after {
		if item != before[key] {
			s.questions = append(s.questions, []any{id, key.Question, key.Key, s.now, s.encode(item)})
		}
	}
}

func (s *saving) saveCounts() {
	var rows [][]any
	for key, delta := range s.counts {
		if delta != 0 {
			rows = append(rows, []any{key.Kind, key.Name, delta})
		}
	}
	s.insert("counts (kind, name, n)", "ON CONFLICT (kind, name) DO UPDATE SET n = counts.n + excluded.n", rows...)
	if slices.ContainsFunc(slices.Collect(maps.Values(s.counts)), func(delta int64) bool { return delta < 0 }) {
		s.exec("DELETE FROM counts WHERE n = 0")
	}
}
