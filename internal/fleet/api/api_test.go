package api_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/api"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var update = flag.Bool("update", false, "rewrite testdata/openapi.json, and add new routes and fields to testdata/surface.txt")

func TestMain(m *testing.M) { fleettest.Main(m) }

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request such as "GET /healthz". headers are names and values in turn.
func send(t testing.TB, f *fleettest.Fleet, route, authorization, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), method, f.URL+path, strings.NewReader(body)))(t)
	request.Header.Set("Authorization", authorization)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(fleettest.Get(io.ReadAll(response.Body))(t))}
}

func (a answer) expectProblem(t *testing.T, what string, status int, code reason.Code, words string) {
	t.Helper()
	var problem api.Problem
	if err := json.Unmarshal([]byte(a.body), &problem); err != nil || a.header.Get("Content-Type") != "application/problem+json" ||
		a.status != status || problem.Status != status || problem.Code != string(code) || !strings.Contains(problem.Detail, words) {
		t.Errorf("%s: got %d %s, want a problem %d %s with %q", what, a.status, a.body, status, code, words)
	}
}

type document struct {
	Paths map[string]map[string]struct {
		Security   []map[string][]string `json:"security"`
		Parameters []struct {
			Name string `json:"name"`
		} `json:"parameters"`
	} `json:"paths"`
	Components struct {
		Schemas map[string]struct {
			Properties map[string]struct{} `json:"properties"`
		} `json:"schemas"`
	} `json:"components"`
}

func openAPI(t *testing.T, f *fleettest.Fleet) (described document) {
	rigtest.Must(t, json.Unmarshal([]byte(send(t, f, "GET /openapi.json", "", "").body), &described))
	return described
}

// Programs are written against these names, so the list only grows.
func TestNoRouteOrFieldGoesAway(t *testing.T) {
	var surface []string
	described := openAPI(t, fleettest.Start(t, ""))
	for path, methods := range described.Paths {
		for method, operation := range methods {
			surface = append(surface, strings.ToUpper(method)+" "+path)
			for _, parameter := range operation.Parameters {
				surface = append(surface, strings.ToUpper(method)+" "+path+" "+parameter.Name)
			}
		}
	}
	for name, schema := range described.Components.Schemas {
		for field := range maps.Keys(schema.Properties) {
			surface = append(surface, name+"."+field)
		}
	}
	rigtest.OnlyGrows(t, "testdata/surface.txt", surface, *update)
}

func TestEveryRouteAsksForItsCredentialAndRole(t *testing.T) {
	f := fleettest.Start(t, "")
	device, reader, operator := f.Puppet("gw-1", nil).Authorization(), "Bearer "+f.Token("reader", fleet.Read), "Bearer "+f.Token("operator", fleet.Operate)
	revoked := "Bearer " + f.Token("gone", fleet.Admin)
	fleettest.Get(f.Tokens.Revoke(t.Context(), fleettest.Admin, "gone"))(t)
	bodies := map[string]string{
		"campaigns": `{"name":"c","bundle":"b","selector":"all"}`, "remote-bundles": `{"url":"u","size":1}`,
		"handover": `{"statements":[]}`, "assumptions": `{"effect":"e","selector":"all","verdict":"done","reason":"r"}`, "tokens": `{"name":"t","role":"admin"}`,
		"webhooks": `{"name":"w","url":"u"}`, "device-changes": `{}`, "settings": `{}`,
	}
	forAdmins := []string{"tokens", "handover", "revoke", "admit", "adopt", "dismiss", "webhooks"}
	var public []string
	for path, methods := range openAPI(t, f).Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + strings.NewReplacer("{id}", "gw-1", "{name}", "x", "{sha256}", "x").Replace(path)
			refuses := func(who, authorization string, status int, code reason.Code) {
				send(t, f, route, authorization, bodies[strings.TrimPrefix(path, api.Prefix)]).expectProblem(t, route+" by "+who, status, code, "")
			}
			if len(operation.Security) == 0 {
				public = append(public, route)
				continue
			}
			refuses("nobody", "", http.StatusUnauthorized, reason.Unauthenticated)
			refuses("a revoked token", revoked, http.StatusUnauthorized, reason.Unauthenticated)
			if strings.HasPrefix(path, "/device/") {
				refuses("an admin", "Bearer "+f.AdminToken, http.StatusUnauthorized, reason.Unauthenticated)
				continue
			}
			if method != "get" && !strings.HasSuffix(path, "previews") || strings.HasSuffix(path, "statements") {
				refuses("a reader", reader, http.StatusForbidden, reason.Forbidden)
			}
			if slices.ContainsFunc(forAdmins, func(word string) bool { return strings.Contains(path, word) }) {
				refuses("an operator", operator, http.StatusForbidden, reason.Forbidden)
			}
		}
	}
	if slices.Sort(public); fmt.Sprint(public) != "[GET /healthz GET /openapi.json]" {
		t.Errorf("open to all: %v", public)
	}
	send(t, f, "GET /api/v1/devices/gw-1", device, "").expectProblem(t, "a device that reads", http.StatusUnauthorized, reason.Unauthenticated, "")
}

