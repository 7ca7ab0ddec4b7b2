package release_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// newFields are those that the release never sent. They are ignored where the recording lacks them.
var newFields = []string{"goal", "bundles", "fallback", "unheld", "stops", "retryable", "taken_out", "approved_by", "total", "needs", "notes"}

// absent stands for a field or an item that one side lacks.
const absent = "(none)"

// differences lists how the answers differ from the recorded ones, as lines of
// "question | place | recorded => now". Only the order of an object's fields is ignored.
func (a answers) differences(t testing.TB, recorded answers) (lines []string) {
	for _, question := range keysOfBoth(recorded, a) {
		c := comparison{t: t}
		c.answers(recorded[question], a[question])
		for _, line := range c.lines {
			lines = append(lines, question+" | "+line)
		}
	}
	return lines
}

func keysOfBoth[Value any](a, b map[string]Value) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// comparison collects the differences in one answer.
type comparison struct {
	t     testing.TB
	lines []string
}

func (c *comparison) note(place, was, now string) {
	if was != now {
		c.lines = append(c.lines, fmt.Sprintf("%s | %s => %s", place, cmp.Or(was, absent), cmp.Or(now, absent)))
	}
}

func (c *comparison) answers(was, now string) {
	wasHead, wasBody := splitAnswer(was)
	nowHead, nowBody := splitAnswer(now)
	if wasBody != nil && nowBody != nil {
		c.note("HTTP", wasHead, nowHead)
		c.values("", wasBody, nowBody)
		return
	}
	if wasBody != nil || nowBody != nil {
		c.note("HTTP", wasHead, nowHead)
		c.note("body", c.showBody(wasBody), c.showBody(nowBody))
		return
	}
	wasLines, nowLines := strings.Split(was, "\n"), strings.Split(now, "\n")
	for i := range max(len(wasLines), len(nowLines)) {
		c.note(fmt.Sprint("line ", i+1), lineAt(wasLines, i), lineAt(nowLines, i))
	}
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

// splitAnswer undoes response.String. The body is nil unless it is a JSON object.
func splitAnswer(answer string) (head string, body map[string]any) {
	head, rest, _ := strings.Cut(answer, "\n")
	rest, _, _ = strings.Cut(rest, "\nsays: ")
	rest, _, _ = strings.Cut(rest, "\n(no line end)")
	if json.Unmarshal([]byte(rest), &body) != nil {
		return head, nil
	}
	return head, body
}

func (c *comparison) values(place string, was, now any) {
	wasObject, wasIsObject := was.(map[string]any)
	nowObject, nowIsObject := now.(map[string]any)
	wasList, wasIsList := was.([]any)
	nowList, nowIsList := now.([]any)
	switch {
	case wasIsObject && nowIsObject:
		c.objects(place, wasObject, nowObject)
	case wasIsList && nowIsList:
		c.lists(place, wasList, nowList)
	default:
		c.note(place, c.show(was), c.show(now))
	}
}

func (c *comparison) objects(place string, was, now map[string]any) {
	for _, field := range keysOfBoth(was, now) {
		if _, had := was[field]; had || !slices.Contains(newFields, field) {
			c.values(strings.TrimPrefix(place+"."+field, "."), was[field], now[field])
		}
	}
}

// lists pairs items by name, so that one more or less is one difference.
func (c *comparison) lists(place string, was, now []any) {
	wasNames, wasItems := nameItems(was)
	nowNames, nowItems := nameItems(now)
	for _, name := range keysOfBoth(wasItems, nowItems) {
		c.values(place+"["+name+"]", wasItems[name], nowItems[name])
	}
	shared := func(names []string) string {
		return strings.Join(slices.DeleteFunc(names, func(name string) bool { return wasItems[name] == nil || nowItems[name] == nil }), ", ")
	}
	if place != "campaigns" { // The overview orders them by their needs, some of which come with time.
		c.note("order of "+place, shared(wasNames), shared(nowNames))
	}
}

func nameItems(list []any) (names []string, items map[string]any) {
	items = map[string]any{}
	for i, item := range list {
		object, _ := item.(map[string]any)
		if member, is := object["device"].(map[string]any); is {
			object = member
		}
		var parts []string
		for _, field := range []string{"id", "device", "question", "name"} {
			if text, has := object[field].(string); has {
				parts = append(parts, text)
			}
		}
		name := strings.Join(parts, " ")
		if name == "" || items[name] != nil {
			name = strings.TrimSpace(fmt.Sprint(name, " ", i))
		}
		names, items[name] = append(names, name), item
	}
	return names, items
}

func (c *comparison) showBody(body map[string]any) string {
	if body == nil {
		return ""
	}
	return c.show(body)
}

// show gives a signed statement as its payload and the start of its signature.
func (c *comparison) show(value any) string {
	if value == nil {
		return ""
	}
	return signedStatement.ReplaceAllStringFunc(string(encode(c.t, value)), func(quoted string) string {
		parts := strings.Split(quoted, ".")
		return fmt.Sprintf("%s signed %.8s", decodePayload(parts[1]), parts[2])
	})
}
