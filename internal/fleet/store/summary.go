package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// maxIndexedBytes bounds what a device can put into an index.
const maxIndexedBytes = 255

// The kinds of row in the table counts.
const (
	byCondition = "condition"
	byVersion   = "version"
	byQuestion  = "question"
	byDomain    = "domain"
	byHolding   = "holding"
	byFreeze    = "heard"
)

// summary is all that the tables say of one device. Save compares two.
type summary struct {
	doc       string
	row       deviceRow
	labels    map[string]string
	questions map[questionKey]rollout.QueueItem
	counted   []countKey
	reconcile digest.SHA256
}

type deviceRow struct {
	campaign, floor     rollout.ID
	seenAt              int64
	version, compatible string
	condition           rollout.Condition
	ahead               bool
}

type questionKey struct {
	question rollout.Question
	key      string
}

type countKey struct{ kind, name string }

func (t *Tx) summarise(d *rollout.Device, doc string) *summary {
	status := d.Status()
	indexed := func(text string) string { return reason.Clip(storable(text), maxIndexedBytes) }
	s := &summary{doc: doc, labels: d.Labels(), questions: map[questionKey]rollout.QueueItem{}, row: deviceRow{
		campaign: d.Campaign, floor: d.Floor, version: indexed(status.Observed.Version), compatible: indexed(status.Observed.Compatible),
		condition: d.Condition(), ahead: d.Ahead != nil && !d.Revoked,
	}}
	s.row.seenAt, _ = plain(d.SeenAt).(int64)
	s.counted = []countKey{{byCondition, string(s.row.condition)}, {byVersion, s.row.version}}
	for _, item := range d.Questions() {
		s.questions[questionKey{item.Question, item.Key}] = item
	}
	for key := range s.questions {
		s.counted = append(s.counted, countKey{byQuestion, string(key.question)})
	}
	if d.Report != nil && !d.Revoked {
		s.counted = append(s.counted, countKey{byDomain, t.encode(statement.Domain{Authority: status.Authority, Epoch: status.Epoch})})
	}
	if s.row.ahead {
		s.counted = append(s.counted, countKey{byHolding, t.encode(d.Ahead)})
	}
	if !d.LastFreezeHeard.IsZero() {
		s.counted = append(s.counted, countKey{byFreeze, freezeName(d.LastFreezeHeard)})
	}
	if order := d.Commands.Reconcile; order != nil {
		s.reconcile = digest.Of(rollout.Payload(*order))
	}
	return s
}

func freezeName(since time.Time) string { return since.UTC().Format(time.RFC3339Nano) }

// Count is how many devices have something in common.
type Count[Name any] struct {
	Name    Name
	Devices int
}

// Conditions counts all devices by condition.
func (t *Tx) Conditions() map[rollout.Condition]int {
	return countsByName[rollout.Condition](t, byCondition)
}

// QuestionCounts counts the items of the queue.
func (t *Tx) QuestionCounts() map[rollout.Question]int {
	return countsByName[rollout.Question](t, byQuestion)
}

// Heard counts the devices that have reported during a freeze.
func (t *Tx) Heard(freeze rollout.Freeze) int {
	return countsByName[string](t, byFreeze)[freezeName(freeze.Since)]
}

// Versions counts devices by what they run. Like Domains and Holdings, it lists the commonest first.
func (t *Tx) Versions() []Count[string] {
	return counts(t, byVersion, func(name *string) any { return name })
}

// Domains counts devices by the domain that they report.
func (t *Tx) Domains() []Count[statement.Domain] {
	return counts(t, byDomain, func(name *statement.Domain) any { return document{name} })
}

// Holdings counts the devices that are ahead by what they hold.
func (t *Tx) Holdings() []Count[rollout.Evidence] {
	return counts(t, byHolding, func(name *rollout.Evidence) any { return document{name} })
}

// maxCounts bounds a list of counts, since each device could have a version of its own.
const maxCounts = 1000

func counts[Name any](t *Tx, kind string, scanner func(*Name) any) (found []Count[Name]) {
	for scan := range t.rows("SELECT name, n FROM counts WHERE kind = ? AND n > 0 ORDER BY n DESC, name LIMIT ?", kind, maxCounts) {
		var count Count[Name]
		if scan(scanner(&count.Name), &count.Devices) {
			found = append(found, count)
		}
	}
	return found
}

func countsByName[Name ~string](t *Tx, kind string) map[Name]int {
	byName := map[Name]int{}
	for _, count := range counts(t, kind, func(name *Name) any { return name }) {
		byName[count.Name] = count.Devices
	}
	return byName
}
