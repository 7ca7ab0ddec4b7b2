package effect

import (
	"bytes"
	"slices"

	"pawl/internal/wire/reason"
)

const (
	// RecentBytes is the end of the ledger in which records stay whole.
	RecentBytes = 64 << 10
	// ShrunkReceiptBytes bounds the receipt of a record that has been shrunk.
	ShrunkReceiptBytes = 128

	// shrinkBytesPerRecord is how much of the ledger each new record pays to have
	// shrunk. It is more than a record takes, so that shrinking catches up.
	shrinkBytesPerRecord = 32 << 10
	// minGapBytes is the least padding that is worth shifting lines for.
	minGapBytes = 4 << 10
)

// Shrink makes room for records that were just added. Finished records that are
// no longer recent lose their history and the end of a long receipt, on which no
// decision rests. All else stays, so a key is never forgotten.
//
// The work is in proportion to what was added, also in a large ledger that has
// never been shrunk. The space that it frees stays as padding, which each call
// carries further until it falls off the end.
func (l *Ledger) Shrink(added int) {
	recent := len(l.encoded) - RecentBytes
	if added <= 0 {
		return
	}
	start := l.firstToShrink(recent)
	if start >= recent {
		return
	}
	end, budget := start, added*shrinkBytesPerRecord
	var packed []byte
	for line := range bytes.Lines(l.encoded[start:]) {
		if end >= recent {
			break
		}
		if budget <= 0 {
			packed = padded(packed, end-start)
			break
		}
		small, _ := shrinkLine(line)
		packed = append(packed, small...)
		end, budget = end+len(line), budget-len(unpadded(line))
	}
	l.encoded = slices.Concat(l.encoded[:start], packed, l.encoded[end:])
}

// firstToShrink returns the offset of the first line with something to give up, or one past limit.
func (l *Ledger) firstToShrink(limit int) (offset int) {
	for line := range bytes.Lines(l.encoded) {
		if offset >= limit || len(line)-len(unpadded(line)) >= minGapBytes {
			break
		}
		if mayShrink(line) {
			if _, shrunk := shrinkLine(line); shrunk {
				break
			}
		}
		offset += len(line)
	}
	return offset
}

func mayShrink(line []byte) bool {
	finished := hasState(line, Done) || bytes.Contains(line, []byte(`"dismissed":true`))
	return finished && bytes.Contains(line, []byte(`"history":[`))
}

// shrinkLine returns the line without padding, and shrunk if it can be. One that
// cannot be read is left for whoever asks for it to report.
func shrinkLine(line []byte) (small []byte, shrunk bool) {
	if mayShrink(line) {
		if record := (Record{}); DecodeLine(line, &record) == nil && len(record.History) > 0 && !record.InDoubt() {
			record.History, record.Receipt = nil, reason.Clip(record.Receipt, ShrunkReceiptBytes)
			return encodeLine(record), true
		}
	}
	return padded(line, 0), false
}
