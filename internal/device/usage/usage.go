// Package usage decides what a device may spend on bundles: in a period, and on one source
// that keeps failing. It does no I/O.
package usage

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
)

const (
	defaultPeriod = 30 * 24 * time.Hour
	// entriesPerPeriod bounds the record. Bytes count for up to this share of a period too long.
	entriesPerPeriod = 32
)

// Budget allows so many bytes in any stretch of time as long as Period. The zero value allows all.
type Budget struct {
	Bytes  int64
	Period time.Duration
}

// IsSet reports whether there is a limit, which may be no bytes at all.
func (b Budget) IsSet() bool { return b.Period > 0 }

func (b Budget) period() time.Duration { return cmp.Or(b.Period, defaultPeriod) }

// Limits are the owner's rules.
type Limits struct {
	Budget     Budget
	StreamOnly bool
}

// Record is what bundles have cost.
type Record struct {
	TotalBytes int64 `json:"total_bytes"`
	// Entries are oldest first, and their ages were last brought up to date at AgedAt.
	Entries []Entry       `json:"entries,omitempty"`
	AgedAt  clock.Instant `json:"aged_at"`
	Source  Source        `json:"source,omitzero"`
	Stream  Stream        `json:"stream,omitzero"`
}

// Entry is bytes that arrived at about the same time. They age by what can be proven: the
// time that the device has run since, or a trusted calendar if that says more.
type Entry struct {
	Bytes int64 `json:"bytes"`
	// At is when the last of them came, SpanMillis after the first.
	At         clock.Instant `json:"at"`
	SpanMillis int64         `json:"span_ms,omitzero"`
	// RanMillis is the uptime, over all boots, from At to the record's AgedAt.
	RanMillis int64 `json:"ran_ms,omitzero"`
}

// Clone returns a copy that shares nothing.
func (r *Record) Clone() *Record {
	clone := *r
	clone.Entries, clone.Source.Files = slices.Clone(r.Entries), slices.Clone(r.Source.Files)
	return &clone
}

// ranSinceAged asks no calendar, so that a wrong one leaves nothing behind in the record.
func (r *Record) ranSinceAged(now clock.Instant) time.Duration {
	now.Trusted = false
	return now.AtLeastSince(r.AgedAt)
}

func (r *Record) age(entry Entry, now clock.Instant) time.Duration {
	return max(time.Duration(entry.RanMillis)*time.Millisecond+r.ranSinceAged(now), now.AtLeastSince(entry.At))
}

// Age keeps what time has proven so far, and drops the entries that have left the period.
func (r *Record) Age(budget Budget, now clock.Instant) {
	r.Entries = slices.DeleteFunc(r.Entries, func(entry Entry) bool { return r.age(entry, now) >= budget.period() })
	for i := range r.Entries {
		entry := &r.Entries[i]
		if entry.lacksDate(now) {
			entry.At.Wall, entry.At.Trusted = now.Wall.Add(-r.age(*entry, now)), true
		}
		entry.RanMillis += r.ranSinceAged(now).Milliseconds()
	}
	r.AgedAt = now
}

func (e Entry) lacksDate(now clock.Instant) bool { return now.Trusted && !e.At.Trusted }

// CanBeDated reports whether the clock has come to be trusted since some bytes were counted.
// Once Age has dated them, the time for which the device is off counts too.
func (r *Record) CanBeDated(now clock.Instant) bool {
	return slices.ContainsFunc(r.Entries, func(entry Entry) bool { return entry.lacksDate(now) })
}

// MustKeepUptime reports whether a device that waits for its budget should save the record, since
// a power cut would take the uptime that its wait rests on. The intervals double from a minute,
// so at least half of each boot is kept, for a few writes.
func (r *Record) MustKeepUptime(budget Budget, now clock.Instant) bool {
	interval := min(max(now.Uptime()/2, time.Minute), max(budget.period()/entriesPerPeriod, time.Minute))
	datedAhead := func(entry Entry) bool { return entry.At.Wall.After(now.Wall) }
	restsOnUptime := !now.Trusted || slices.ContainsFunc(r.Entries, datedAhead)
	return restsOnUptime && len(r.Entries) > 0 && r.ranSinceAged(now) >= interval
}

// Spend counts bytes that have just arrived from a source.
func (r *Record) Spend(bytes int64, source SourceID, budget Budget, now clock.Instant) {
	if bytes <= 0 {
		return
	}
	r.Age(budget, now)
	if r.TotalBytes += bytes; r.Source.ID == source {
		r.Source.FetchedBytes += bytes
	}
	entry := Entry{Bytes: bytes, At: now}
	if last := len(r.Entries) - 1; last >= 0 {
		if span := r.Entries[last].SpanMillis + r.age(r.Entries[last], now).Milliseconds(); span <= budget.period().Milliseconds()/entriesPerPeriod {
			entry.Bytes, entry.SpanMillis, r.Entries = bytes+r.Entries[last].Bytes, span, r.Entries[:last]
		}
	}
	r.Entries = append(r.Entries, entry)
}

// UsedBytes is what has arrived within the period.
func (r *Record) UsedBytes(budget Budget, now clock.Instant) (used int64) {
	for _, entry := range r.Entries {
		if r.age(entry, now) < budget.period() {
			used += entry.Bytes
		}
	}
	return used
}

// Wait is how long it is until so many more bytes fit the budget, if they ever do.
func (r *Record) Wait(bytes int64, budget Budget, now clock.Instant) (wait time.Duration, ever bool) {
	if !budget.IsSet() {
		return 0, true
	}
	room := budget.Bytes - bytes
	for _, entry := range slices.Backward(r.Entries) {
		if left := budget.Period - r.age(entry, now); left > 0 {
			if room -= entry.Bytes; room < 0 {
				wait = max(wait, left)
			}
		}
	}
	return wait, bytes <= budget.Bytes
}

// Describe is the device's word on its data, or nil if it has no limit and has fetched nothing.
func (r *Record) Describe(limits Limits, now clock.Instant) *protocol.DataUse {
	budget := limits.Budget
	data := &protocol.DataUse{
		UsedBytes: r.UsedBytes(budget, now), PeriodSeconds: int64(budget.period().Seconds()), TotalBytes: r.TotalBytes, StreamOnly: limits.StreamOnly,
	}
	if budget.IsSet() {
		data.BudgetBytes = &budget.Bytes
	}
	if !data.IsLimited() && r.TotalBytes == 0 {
		return nil
	}
	return data
}
