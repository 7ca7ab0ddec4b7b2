package download

import (
	"context"
	"sync"

	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/logline"
)

const (
	// savesPerBundle is how often a download saves its count, but not for less than minSaveBytes.
	savesPerBundle = 16
	minSaveBytes   = 1 << 20
)

// UsageStore keeps the count of bytes from one process to the next.
type UsageStore interface {
	ReadUsage(context.Context) (usage.Record, error)
	SaveUsage(context.Context, *usage.Record) error
}

// meter counts what bundles cost, and saves that seldom. A power cut loses little all the same:
// the partial file shows what has arrived since, and bytes that go into no file are saved ahead.
type meter struct {
	mu      sync.Mutex
	options *Options
	loaded  bool
	record  usage.Record
	now     clock.Instant
	// savedBytes is the total on the disk.
	savedBytes int64
}

// with calls use with the record loaded, and the time read.
func (m *meter) with(use func(*usage.Record)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now, err := m.options.Now(); err == nil { // Otherwise no time passes.
		m.now = now
	}
	if !m.loaded {
		m.load()
	}
	use(&m.record)
}

func (m *meter) load() {
	var err error
	if m.record, err = m.options.Usage.ReadUsage(context.Background()); err != nil {
		logline.Warn("the count of bytes used starts again", "error", err)
	}
	m.loaded, m.savedBytes = true, m.record.TotalBytes
	if source := &m.record.Source; source.Open {
		m.spend(Received(m.options.Dir, source.Bundle)-source.CachedBytes, source.ID)
		source.Open = false
		m.save(0)
	}
}

func (m *meter) spend(bytes int64, from usage.SourceID) {
	m.record.Spend(bytes, from, m.options.Budget, m.now)
}

// save stores the record as it will be after some more bytes.
func (m *meter) save(aheadBytes int64) {
	m.record.Age(m.options.Budget, m.now)
	saved := m.record.Clone()
	saved.Spend(aheadBytes, saved.Source.ID, m.options.Budget, m.now)
	if saved.Stream.Attempt != "" {
		saved.Stream.CountedBytes += aheadBytes
	}
	m.savedBytes = saved.TotalBytes
	if err := m.options.Usage.SaveUsage(context.Background(), saved); err != nil {
		logline.Warn("the count of bytes used is not saved", "error", err) // This process still counts.
	}
}

// countAhead counts bytes that no file would show after a power cut.
func (m *meter) countAhead(bytes int64, from usage.SourceID, size int64) {
	if m.spend(bytes, from); m.record.TotalBytes > m.savedBytes {
		m.save(max(size/savesPerBundle, recoveryBytes))
	}
}

// countRepeated counts bytes that the server sends although the cache has them.
func (t *transfer) countRepeated(bytes int) {
	m := &t.cache.meter
	m.with(func(*usage.Record) { m.countAhead(int64(bytes), t.sourceID, t.Size) })
}

// countAppended counts bytes from a server that have been written to the partial file.
func (t *transfer) countAppended(bytes int) {
	if t.server() == nil || bytes == 0 {
		return
	}
	m, due := &t.cache.meter, false
	m.with(func(r *usage.Record) {
		m.spend(int64(bytes), t.sourceID)
		if r.Source.ID == t.sourceID {
			r.Source.CachedBytes = t.partial.size
			due = !r.Source.Open || r.TotalBytes-m.savedBytes >= max(t.Size/savesPerBundle, minSaveBytes)
			r.Source.Open = true
		}
	})
	if !due {
		return
	}
	// Bytes that are counted and then lost to a power cut would look like the server's fault.
	if t.partial.file != nil && t.partial.file.Sync() != nil {
		t.partial.unsound = true
	}
	m.with(func(*usage.Record) { m.save(0) })
}

// settle saves the exact count, before the partial file is cut or left.
func (t *transfer) settle() {
	m := &t.cache.meter
	m.with(func(r *usage.Record) {
		wasOpen := r.Source.ID == t.sourceID && r.Source.Open
		if wasOpen {
			r.Source.Open = false
		}
		if wasOpen || r.TotalBytes != m.savedBytes {
			m.save(0)
		}
	})
}

// forget ends the count of a source that has given its bundle, and reports whether there was one.
func (m *meter) forget(id usage.SourceID) bool {
	source := &m.record.Source
	counted := source.ID == id && source.FetchedBytes > 0
	if counted {
		*source = usage.Source{}
	}
	return counted
}

// succeed saves the count of a download that is complete.
func (t *transfer) succeed() {
	m := &t.cache.meter
	m.with(func(*usage.Record) {
		if m.forget(t.sourceID) {
			m.save(0)
		}
	})
}