func TestBadInputGetsAProblemThatNamesIt(t *testing.T) {
	f := fleettest.StartWith(t, server.Options{Options: datadir.Options{MaxBundleBytes: 2000}})
	f.Launch("2.0", fleet.Spec{})
	admin, device := "Bearer "+f.AdminToken, f.Puppet("gw-1", nil).Authorization()
	campaign := func(more string) string { return `{"name":"c","bundle":"2.0","selector":"all"` + more + `}` }
	for _, c := range []struct {
		route, body string
		status      int
		code        reason.Code
		words       string
	}{
		{"POST /api/v1/campaigns", `{"name":`, 400, reason.BadRequest, "EOF"},
		{"POST /api/v1/campaigns", campaign(`,"wavs":[100]`), 400, reason.BadRequest, "wavs"},
		{"POST /api/v1/campaigns", campaign(`,"attempts":"3"`), 400, reason.BadRequest, "attempts"},
		{"POST /api/v1/campaigns", campaign(`,"waves":[50,40]`), 400, reason.BadRequest, "rise to 100"},
		{"POST /api/v1/campaigns", campaign(`,"transition":"${CI_TAG}"`), 400, reason.BadRequest, "not expanded"},
		{"POST /api/v1/campaigns", campaign(`,"transition":"spring\u00a02027"`), 400, reason.BadRequest, "no-break space"},
		{"POST /api/v1/campaigns", `{"name":"c","bundle":"9.9","selector":"all"}`, 404, reason.NotFound, `"9.9"`},
		{"POST /api/v1/campaigns", `{"name":"c","bundle":"2.0","selector":"site"}`, 400, reason.BadRequest, "key=value"},
		{"POST /api/v1/campaigns/release-2.0/cancel", `{"devices":[]}`, 400, reason.BadRequest, "devices"},
		{"POST /api/v1/campaigns/release-2.0/approve", "", 409, reason.WrongState, "no approval"},
		{"GET /api/v1/devices?health=failed", "", 400, reason.BadRequest, "health"},
		{"GET /api/v1/devices?condition=broken", "", 400, reason.BadRequest, "steady"},
		{"GET /api/v1/devices?limit=1001", "", 400, reason.BadRequest, "1000"},
		{"GET /api/v1/audit?after=x", "", 400, reason.BadRequest, "after"},
		{"GET /api/v1/devices/gw%2F9", "", 404, reason.NotFound, "gw/9"},
		{"GET /api/v1/nothing", "", 404, reason.NotFound, "no route"},
		{"DELETE /api/v1/campaigns/release-2.0", "", 405, reason.BadRequest, "GET"},
		{"POST /api/v1/bundles", strings.Repeat("x", 2001), 413, reason.TooLarge, "2000 bytes"},
		{"POST /api/v1/bundles?version=2.0&compatible=gateway", "notes", 400, reason.BadRequest, "not a RAUC bundle"},
		{"POST /api/v1/bundles?notes=%1b", "x", 400, reason.BadRequest, "control character"},
		{"PUT /api/v1/bundles/2.0/notes", "", 400, reason.BadRequest, "notes is missing"},
		{"POST /api/v1/bundles", "", 400, reason.BadRequest, "empty"},
		{"POST /api/v1/bundles?sha256=" + strings.Repeat("0", 64), "x", 400, reason.BadRequest, "SHA-256 is"},
		{"POST /api/v1/remote-bundles", `{"url":"file:///etc/passwd","size":1}`, 400, reason.BadRequest, "https://"},
		{"POST /api/v1/tokens", `{"name":"t","role":"read","expires_at":"9999-12-31T23:59:59-05:00"}`, 400, reason.BadRequest, "9999"},
		{"GET /api/v1/devices?selector=load=50%", "", 400, reason.BadRequest, "query"},
		{"POST /api/v1/bundles?version=2.0;rc1", "x", 400, reason.BadRequest, "query"},
		{"POST /api/v1/device-imports", "name\nx\n", 400, reason.BadDeviceList, `"id"`},
		{"POST " + protocol.CheckInPath, `[]`, 400, reason.BadRequest, "wrong kind"},
		{"POST " + protocol.CheckInPath, `{"state":"s","wait":-1}`, 400, reason.BadRequest, "wait"},
		{"GET " + protocol.BundlePath + "..%2Ffleet.db", "", 404, reason.NotFound, "no such bundle"},
	} {
		by := admin
		if strings.Contains(c.route, "/device/") {
			by = device
		}
		send(t, f, c.route, by, c.body).expectProblem(t, c.route+" "+c.body, c.status, c.code, c.words)
	}
	if left := fleettest.Get(os.ReadDir(f.Options.Data + "/bundles"))(t); len(left) != 1 {
		t.Errorf("refused uploads left files: %v", left)
	}
}

