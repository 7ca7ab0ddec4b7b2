package limit

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Depth is how far lists and objects may lie inside each other.
const Depth = 32

// Shape bounds a kind of body in JSON. Its size alone would not: the three bytes "{}," in a
// list decode to hundreds. Each count is of the whole body, and takes in fields that nobody knows.
type Shape struct {
	Bytes int64
	// Texts counts the entries of lists that are strings, and Entries all others.
	Texts, Entries int
	// Fields counts the names in objects.
	Fields int
	// boundsTexts is false for a device, whose texts are clipped instead.
	boundsTexts bool
}

// The shapes.
var (
	Operation  = Shape{Bytes: protocol.MaxBodyBytes, Texts: 4096, Entries: 256, Fields: 1024, boundsTexts: true}
	Assumption = Shape{Bytes: devicelist.MaxBytes, Texts: rollout.MaxAssumedDevices, Entries: 256, Fields: 1024, boundsTexts: true}
	Enrolment  = Shape{Bytes: 256 << 10, Texts: 1024, Entries: 1024, Fields: 1024}
	CheckIn    = Shape{Bytes: protocol.MaxBodyBytes, Texts: 1024, Entries: 1024, Fields: 16384}
	ReportFile = Shape{Bytes: protocol.MaxBodyBytes, Texts: 1024, Entries: 1024 + protocol.MaxFileEntries, Fields: 65536}
	Hawkbit    = Shape{Bytes: protocol.MaxBodyBytes, Texts: 16384, Entries: 1024, Fields: 1024}
)

// Check stops at the first excess. What is not JSON is left to the decoder, which stops no later and words it.
func (s Shape) Check(body []byte) error {
	scan := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\uFEFF"))), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var texts, entries, fields int
	for {
		parent, before := scan.StackIndex(scan.StackDepth())
		start := scan.InputOffset()
		token, err := scan.ReadToken()
		if err != nil {
			return nil //nolint:nilerr // See above.
		}
		switch kind := token.Kind(); {
		case kind == ']' || kind == '}':
		case parent == '[' && kind == '"':
			texts++
		case parent == '[':
			entries++
		case parent == '{' && before%2 == 0:
			fields++
		}
		switch {
		case texts > s.Texts:
			err = tooMany(scan, s.Texts, "texts in its lists")
		case entries > s.Entries:
			err = tooMany(scan, s.Entries, "entries in its lists, other than texts")
		case fields > s.Fields:
			err = tooMany(scan, s.Fields, "fields")
		case scan.StackDepth() > Depth:
			err = tooMany(scan, Depth, "levels")
		case s.boundsTexts && scan.InputOffset()-start > TextBytes:
			err = checkToken(scan.StackPointer(), token)
		}
		if err != nil {
			return err
		}
	}
}

func tooMany(scan *jsontext.Decoder, most int, what string) error {
	return reason.TooLarge.Because("the body is over the limit of %d %s, at %s", most, what, reason.Clip(place(scan.StackPointer().Parent()), 80))
}

// checkToken gives a text in a list the limit of the list's field.
func checkToken(at jsontext.Pointer, token jsontext.Token) error {
	field := at.LastToken()
	if strings.Trim(field, "0123456789") == "" {
		field = at.Parent().LastToken()
	}
	return checkText(place(at), len(token.String()), TextBytesOf(field))
}

func place(at jsontext.Pointer) string { return "body" + strings.ReplaceAll(string(at), "/", ".") }
