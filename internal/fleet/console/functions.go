package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// functions are what templates may call. None returns markup: all that they
// give is escaped like any other text.
func functions() template.FuncMap {
	return template.FuncMap{
		"link":     address,
		"asset":    func(file string) string { return address("/assets/"+file, "v", assetVersions[file]) },
		"device":   devicePath,
		"campaign": campaignPath,
		"labelled": devicesWith,
		"running":  func(version string) string { return devicesWith(protocol.KeyVersion, version) },

		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"count":    count,
		"bytes":    func(size int64) string { return humanize.IBytes(uint64(size)) },
		"ago":      ago,
		"utc":      func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
		"duration": duration,
		"sentence": sentence,
		"join":     func(entries []string) string { return strings.Join(entries, ", ") },
		"share":    share,
		"origin":   origin,

		"tone":    toneOf,
		"meaning": func(condition rollout.Condition) string { return conditionMeanings[condition] },
		"asks":    func(question rollout.Question) string { return questionTitles[question] },
		"bar":     bar,
		"steps":   steps,
	}
}

func devicePath(id statement.DeviceID) string { return address("/devices/show", "id", string(id)) }

func campaignPath(id rollout.ID) string { return fmt.Sprintf("/campaigns/%d", id) }

func devicesWith(key, value string) string {
	return address("/devices", "search", rollout.Selector{{Key: key, Values: []string{value}}}.String())
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func ago(t time.Time) string {
	// The fleet notes check-ins in batches, so seconds would claim too much.
	if time.Since(t).Abs() < time.Minute {
		return "just now"
	}
	return humanize.Time(t)
}

// duration spells 5400 seconds as 1h30m.
func duration(seconds int) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(seconds) * time.Second).String())
}

// sentence gives a reason's text a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	// A name such as health_command or rootfs.1 keeps its spelling.
	if word, _, _ := strings.Cut(text, " "); !strings.ContainsAny(strings.TrimSuffix(word, "."), "_./") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// share is a part of a whole, as a length in SVG.
func share(part, whole int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}

// origin says who serves a bundle. The rest of its URL may be a secret.
func origin(location string) string {
	if parsed, err := url.Parse(location); err == nil && parsed.Host != "" {
		return parsed.Host
	}
	return "this server"
}
