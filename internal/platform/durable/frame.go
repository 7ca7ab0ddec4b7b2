package durable

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"pawl/internal/platform/memo"
)

// A copy is one header line of fixed width, the payload, and padding that is
// never read. The header is text, so that cat shows a record:
//
//	pawl 1 <sequence:16 hex> <payload length:8 hex> <SHA-256 of the header so far and the payload>
const (
	magic       = "pawl 1 "
	sequenceEnd = len(magic) + 16
	summedBytes = sequenceEnd + 1 + 8 + 1
	headerBytes = summedBytes + 2*sha256.Size + 1
)

// OverheadBytes is how much longer a copy is than its payload.
const OverheadBytes = headerBytes

// maxPayloadBytes keeps a copy within what a 32-bit device can address.
const maxPayloadBytes = 1<<31 - 1 - headerBytes

// frame is a whole, valid copy without its padding.
type frame []byte

func newFrame(sequence uint64, payload []byte) frame {
	made := frame(slices.Concat(newHeader(sequence, payload), payload))
	made.noteChecked()
	return made
}

func newHeader(sequence uint64, payload []byte) []byte {
	encoded := fmt.Appendf(make([]byte, 0, headerBytes), "%s%016x %08x ", magic, sequence, len(payload))
	sum := sha256.New()
	sum.Write(encoded)
	sum.Write(payload)
	return append(hex.AppendEncode(encoded, sum.Sum(nil)), '\n')
}

func (f frame) payload() []byte { return f[headerBytes:] }

func (f frame) sequence() uint64 {
	sequence, _ := strconv.ParseUint(string(f[len(magic):sequenceEnd]), 16, 64) // A wrong one fails the checksum.
	return sequence
}

// isNewerThan takes a nil frame for the oldest.
func (f frame) isNewerThan(other frame) bool {
	return f != nil && (other == nil || f.sequence() > other.sequence())
}

// newerOf is the index of the newer frame, and 0 if neither is.
func newerOf(frames [2]frame) int {
	if !bytes.Equal(frames[0], frames[1]) && frames[1].isNewerThan(frames[0]) {
		return 1
	}
	return 0
}

// readFrame returns a file's frame, or nil if it has no valid one. A sector
// that cannot be read is damage like any other: the second copy is there for it.
// Content equal to a frame that is known to be valid is not hashed again.
func readFrame(file File, valid frame) frame {
	if valid != nil && holds(file, valid) {
		return valid
	}
	size, err := file.Size()
	if err != nil {
		return nil
	}
	var header [headerBytes]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return nil
	}
	length, err := strconv.ParseUint(string(header[sequenceEnd+1:summedBytes-1]), 16, 31)
	if err != nil || int64(length) > size-int64(headerBytes) {
		return nil
	}
	if known := findChecked(file, headerBytes+int(length)); known != nil {
		return known
	}
	read := make(frame, headerBytes+int(length))
	if _, err := file.ReadAt(read, 0); err != nil {
		return nil
	}
	if !bytes.HasPrefix(read, newHeader(read.sequence(), read.payload())) {
		return nil
	}
	read.noteChecked()
	return read
}

// checked holds small frames that are valid, for a process that opens the same record anew.
var checked memo.Cache[*frame]

func (f frame) noteChecked() {
	if len(f) <= pieceBytes {
		checked.Put(f, &f)
	}
}

// findChecked returns the frame that a file begins with, if it is among those.
func findChecked(file File, frameBytes int) frame {
	if frameBytes > pieceBytes {
		return nil
	}
	piece := pieces.Get().(*[pieceBytes]byte)
	defer pieces.Put(piece)
	if _, err := file.ReadAt(piece[:frameBytes], 0); err != nil {
		return nil
	}
	if known, found := checked.Find(piece[:frameBytes]); found {
		return *known
	}
	return nil
}

const pieceBytes = 32 << 10

// pieces spares every read of a record a buffer of its own.
var pieces = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// holds compares a file with a frame piece by piece, since a ledger can be large.
func holds(file File, content frame) bool {
	piece := pieces.Get().(*[pieceBytes]byte)
	defer pieces.Put(piece)
	for at := 0; at < len(content); at += pieceBytes {
		want := content[at:min(at+pieceBytes, len(content))]
		if _, err := file.ReadAt(piece[:len(want)], int64(at)); err != nil || !bytes.Equal(piece[:len(want)], want) {
			return false
		}
	}
	return true
}
