package effect

import (
	"bytes"
	"iter"
	"slices"
	"sort"
	"strconv"
)

// Flash is written in blocks, and only those that change. So that a change costs
// the same in a ledger of any size, it never shifts more than a few lines:
//
//   - A line that gets shorter is padded with spaces.
//   - A line that gets longer pushes the rest along, if it is near the end.
//   - Any other line that outgrows its space moves to the end. It leaves padding
//     behind, and notes its place so that the records still list oldest first.
//
// Every release reads that: a record is one line of JSON, wherever it stands.

// maxShiftBytes is the most that a growing line pushes along.
const maxShiftBytes = 16 << 10

// Every record's line begins {"key":"<64 digits>","state":"<state>".
const (
	keyPrefix   = `{"key":"`
	keyEnd      = len(keyPrefix) + 64
	stateOffset = keyEnd + len(`","state":"`)
	placeMember = `,"ledger_place":`
)

func hasState(line []byte, state State) bool {
	return len(line) > stateOffset && bytes.HasPrefix(line[stateOffset:], []byte(state+`"`))
}

// locate returns the bounds of a key's line, or an empty range at the end.
func (l *Ledger) locate(key Key) (start, end int) {
	prefix := []byte(keyPrefix + key + `"`)
	for line := range bytes.Lines(l.encoded) {
		if bytes.HasPrefix(line, prefix) {
			return start, start + len(line)
		}
		start += len(line)
	}
	return start, start
}

// Put adds a record, or replaces the one with its key.
func (l *Ledger) Put(record Record) error {
	start, end := l.locate(record.Key)
	before, old, after := l.encoded[:start], l.encoded[start:end], l.encoded[end:]
	record.Place = placeOf(old)
	switch line := encodeLine(record); {
	case bytes.Equal(unpadded(line), unpadded(old)):
	case len(line) <= len(old) || len(after) <= maxShiftBytes:
		l.encoded = slices.Concat(before, padded(line, len(old)), after)
	default:
		record.Place = l.findPlace(record.Key)
		line = encodeLine(record)
		// The line before takes over the space, so the number of lines stays the number of records.
		l.encoded = slices.Concat(before[:start-1], padded(nil, len(old)+1), after, padded(line, movedBytes(len(line))))
	}
	return nil
}

// movedBytes is the space that a line gets when it moves. It has room to grow, or
// a record that keeps changing would leave a gap behind each time.
func movedBytes(lineBytes int) int { return lineBytes + lineBytes/2 }

func unpadded(line []byte) []byte { return bytes.TrimRight(line, " \n") }

// padded returns a copy of the line that takes at least size bytes.
func padded(line []byte, size int) []byte {
	line = unpadded(line)
	return slices.Concat(line, bytes.Repeat([]byte(" "), max(size-len(line)-1, 0)), []byte("\n"))
}

// placeOf reads a line's Record.Place without decoding it.
func placeOf(line []byte) int {
	_, value, _ := bytes.Cut(line, []byte(placeMember))
	place, _ := strconv.Atoi(string(value[:max(bytes.IndexAny(value, ",}"), 0)]))
	return place
}

func (l *Ledger) findPlace(key Key) (place int) {
	prefix := []byte(keyPrefix + key + `"`)
	for line := range l.oldestFirst() {
		if place++; bytes.HasPrefix(line, prefix) {
			break
		}
	}
	return place
}

// oldestFirst yields the records' lines, with those that have moved back in their places.
func (l *Ledger) oldestFirst() iter.Seq[[]byte] {
	_, body, _ := bytes.Cut(l.encoded, []byte("\n"))
	if !bytes.Contains(body, []byte(placeMember)) {
		return bytes.Lines(body)
	}
	type movedLine struct {
		place int
		line  []byte
	}
	var (
		moved           []movedLine
		stayed, ordered [][]byte
	)
	for line := range bytes.Lines(body) {
		if place := placeOf(line); place > 0 {
			moved = append(moved, movedLine{place, line})
		} else {
			stayed = append(stayed, line)
		}
	}
	// Package slices would add its sorting code to pawl once more for this type.
	sort.SliceStable(moved, func(i, j int) bool { return moved[i].place < moved[j].place })
	for _, next := range moved {
		older := min(max(next.place-1-len(ordered), 0), len(stayed))
		ordered, stayed = append(append(ordered, stayed[:older]...), next.line), stayed[older:]
	}
	return slices.Values(append(ordered, stayed...))
}
