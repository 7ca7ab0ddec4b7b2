package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
)

// This file words values for people.

// none stands in an empty cell, so that columns can still be counted.
const none = "-"

func orNone[Text ~string](text Text) string { return cmp.Or(string(text), none) }

func utc(t time.Time) string {
	if t.IsZero() {
		return none
	}
	return t.UTC().Format(time.RFC3339)
}

func labelList(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return orNone(strings.Join(pairs, ","))
}

// parseLabels reads arguments of the form key=value.
func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, reason.Usage.Because("the label %q has no value", pair).Then("write it as key=value")
		}
		labels[strings.ToLower(key)] = value
	}
	return labels, nil
}

func versionList(versions []fleet.VersionCount) string {
	var counts []string
	for _, running := range versions {
		counts = append(counts, fmt.Sprintf("%s (%d)", cmp.Or(running.Version, "unknown"), running.Devices))
	}
	return orNone(strings.Join(counts, ", "))
}

func carried(bundle *fleet.Bundle, without string) string {
	if bundle == nil {
		return without
	}
	return bundle.Title()
}

// whyRows are a reason and its next step, as rows of a table.
func whyRows(heading string, why reason.Reason) [][]string {
	rows := [][]string{{heading, why.Text}}
	if why.Next != "" {
		rows = append(rows, []string{"Next", why.Next})
	}
	return rows
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes text one word of a command that an operator may paste into a
// shell. The text can be a device's.
func quote[Text ~string](text Text) string {
	if shellSafe.MatchString(string(text)) {
		return string(text)
	}
	return "'" + strings.ReplaceAll(string(text), "'", `'\''`) + "'"
}

func commaList[Item ~int | ~string](items []Item) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return orNone(strings.Join(words, ", "))
}
