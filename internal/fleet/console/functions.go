package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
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
		"named":    namedCampaignPath,
		"labelled": devicesWith,
		"running":  func(version string) string { return devicesWith(protocol.KeyVersion, version) },

		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"count":    count,
		"bytes":    func(size int64) string { return humanize.IBytes(uint64(size)) },
		"data":     func(size int64) string { return humanize.Bytes(uint64(size)) }, // As a data plan counts.
		"period":   func(seconds int64) string { return cmdline.Period(time.Duration(seconds) * time.Second) },
		"ago":      ago,
		"utc":      func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05") },
		"moment":   func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05") },
		"duration": duration,
		"advice":   adviceOf,
		"sentence": sentence,
		"readable": readableTimes,
		"among":    amongWords,
		"short":    short,
		"join":     func(entries []string) string { return strings.Join(entries, ", ") },
		"share":    share,
		"origin":   origin,

		"countsWritten": func() string { return fleet.CountsWritten },

		"tone":      toneOf,
		"health":    healthOf,
		"statement": rollout.StatementWords,
		"meaning":   func(condition rollout.Condition) string { return conditionMeanings[condition] },
		"asks":      func(question rollout.Question) string { return questionTitles[question] },
		"bar":       bar,
		"steps":     steps,
	}
}

func devicePath(id statement.DeviceID) string { return address("/devices/show", "id", string(id)) }

func campaignPath(id rollout.ID) string { return fmt.Sprintf("/campaigns/%d", id) }

// namedCampaignPath is for a campaign of which only the name is known.
func namedCampaignPath(name string) string {
	if name == "new" { // That path is the form's.
		return address("/campaigns", "search", name)
	}
	return "/campaigns/" + url.PathEscape(name)
}

func devicesWith(key, value string) string {
	return address("/devices", "search", rollout.Selector{{Key: key, Values: []string{value}}}.String())
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func ago(t time.Time) string {
	// The fleet notes check-ins in batches, so seconds would claim too much.
	since := time.Since(t)
	switch days := int(since / humanize.Day); {
	case since.Abs() < time.Minute:
		return "just now"
	case days >= 7 && days < 60: // Nine days are not "1 week".
		return count(days, "day") + " ago"
	}
	return humanize.Time(t)
}

// duration spells 5400 seconds as 1h30m, and 172800 as 2d.
func duration(seconds int) (spelled string) {
	for _, unit := range []struct {
		seconds int
		letter  string
	}{{24 * 60 * 60, "d"}, {60 * 60, "h"}, {60, "m"}, {1, "s"}} {
		if seconds >= unit.seconds {
			spelled, seconds = spelled+fmt.Sprint(seconds/unit.seconds, unit.letter), seconds%unit.seconds
		}
	}
	return cmp.Or(spelled, "0s")
}

var timestamp = regexp.MustCompile(`\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)

// readableTimes spells out the times in a text. Devices and older releases have written them, so the page must do it.
func readableTimes(text string) string {
	return timestamp.ReplaceAllStringFunc(text, func(stamp string) string {
		if t, err := time.Parse(time.RFC3339, stamp); err == nil {
			return t.UTC().Format("2 Jan 2006, 15:04 UTC")
		}
		return stamp
	})
}

// advice is a next step, with the command that it ends in set apart.
type advice struct{ Words, Command string }

var command = regexp.MustCompile(`(^|: )(pawl(-fleet)? .*)$`)

func adviceOf(next string) advice {
	if at := command.FindStringSubmatchIndex(next); at != nil {
		return advice{next[:at[4]], next[at[4]:]}
	}
	return advice{Words: readableTimes(strings.TrimSuffix(next, ".")) + "."}
}

// sentence gives a reason's text a capital, a full stop and readable times.
func sentence(text string) string {
	if text = readableTimes(text); text == "" {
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
