package state

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// encode writes a record as one line. Text from RAUC or from a file name need
// not be valid UTF-8, and that must never keep an outcome from being saved.
func encode(stored any) ([]byte, error) {
	payload, err := json.Marshal(stored, jsontext.AllowInvalidUTF8(true))
	return append(payload, '\n'), err
}
