package devicelist

import (
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	tokenKey = "token"
	// packedKey names a column with several attributes in each cell.
	packedKey = "attributes"
	// attributePrefix is how hawkBit's filters name an attribute. A column that has it is one, whatever it looks like.
	attributePrefix = "attribute."
)

// ReadAdoptions reads a list of hawkBit's devices. The caller owes the new rows a CheckNew.
func ReadAdoptions(file io.Reader, known Known) (List, error) {
	return (&reader{known: known, adopts: true, list: List{hasSecrets: true}}).read(file)
}

// Adoption returns what a row of such a list says of its device.
func (l List) Adoption(row Row) rollout.Adoption {
	adoption, _ := l.adoption(row) // The list has been checked.
	return adoption
}

// AttributeKeys are those that the header of such a list names.
func (l List) AttributeKeys() []string {
	keys := []string{}
	for _, key := range l.columns {
		if key != tokenKey && key != packedKey {
			keys = append(keys, attributeOf(key))
		}
	}
	return keys
}

func (l List) adoption(row Row) (rollout.Adoption, error) {
	adoption, packed := rollout.Adoption{Attributes: map[string]string{}}, ""
	for i, value := range strings.Split(row.values, valueEnd) {
		switch {
		case value == "":
		case l.columns[i] == tokenKey:
			adoption.Token = value
		case l.columns[i] == packedKey:
			packed = value
		default:
			adoption.Attributes[attributeOf(l.columns[i])] = value
		}
	}
	attributes, readable := unpack(packed)
	if !readable {
		return adoption, refuse("its attributes cannot be read").Then("write them as a=1;b=2 or as a JSON object of strings, or give each a column")
	}
	for name, value := range attributes {
		key := rollout.AttributeKey(name)
		switch other, has := adoption.Attributes[key]; {
		case mayNameSecret(key):
			return adoption, refuse("one of its attributes is named like a secret, and would become a label").Then("leave it out, or give it a column")
		case has && other != value:
			return adoption, refuse("it gives an attribute twice, with different values").Then("keep one of them")
		case value != "":
			adoption.Attributes[key] = value
		}
	}
	return adoption, nil
}

// unpack reads a JSON object, as hawkBit's API gives it, or pairs such as a=1;b=2.
func unpack(cell string) (attributes map[string]string, readable bool) {
	attributes = map[string]string{}
	if strings.HasPrefix(cell, "{") {
		return attributes, json.Unmarshal([]byte(cell), &attributes) == nil
	}
	for pair := range strings.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, false
		}
		attributes[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return attributes, true
}

func attributeOf(key string) string {
	return rollout.AttributeKey(strings.TrimPrefix(key, attributePrefix))
}

func isControllerID(cell string) bool {
	return slices.Contains([]string{"controllerid", "targetid"}, lettersOf(keyOf(cell)))
}

// adoptedKey is the key of a column that is not the id's.
func adoptedKey(key string) string {
	switch name, isPlural := strings.CutPrefix(key, packedKey+"."); {
	case isPlural:
		return attributePrefix + name
	case isTokenColumn(key):
		return tokenKey
	case key == protocol.KeyID:
		return "hawkbit-id"
	}
	return key
}

// checkAdopted refuses columns that cannot be attributes. It names none that may be a row's token.
func (h header) checkAdopted() error {
	columns := map[string]int{}
	for i, key := range h.keys {
		switch {
		case key == "":
			continue
		case hawkbitToken.MatchString(key):
			return refuse("line %d is taken for the header, and has what looks like a token in column %d", h.line, i+1).Then("begin the list with a line such as: id,token,version")
		case key != tokenKey && !strings.HasPrefix(key, attributePrefix) && mayNameSecret(key):
			return refuse("line %d: column %d is named like a secret, and would become a label", h.line, i+1).Then(orAttribute)
		case attributeOf(key) == "":
			return refuse("line %d: column %d names no attribute", h.line, i+1).Then("rename or remove the column")
		}
		if key != tokenKey && key != protocol.KeyID {
			key = attributePrefix + attributeOf(key)
		}
		if earlier, repeated := columns[key]; repeated {
			return refuse("line %d: columns %d and %d both stand for %s", h.line, earlier+1, i+1, key).Then("rename or remove one of them")
		}
		if columns[key] = i; len(columns) > rollout.MaxAttributes+len([]string{protocol.KeyID, tokenKey}) {
			return refuse("line %d names more than the limit of %d attributes", h.line, rollout.MaxAttributes)
		}
	}
	return nil
}

const orAttribute = `name the column "token" if it has the target tokens, remove it if it has other secrets, and else put "` + attributePrefix + `" before its name`

func (l *List) checkAdoptions() error {
	for _, row := range l.Rows {
		adoption, err := l.adoption(row)
		if l.MostAttributes = max(l.MostAttributes, len(adoption.Attributes)); err == nil {
			err = adoption.Check()
		}
		if err != nil {
			return refuse("line %d: %s", row.Line, reason.Of(err).Text).Then("%s", reason.Of(err).Next)
		}
	}
	return nil
}
