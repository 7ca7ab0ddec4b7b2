package store

import (
	"maps"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// eventsKept is the length of a device's timeline. Older events go a hundred at a time.
const eventsKept = 1000

// Saved is what a Save changed.
type Saved struct {
	Devices []statement.DeviceID
	// Campaigns are those whose tallies changed.
	Campaigns []rollout.ID
}

// saving collects the rows of many records, so that each table gets one statement.
type saving struct {
	*Tx
	now                                                           time.Time
	devices, dossiers, labels, questions, events, targets, issued [][]any
	relabelled                                                    []statement.DeviceID
	counts                                                        map[countKey]int64
	tallies                                                       map[tallyKey]int
}

// Save writes whatever has changed in records that this transaction loaded or made.
func (t *Tx) Save(now time.Time, records ...*Record) (saved Saved) {
	s := saving{Tx: t, now: now, counts: map[countKey]int64{}, tallies: map[tallyKey]int{}}
	for _, r := range records {
		if device, targets := s.device(r), s.targetsOf(r); device || targets {
			saved.Devices = append(saved.Devices, r.ID)
		}
	}
	t.insert("devices (id, folded_id, campaign, floor, seen_at, version, compatible, condition, attention, ahead)",
		replacing("id", "campaign", "floor", "seen_at", "version", "compatible", "condition", "attention", "ahead"), s.devices...)
	t.insert("dossiers (device, last_event, doc)", replacing("device", "last_event", "doc"), s.dossiers...)
	if len(s.relabelled) > 0 {
		t.exec("DELETE FROM labels WHERE device IN ?", s.relabelled)
	}
	t.insert("labels (device, key, value)", "", s.labels...)
	t.insert("questions (device, question, key, since, doc)", replacing("device, question, key", "doc"), s.questions...)
	t.insert("events (device, number, doc)", "", s.events...)
	t.insert("issued (digest)", "ON CONFLICT DO NOTHING", s.issued...)
	t.insert(targetsTable, replacing("campaign, device", "progress", "released", "cancelled", "bundle", "patience"), s.targets...)
	s.saveCounts()
	saved.Campaigns = t.addTallies(s.tallies)
	return saved
}

func replacing(key string, columns ...string) string {
	for i, name := range columns {
		columns[i] = name + " = excluded." + name
	}
	return "ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(columns, ", ")
}

func (s *saving) device(r *Record) (changed bool) {
	before, after := r.saved, s.summarise(r.Device, s.encode(r.Device))
	if before == nil {
		before = new(summary)
		s.counts[idChecksum] += weight(r.ID)
	}
	if row := after.row; row != before.row {
		s.devices = append(s.devices, []any{r.ID, strings.ToLower(string(r.ID)), row.campaign, row.floor, row.seenAt,
			row.version, row.compatible, row.condition, row.condition.NeedsAttention(), row.ahead})
		changed = true
	}
	if after.doc != before.doc || len(r.Events) > 0 {
		s.timeline(r)
		s.dossiers = append(s.dossiers, []any{r.ID, r.lastEvent, after.doc})
		changed = true
	}
	if !maps.Equal(before.labels, after.labels) {
		if len(before.labels) > 0 {
			s.relabelled = append(s.relabelled, r.ID)
		}
		for key, value := range after.labels {
			s.labels = append(s.labels, []any{r.ID, key, value})
		}
	}
	if after.reconcile != "" && after.reconcile != before.reconcile {
		s.issued = append(s.issued, []any{after.reconcile})
	}
	s.queue(r.ID, before.questions, after.questions)
	for _, key := range before.counted {
		s.counts[key]--
	}
	for _, key := range after.counted {
		s.counts[key]++
	}
	r.saved = after
	return changed
}

func (s *saving) timeline(r *Record) {
	for _, event := range r.Events {
		r.lastEvent++
		s.events = append(s.events, []any{r.ID, r.lastEvent, s.encode(event)})
		if r.lastEvent > eventsKept && r.lastEvent%100 == 0 {
			s.exec("DELETE FROM events WHERE device = ? AND number <= ?", r.ID, r.lastEvent-eventsKept)
		}
	}
	r.Events = nil
}

func (s *saving) queue(id statement.DeviceID, before, after map[questionKey]rollout.QueueItem) {
	for key := range before {
		if _, still := after[key]; !still {
			s.exec("DELETE FROM questions WHERE device = ? AND question = ? AND key = ?", id, key.question, key.key)
		}
	}
	for key, item := range after {
		if item != before[key] {
			s.questions = append(s.questions, []any{id, key.question, key.key, s.now, s.encode(item)})
		}
	}
}

func (s *saving) targetsOf(r *Record) (changed bool) {
	for id, target := range r.Members {
		before, existed := r.savedTargets[id]
		if target == before {
			continue
		}
		if existed {
			s.tallies[tallyKey{id, before.Wave, before.Progress}]--
		}
		s.tallies[tallyKey{id, target.Wave, target.Progress}]++
		s.targets, r.savedTargets[id], changed = append(s.targets, targetValues(target)), target, true
	}
	return changed
}

func (s *saving) saveCounts() {
	var rows [][]any
	for key, delta := range s.counts {
		if delta != 0 {
			rows = append(rows, []any{key.kind, key.name, delta})
		}
	}
	s.insert("counts (kind, name, n)", "ON CONFLICT (kind, name) DO UPDATE SET n = counts.n + excluded.n", rows...)
	if slices.ContainsFunc(slices.Collect(maps.Values(s.counts)), func(delta int64) bool { return delta < 0 }) {
		s.exec("DELETE FROM counts WHERE n = 0")
	}
}
