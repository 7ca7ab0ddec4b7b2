// Package devicelist reads a table of device ids and labels, as spreadsheets save it.
//
// The header has a column for the id and decides the separator, and whatever stands above it is a title.
// A column "compatible" names the board, and every other is a label. A row that is surely no device is
// skipped and listed. One that may be none refuses the list, unless the fleet has that very id or the
// header calls its column "exact-id".
//
// A list from hawkBit has target tokens and attributes in place of labels. Nothing quotes a list that may hold secrets.
package devicelist

import (
	"io"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The limits of a list. Empty lines and the header do not count.
const (
	MaxBytes = 32 << 20
	MaxRows  = 2_000_000
)

// List is a list that has been checked.
type List struct {
	// Rows has each device once.
	Rows    []Row
	Skipped fleet.Skipped
	// MostAttributes is how many the fullest row of an adoption has.
	MostAttributes int
	// columns are the keys of each row's values.
	columns []string
	// hasSecrets keeps every cell out of messages, since a row's cells may have slipped into other columns.
	hasSecrets bool
}

// Row is one device.
type Row struct {
	Line int
	ID   statement.DeviceID
	// values are joined by valueEnd: a map for each row would take thirty times the file's size.
	values string
	// exact means that the id is beyond suspicion.
	exact bool
	// setApart means that an empty row stands above it.
	setApart bool
}

// valueEnd is in no list's text.
const valueEnd = "\x00"

// Keys are the label keys that the header names.
func (l List) Keys() []string {
	return slices.DeleteFunc(append([]string{}, l.columns...), func(key string) bool { return !isLabel(key) })
}

// Cells returns what a row says of its device. An empty cell says nothing.
func (l List) Cells(row Row) (labels map[string]string, compatible string) {
	labels = map[string]string{}
	for i, value := range strings.Split(row.values, valueEnd) {
		switch {
		case value == "":
		case l.columns[i] == protocol.KeyCompatible:
			compatible = value
		default:
			labels[l.columns[i]] = value
		}
	}
	return labels, compatible
}

// Known reports whether the fleet has a device. It is asked only about ids that look wrong.
type Known func(statement.DeviceID) bool

func noneKnown(statement.DeviceID) bool { return false }

// Read reads a whole list for a fleet that has no device, or says which line is wrong.
func Read(file io.Reader) (List, error) {
	return (&reader{known: noneKnown}).readAlone(file)
}

// ReadFor reads a list for a fleet that has devices. The caller owes the new rows a CheckNew.
func ReadFor(file io.Reader, known Known) (List, error) {
	return (&reader{known: known}).read(file)
}

// CheckSize refuses a list that is too large.
func CheckSize(size int64) error {
	if size > MaxBytes {
		return reason.TooLarge.Because("the list is over the limit of %d MiB", MaxBytes>>20).Then("import it in parts")
	}
	return nil
}

var refuse = reason.BadDeviceList.Because

// orExact ends the next step of each refusal that an id's looks have caused.
const orExact = `; if that is a device's id, put it under a header with "` + exactID + `" in place of "id"`

// shown is as much of a cell as a message may have.
func (l List) shown(text string) string {
	if l.hasSecrets {
		return "…"
	}
	return clipped(text)
}

func clipped(text string) string { return reason.Clip(text, 80) }
