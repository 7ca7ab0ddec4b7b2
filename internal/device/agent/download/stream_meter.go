package download

import (
	"io/fs"
	"strconv"
	"strings"

	"pawl/internal/device/usage"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// AdmitStream reports whether RAUC may stream the bundle. Nothing can stop it half-way or tell
// beforehand what an adaptive update saves, so the whole size must fit. A refusal is looked at
// again in the background, as that of a download is.
func (c *Cache) AdmitStream(request Request) (State, bool) {
	request.streamed = true
	if c.refusal(request) == nil {
		c.Stop()
		return State{}, true
	}
	return c.Want(request), false
}

// BeginStream is called before RAUC is asked to stream the bundle.
func (c *Cache) BeginStream(request Request, attempt statement.AttemptID) {
	m := &c.meter
	m.with(func(r *usage.Record) {
		start, _ := streamedBytes(c.root)
		r.Stream = usage.Stream{Attempt: attempt, Boot: m.now.Boot, Source: m.sourceOf(request).ID, Size: request.Size, StartBytes: start}
		m.save(max(request.Size/savesPerBundle, recoveryBytes))
	})
}

// StreamOutcome says how an attempt stands. failure is nil unless it has broken off.
type StreamOutcome func(statement.AttemptID) (writing bool, failure *reason.Reason)

// Tally brings the count up to date with what RAUC has streamed, and with the clock.
func (c *Cache) Tally(outcome StreamOutcome) {
	m := &c.meter
	m.with(func(r *usage.Record) {
		if r.Stream.Attempt != "" {
			c.tallyStream(outcome)
		} else if c.options.Budget.IsSet() && r.CanBeDated(m.now) {
			m.save(0)
		}
	})
}

func (c *Cache) tallyStream(outcome StreamOutcome) {
	m := &c.meter
	stream, source := &m.record.Stream, &m.record.Source
	// After a power cut, what was saved ahead stands.
	if read, known := streamedBytes(c.root); stream.Boot == m.now.Boot {
		if read -= stream.StartBytes; !known || read < 0 {
			read = stream.Size
		}
		more := max(read-stream.CountedBytes, 0)
		stream.CountedBytes += more
		m.countAhead(more, stream.Source, stream.Size)
	}
	writing, failure := outcome(stream.Attempt)
	if writing {
		return
	}
	if failure == nil {
		m.forget(stream.Source)
	} else if source.ID == stream.Source && stream.CountedBytes > 0 {
		// One stream is one download at most, though the kernel may read a block twice.
		source.FetchedBytes -= max(stream.CountedBytes-stream.Size, 0)
		source.Cause = *reason.StreamFailed.Because("the install from a stream broke off: %s", failure.Text)
	}
	*stream = usage.Stream{}
	m.save(0)
}

// streamedBytes is what the kernel has read through NBD in this boot. RAUC answers each such read
// with one range of the bundle, and tells nobody the sum.
func streamedBytes(root fs.FS) (bytes int64, known bool) {
	const nameField, sectorsReadField, sectorBytes = 2, 5, 512
	table, err := fs.ReadFile(root, "proc/diskstats")
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) > sectorsReadField && strings.TrimRight(fields[nameField], "0123456789") == "nbd" {
			sectors, _ := strconv.ParseInt(fields[sectorsReadField], 10, 64) // The kernel writes a number.
			bytes += sectors * sectorBytes
		}
	}
	return bytes, err == nil
}
