package release_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/protocol"
)

// interview asks a server all that operators and devices can, and changes the fleet only as its devices would.
func interview(s *server, all clients, began time.Time) answers {
	got := answers{}
	note := func(question string, r response) {
		r.body = mask(r.body, began)
		got[question] = r.String()
	}
	// Operators come first, since a check-in changes when its device was seen.
	for _, path := range operatorPaths(all) {
		note("GET /api/v1/"+path, s.get("/api/v1/"+path))
	}
	for name, token := range all.Tokens {
		note("token "+name+": GET /api/v1/me", s.request(http.MethodGet, "/api/v1/me", "Bearer "+token, nil))
	}
	for _, bundle := range list[struct {
		SHA256 string `json:"sha256"`
		URL    string `json:"url"`
	}](s, "bundles") {
		if path := protocol.BundlePath + bundle.SHA256; bundle.URL == "" {
			note("device steady: GET "+path, s.request(http.MethodGet, path, all.Devices["steady"].Authorization, nil))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all.Devices)) {
		device := all.Devices[name]
		note("device "+name+": 1. idle check-in", s.request(http.MethodPost, protocol.CheckInPath, device.Authorization, device.Idle))
		note("device "+name+": 2. full report", s.request(http.MethodPost, protocol.CheckInPath, device.Authorization, device.Full))
		note("device "+name+": 3. enrolment", s.request(http.MethodPost, protocol.EnrolPath, device.Authorization, device.Enrolment))
	}
	for _, view := range []string{"overview", "review", "queue"} {
		note("after the reports: GET /api/v1/"+view, s.get("/api/v1/"+view))
	}
	return got
}

// operatorPaths are those of every view. Devices and campaigns are the live fleet's,
// of which the backup lacks the last.
func operatorPaths(all clients) []string {
	paths := []string{
		"overview", "review", "queue", "audit?limit=500", "tokens", "bundles", "campaigns", "devices", "trust",
		"devices?attention=true", "devices?ahead=true", "devices?search=stone", "devices?selector=site%3Dberlin",
	}
	for _, id := range all.DeviceIDs {
		paths = append(paths, "devices/"+id, "devices/"+id+"/timeline", "devices/"+id+"/statements")
	}
	for _, name := range all.Campaigns {
		paths = append(paths, "campaigns/"+name+"/members")
	}
	return paths
}

// signedStatement matches a compact JWS, and takes its payload.
var signedStatement = regexp.MustCompile(`"eyJ[\w-]+\.([\w-]+)\.[\w-]+"`)

// String loses no byte of the body: only JSON without any spacing of its own is
// indented. Each statement's payload follows, for the reader.
func (r response) String() string {
	text := strings.TrimSpace(fmt.Sprint(r.status, " ", r.contentType)) + "\n"
	if len(r.body) == 0 {
		return text
	}
	value, lineEnd := bytes.CutSuffix(r.body, []byte("\n"))
	shown := jsontext.Value(bytes.Clone(value))
	if shown.Compact() != nil || !bytes.Equal(shown, value) || shown.Indent() != nil {
		return text + "verbatim:\n" + asLines(r.body)
	}
	if lineEnd {
		shown = append(shown, '\n')
	}
	text += asLines(shown)
	for _, match := range signedStatement.FindAllSubmatch(r.body, -1) {
		text += "says: " + decodePayload(string(match[1])) + "\n"
	}
	return text
}

// decodePayload is for the reader: the encoded form is what counts.
func decodePayload(encoded string) string {
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return encoded
	}
	return string(payload)
}
