package devicelist

import (
	"strings"

	"pawl/internal/wire/reason"
)

// lines gathers a list as it arrives. From the first line that is over a limit it keeps
// nothing, but takes the rest all the same: a client that is still sending would miss the answer.
type lines struct {
	text   strings.Builder
	excess error
	// ended counts the lines that have, and filled those with more than separators.
	ended, filled int
	// length and isFilled are of the line that has not ended.
	length   int
	isFilled bool
	last     byte
}

func (l *lines) Write(piece []byte) (int, error) {
	for _, b := range piece {
		if l.excess != nil {
			break
		}
		// An empty line may be of any length. Enough of it is kept to show that it is too long for a row.
		if l.excess = l.count(b); l.length <= maxRowBytes+1 {
			l.text.WriteByte(b)
		}
	}
	return len(piece), nil //nolint:nilerr // The reader asks for the excess.
}

func (l *lines) count(b byte) error {
	endsTwice := b == '\n' && l.last == '\r'
	switch l.last, l.length = b, l.length+1; {
	case endsTwice:
		l.length = 0
	case b == '\n', b == '\r':
		l.ended, l.length, l.isFilled = l.ended+1, 0, false
	case l.isFilled && l.length <= maxRowBytes, strings.IndexByte(blanks, b) >= 0:
	case l.length > maxRowBytes:
		return errLongLine(l.ended + 1)
	default:
		if l.isFilled, l.filled = true, l.filled+1; l.filled > 1+MaxRows {
			return reason.TooLarge.Because("the list is over the limit of %d rows at line %d", MaxRows, l.ended+1).Then("import it in parts")
		}
	}
	return nil
}
