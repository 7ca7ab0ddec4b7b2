package devicelist

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// ReadIDs reads only the ids of a list, each once. Other columns may hold anything,
// and a file with one id on each line needs no header.
func ReadIDs(file io.Reader) ([]statement.DeviceID, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	head, body, err := findHeader(text)
	if errors.Is(err, errNoHeader) {
		head, body = header{separator: ',', keys: []string{protocol.KeyID}, assumed: true}, text
	} else if err = head.checkColumn(protocol.KeyID); err != nil {
		return nil, err
	}
	head.idsOnly = true
	list, err := head.read(body)
	if err != nil {
		return nil, err
	}
	if len(list.Rows) == 0 {
		return nil, refuse("the list names no device")
	}
	ids := make([]statement.DeviceID, len(list.Rows))
	for i, row := range list.Rows {
		ids[i] = row.ID
	}
	return ids, nil
}

// checkBare refuses a line that is more likely a title, a comment or a table's row than an id alone.
func checkBare(line int, cells []string) error {
	id := strings.TrimSpace(cells[0])
	moreCells := slices.ContainsFunc(cells[1:], func(cell string) bool { return strings.TrimSpace(cell) != "" })
	if moreCells || strings.HasPrefix(id, "#") || strings.ContainsAny(id, separators) || strings.ContainsFunc(id, unicode.IsSpace) {
		return refuse(`line %d is more than an id, and no header names a column "id" or "device"`, line).
			Then("put one id on each line, or put a header such as id,site above the ids")
	}
	return nil
}