func TestABodyMayHaveOneMebibyte(t *testing.T) {
	f := fleettest.Start(t, "")
	f.Upload("2.0")
	for route, c := range map[string]struct{ by, body string }{
		"POST /api/v1/campaign-previews": {"Bearer " + f.AdminToken, `{"name":"c","bundle":"2.0","selector":"all"}`},
		"POST " + protocol.CheckInPath:   {f.Puppet("gw-1", nil).Authorization(), `{"state":"s"}`},
	} {
		full := c.body + strings.Repeat(" ", protocol.MaxBodyBytes-len(c.body))
		if got := send(t, f, route, c.by, full); got.status != http.StatusOK {
			t.Errorf("%s at the limit: %d %s", route, got.status, got.body)
		}
		send(t, f, route, c.by, full+" ").expectProblem(t, route, http.StatusRequestEntityTooLarge, reason.TooLarge, "1 MiB")
	}
}

func TestADownloadResumes(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		got := send(t, f, "GET "+protocol.BundlePath+string(f.Upload("2.0")), f.Puppet("gw-1", nil).Authorization(), "", "Range", "bytes=8-")
		if got.status != http.StatusPartialContent || got.body != string(fleettest.BundleFile(fleettest.Compatible, "2.0")[8:]) {
			t.Errorf("got %d %q", got.status, got.body)
		}
	})
}

func TestMetricsCountTheFleet(t *testing.T) {
	f := fleettest.Start(t, "")
	f.Puppets(3)[0].Doubt("calibrate").Sync()
	got := send(t, f, "GET /metrics", "Bearer "+f.Token("prometheus", fleet.Read), "").body
	for _, want := range []string{`pawl_fleet_devices{condition="steady"} 2`, `pawl_fleet_queue_items{question="effect"} 1`, "pawl_fleet_frozen 0"} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("the metrics lack %s:\n%s", want, got)
		}
	}
}

// Whatever one device says, the server neither fails nor freezes, and operators can still read the device.
func FuzzCheckIn(fuzz *testing.F) {
	f := fleettest.Start(fuzz, "")
	f.Launch("2.0", fleet.Spec{})
	p := f.Puppet("gw-1", nil)
	for _, report := range []protocol.Report{p.Report, p.Reach("written", "2.0").Report, p.Reach("unknown", "2.0").Doubt("x").Report, {Status: protocol.Status{Device: "gw-1"}}} {
		report.Proof = protocol.Proof{}
		fuzz.Add(string(fleettest.Get(json.Marshal(protocol.CheckIn{State: "s", Report: &report}))(fuzz)))
	}
	fuzz.Fuzz(func(t *testing.T, body string) {
		var in protocol.CheckIn
		if json.Unmarshal([]byte(body), &in) == nil && in.Wait > 0 {
			return
		}
		if got := send(t, f, "POST "+protocol.CheckInPath, p.Authorization(), body); got.status >= http.StatusInternalServerError {
			t.Fatalf("got %d %s", got.status, got.body)
		}
		if got := send(t, f, "GET /api/v1/devices/gw-1", "Bearer "+f.AdminToken, ""); got.status != http.StatusOK || strings.Contains(got.body, string(reason.FleetFrozen)) {
			t.Fatalf("the device reads as %d %s", got.status, got.body)
		}
	})
}
