package effect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/reason"
)

const (
	// Format changes only if an older Pawl could misread the ledger.
	Format = 1
	// OutcomeBytes is the most that a record grows between a dispatch and its
	// outcome: a receipt, a reason, a cause and three events, each byte escaped to six.
	OutcomeBytes = 6*(MaxReceiptBytes+reason.MaxTextBytes+4*maxEventTextBytes) + 2<<10
)

// Header is the ledger's first line.
type Header struct {
	Format int `json:"format"`
	// ID is random, so that a resolution cannot apply to a ledger made later.
	ID string `json:"id"`
	// Device enters every key, so under another id every effect would look new.
	Device string `json:"device"`
	// UnknownPast is set if effects may have happened before the ledger began.
	UnknownPast *UnknownPast `json:"no_past,omitzero"`
	Assumed     *Assumed     `json:"assumed,omitzero"`
	// Installs is how far RAUC's counts can have come by installs that this ledger saw.
	Installs InstallCounts `json:"installs,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Ledger is a header and one record per key, each a line of JSON. It has no limit,
// and never drops a record: see Shrink.
//
// It stays encoded, and only the lines that are asked for are decoded. A hook
// then costs little more with thousands of records than with none.
type Ledger struct {
	header Header
	// encoded is replaced, never changed: it may be the caller's.
	encoded []byte
	decode  Decoder
}

// Decoder decodes one line of a ledger into a *Header or a *Record, with the result of DecodeLine.
type Decoder func(line []byte, into any) error

// DecodeLine is the Decoder that remembers nothing.
func DecodeLine(line []byte, into any) error { return json.Unmarshal(line, into) }

// NewLedger makes the ledger of a device on which no effect has ever happened.
func NewLedger(id, device string) *Ledger {
	return newLedger(Header{Format: Format, ID: id, Device: device})
}

// NewLedgerWithUnknownPast makes a ledger for a device that lost its own or had none.
func NewLedgerWithUnknownPast(id, device string, past UnknownPast) *Ledger {
	ledger := NewLedger(id, device)
	ledger.setPast(past)
	return ledger
}

// setHeader leaves a header that has grown some room, since a longer one shifts every record.
func (l *Ledger) setHeader(header Header) {
	old, body, _ := bytes.Cut(l.encoded, []byte("\n"))
	line, size := encodeLine(header.fenced()), len(old)+1
	if len(line) > size {
		size = movedBytes(len(line))
	}
	l.header, l.encoded = header, slices.Concat(padded(line, size), body)
}

func newLedger(header Header) *Ledger {
	return &Ledger{header: header, encoded: encodeLine(header), decode: DecodeLine}
}

// DecodeLedger reads what Encode wrote. It keeps payload, and does not change it.
func DecodeLedger(payload []byte) (*Ledger, error) { return DecodeLedgerWith(payload, DecodeLine) }

// DecodeLedgerWith is DecodeLedger for a caller that remembers the lines it has seen.
func DecodeLedgerWith(payload []byte, decode Decoder) (*Ledger, error) {
	first, _, _ := bytes.Cut(payload, []byte("\n"))
	ledger := &Ledger{encoded: payload, decode: decode}
	err := decode(first, &ledger.header)
	ledger.header.Device = strings.TrimSuffix(ledger.header.Device, olderPawlFence)
	switch {
	case ledger.header.Format > Format:
		return nil, reason.StateTooNew.Because("the ledger has format %d, and this Pawl knows format %d", ledger.header.Format, Format)
	case err != nil:
		return nil, damaged(err)
	case ledger.header.ID == "" || !bytes.HasSuffix(payload, []byte("\n")):
		return nil, damaged(errors.New("it is incomplete"))
	}
	return ledger, nil
}

// Encode returns the stored form, which the caller must not change.
func (l *Ledger) Encode() []byte { return l.encoded }

// Header returns the ledger's id and what it knows of its past.
func (l *Ledger) Header() Header { return l.header }

// Len counts the records.
func (l *Ledger) Len() int { return bytes.Count(l.encoded, []byte("\n")) - 1 }

// ReserveBytes is the space to claim for the outcomes of the dispatches in flight,
// each of which may have to move its record.
func (l *Ledger) ReserveBytes() (reserve int) {
	for line := range bytes.Lines(l.encoded) {
		if hasState(line, InFlight) {
			reserve += movedBytes(len(unpadded(line)) + OutcomeBytes)
		}
	}
	return reserve
}

// Find returns the record of a key.
func (l *Ledger) Find(key Key) (record Record, found bool, err error) {
	start, end := l.locate(key)
	if start == end {
		return Record{}, false, nil
	}
	record, err = l.decodeRecord(l.encoded[start:end])
	return record, err == nil, err
}

// Records returns every record, oldest first.
func (l *Ledger) Records() ([]Record, error) {
	return l.decodeWhere(func([]byte) bool { return true })
}

// Unfinished returns the records that are not done, oldest first.
func (l *Ledger) Unfinished() ([]Record, error) {
	return l.decodeWhere(func(line []byte) bool { return !hasState(line, Done) })
}

// DoneKeys returns the keys of the records that are done.
func (l *Ledger) DoneKeys() map[Key]bool {
	keys := map[Key]bool{}
	for line := range bytes.Lines(l.encoded) {
		if hasState(line, Done) {
			keys[Key(line[len(keyPrefix):keyEnd])] = true
		}
	}
	return keys
}

// Named returns the records of every version and scope of an effect.
func (l *Ledger) Named(name string) ([]Record, error) {
	return l.findByMember("name", name, func(record Record) bool { return record.Name == name })
}

// InScopes returns the records whose scope has a name that matches. It decodes only
// the lines in which some member called name does.
func (l *Ledger) InScopes(matches func(name string) bool) ([]Record, error) {
	records, err := l.decodeWhere(func(line []byte) bool {
		for {
			_, rest, found := bytes.Cut(line, []byte(`name":"`))
			if !found {
				return false
			}
			name, _, _ := bytes.Cut(rest, []byte(`"`))
			if hasEscape := bytes.ContainsRune(name, '\\'); hasEscape || matches(string(name)) {
				return true
			}
			line = rest
		}
	})
	return slices.DeleteFunc(records, func(record Record) bool { return !matches(record.Scope.Name) }), err
}

// findByMember returns the records that match. It decodes only the lines in which a
// member, at any depth, has the value.
func (l *Ledger) findByMember(member, value string, matches func(Record) bool) ([]Record, error) {
	needle := append([]byte(`"`+member+`":`), bytes.TrimSpace(encodeLine(value))...)
	records, err := l.decodeWhere(func(line []byte) bool { return bytes.Contains(line, needle) })
	return slices.DeleteFunc(records, func(record Record) bool { return !matches(record) }), err
}

func (l *Ledger) decodeWhere(wanted func(line []byte) bool) ([]Record, error) {
	var records []Record
	for line := range l.oldestFirst() {
		if !wanted(line) {
			continue
		}
		record, err := l.decodeRecord(line)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func (l *Ledger) decodeRecord(line []byte) (record Record, err error) {
	if err := l.decode(line, &record); err != nil {
		return Record{}, damaged(err)
	}
	return record, nil
}

func encodeLine[T Header | Record | string](value T) []byte {
	line, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("effect: %T cannot be encoded: %v", value, err))
	}
	return append(line, '\n')
}

func damaged(cause error) error {
	return reason.StateDamaged.Because("the ledger cannot be read: %v", cause).Then("pawl recover ledger --help")
}
