package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/effect"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Variables that Pawl gives to an effect.
const (
	KeyVariable    = "PAWL_EFFECT_KEY"
	DeviceVariable = "PAWL_DEVICE_ID"
	InputPrefix    = "PAWL_INPUT_"
)

// reference leaves every other use of "$" to the program, which may be a shell.
var reference = regexp.MustCompile(`\$\{((?:RAUC|PAWL)_[A-Za-z0-9_]*)\}`)

// Expand replaces each ${RAUC_…} and ${PAWL_…} in one pass, so a value is never
// expanded in its turn.
func Expand(template string, value func(name string) string) string {
	return reference.ReplaceAllStringFunc(template, func(found string) string { return value(found[2 : len(found)-1]) })
}

// InputVariable is the variable that holds an input.
func InputVariable(name string) string {
	return InputPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func inputText(value any) (text string, ok bool) {
	switch value.(type) {
	case string, int64, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}

// InputVariables maps each input's variable to its unexpanded text.
func (e Effect) InputVariables() map[string]string {
	variables := make(map[string]string, len(e.Inputs))
	for name, value := range e.Inputs {
		variables[InputVariable(name)], _ = inputText(value)
	}
	return variables
}

// Command is one of an effect's argument lists, which is empty if it has none.
type Command struct {
	Field string
	Argv  []string
}

// Commands lists run, query and precondition.
func (e Effect) Commands() []Command {
	return []Command{{"run", e.Run}, {"query", e.Query}, {"precondition", e.Precondition}}
}

// VariableUse is a variable in one of an effect's fields.
type VariableUse struct{ Field, Name string }

// Variables lists every variable that the effect expands.
func (e Effect) Variables() []VariableUse {
	var uses []VariableUse
	note := func(field string, templates ...string) {
		for _, template := range templates {
			for _, found := range reference.FindAllStringSubmatch(template, -1) {
				uses = append(uses, VariableUse{Field: field, Name: found[1]})
			}
		}
	}
	note("inputs", slices.Sorted(maps.Values(e.InputVariables()))...)
	for _, command := range e.Commands() {
		note(command.Field, command.Argv...)
	}
	if e.HTTP != nil {
		body, _ := e.Body(func(text string) string { return text }) // A body that has no JSON is refused.
		note("http.url", e.HTTP.URL)
		note("http.query_url", e.HTTP.QueryURL)
		note("http.headers", slices.Sorted(maps.Values(e.HTTP.Headers))...)
		note("http.body", string(body))
	}
	return uses
}

// Body is the JSON that the effect posts, with expand applied to every string
// value. It is nil for a command.
func (e Effect) Body(expand func(string) string) ([]byte, error) {
	if e.HTTP == nil {
		return nil, nil
	}
	body, err := mapStrings(e.HTTP.Body, expand)
	if err != nil {
		return nil, err
	}
	return json.Marshal(body, json.Deterministic(true))
}

// mapStrings copies a decoded TOML value, visiting its members in order of name.
func mapStrings(value any, change func(string) string) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return change(value), nil
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, errors.New("JSON has no inf or nan")
		}
	case []any:
		list := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			list[i], err = mapStrings(value[i], change)
		}
		return list, err
	case map[string]any:
		table := make(map[string]any, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if table[name], err = mapStrings(value[name], change); err != nil {
				return nil, err
			}
		}
		return table, nil
	}
	return value, nil
}

// Content is what enters the effect's fingerprint. It reads the effect's files.
func (p *Plan) Content(e Effect) (content effect.Content, err error) {
	content.Inputs = e.InputVariables()
	if len(e.Run) > 0 {
		content.Arguments = e.Run[1:]
	}
	names := make([]string, len(e.Files))
	for i, name := range e.Files {
		names[i] = path.Clean(name)
	}
	slices.Sort(names)
	for _, name := range names {
		sum, err := hashFile(p.source.Files, name)
		if err != nil {
			return content, reason.BadPlan.Because("%v", p.Errorf(e, "files", "%v", err))
		}
		content.Files = append(content.Files, sum)
	}
	content.Body, err = e.Body(func(text string) string { return text })
	return content, err
}

func hashFile(files fs.FS, name string) (digest.SHA256, error) {
	file, err := files.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	running := sha256.New()
	_, err = io.Copy(running, file)
	return digest.Sum(running), err
}
