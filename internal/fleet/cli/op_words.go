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

// releaseTitle names the bundles of one version.
func releaseTitle(bundles []fleet.Bundle) string {
	if len(bundles) == 0 {
		return none
	}
	return bundles[0].Title()
}

func bundleText(bundle fleet.Bundle) string {
	return fmt.Sprintf("%s for %s (%s)", bundle.Title(), cmp.Or(bundle.Compatible, "any board"), bundle.SHA256.Short())
}

// bundleRows are a release, as rows of a table.
func bundleRows(heading string, bundles []fleet.Bundle) (rows [][]string) {
	if len(bundles) == 0 {
		return [][]string{{heading, none}}
	}
	for _, bundle := range bundles {
		text := bundleText(bundle)
		if bundle.RecalledBy != "" {
			text += ", recalled by " + bundle.RecalledBy
		}
		rows, heading = append(rows, []string{heading, text}), ""
	}
	return rows
}

// whyRows are a reason and its next step, as rows of a table.
func whyRows(heading string, why reason.Reason) [][]string {
	rows := [][]string{{heading, why.Text}}
	if why.Next != "" {
		rows = append(rows, []string{"Next", why.Next})
	}
	return rows
}

func commaList[Item ~int | ~string](items []Item) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return orNone(strings.Join(words, ", "))
}
