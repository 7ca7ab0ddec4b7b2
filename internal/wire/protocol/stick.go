package protocol

import (
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// The files on a USB stick, besides statements, bundles and notes.
const (
	// StampFile has the fleet's word on when it last exported to the stick. A report
	// repeats it, and so shows that it was made later, whatever the device's clock says.
	StampFile = "pawl-stamp.txt"
	// StampPrefix starts every stamp, and MaxStampBytes bounds it.
	StampPrefix   = "pawl-stamp "
	MaxStampBytes = 128
	// ReportSuffix ends the name of a report that an agent writes.
	ReportSuffix = ".pawl-report"
)

const (
	statementPrefix = "pawl-"
	statementSuffix = ".jws"
	// tagDigits is the length of a short digest.
	tagDigits = 12
)

// DeviceTag stands for an id in a file's name, where many ids cannot.
func DeviceTag(id statement.DeviceID) string { return digest.Of([]byte(id)).Short() }

// StatementFile names a statement on a stick. The name tells whom it is for, so that the
// other devices of a site need not open it. id is empty for one that is not for a single device.
func StatementFile(id statement.DeviceID, compact string) string {
	name := digest.Of([]byte(compact)).Short() + statementSuffix
	if id != "" {
		name = DeviceTag(id) + "-" + name
	}
	return statementPrefix + name
}

// TagOfFile returns the device's tag in a name that StatementFile made, or "".
func TagOfFile(name string) string {
	rest, prefixed := strings.CutPrefix(name, statementPrefix)
	rest, suffixed := strings.CutSuffix(rest, statementSuffix)
	tag, content, _ := strings.Cut(rest, "-")
	isHex := strings.Trim(tag+content, "0123456789abcdef") == ""
	if !prefixed || !suffixed || !isHex || len(tag) != tagDigits || len(content) != tagDigits {
		return ""
	}
	return tag
}

// ReportFileName is the name under which a device's agent writes its report. Every filesystem can hold it.
func ReportFileName(id statement.DeviceID) string {
	readable := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-", r) {
			return r
		}
		return '_'
	}, strings.ToLower(string(id)))
	return readable[:min(len(readable), 64)] + "-" + DeviceTag(id) + ReportSuffix
}
