package devicelist

import (
	"io"
	"strings"
	"unicode"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

// ReadIDList reads only the ids of a list, each once. Other columns may hold anything,
// and a file with one id on each line needs no header.
func ReadIDList(file io.Reader) ([]statement.DeviceID, fleet.Skipped, error) {
	list, err := (&reader{known: noneKnown, idsOnly: true}).readAlone(file)
	if err != nil {
		return nil, fleet.Skipped{}, err
	}
	if len(list.Rows) == 0 {
		return nil, fleet.Skipped{}, refuse("the list names no device")
	}
	ids := make([]statement.DeviceID, len(list.Rows))
	for i, row := range list.Rows {
		ids[i] = row.ID
	}
	return ids, list.Skipped, nil
}

// checkBare refuses a line that is more likely a title, a comment or a table's row than an id alone.
func checkBare(row record, id string) error {
	if countFilled(row.cells) > 1 || strings.HasPrefix(id, "#") || strings.ContainsAny(id, separators) || strings.ContainsFunc(id, unicode.IsSpace) {
		return refuse(`line %d is more than an id, and no header names a column "id" or "device"`, row.line).
			Then("put one id on each line, or put a header such as id,site above the ids")
	}
	return nil
}
