package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/limit"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

type schema struct {
	Ref        string             `json:"$ref"`
	Type       any                `json:"type"`
	Properties map[string]*schema `json:"properties"`
	Items      *schema            `json:"items"`
}

type schemas map[string]*schema

// excesses gives, for each text, list and map in a schema, a value in which that one is too large.
func (all schemas) excesses(s *schema, field string, give func(field, value string)) {
	if s.Ref != "" {
		s = all[path.Base(s.Ref)]
	}
	switch kind := fmt.Sprint(s.Type); {
	case strings.Contains(kind, "string"):
		give(field, `"`+strings.Repeat("x", limit.TextBytesOf(field)+1)+`"`)
	case s.Items != nil:
		give(field, "["+strings.Repeat("0,", 1000)+"0]")
		all.excesses(s.Items, field, func(field, value string) { give(field, "["+value+"]") })
	case strings.Contains(kind, "object") && len(s.Properties) == 0:
		give(field, "{"+strings.Repeat(`"a":"b",`, 2000)+`"a":"b"}`)
		give(field, `{"a":"`+strings.Repeat("x", limit.TextBytes+1)+`"}`)
	}
	for name, inner := range s.Properties {
		all.excesses(inner, name, func(field, value string) { give(field, `{"`+name+`":`+value+"}") })
	}
}

// It walks the OpenAPI document, which is made from the types, so a new route or field is tried too.
func TestEveryFieldOfAnOperatorsRequestHasABound(t *testing.T) {
	f := fleettest.Start(t, "")
	var described struct {
		Paths map[string]map[string]struct {
			Parameters []struct{ Name, In string }
			Body       struct {
				Content map[string]struct{ Schema *schema }
			} `json:"requestBody"`
		}
		Components struct{ Schemas schemas }
	}
	rigtest.Must(t, json.Unmarshal([]byte(send(t, f, "GET /openapi.json", "", "").body), &described, json.MatchCaseInsensitiveNames(true)))
	admin, tried := "Bearer "+f.AdminToken, 0
	for route, methods := range described.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "x")
			for _, parameter := range operation.Parameters {
				// A long text meets the limit of the headers first.
				if parameter.In == "query" && limit.TextBytesOf(parameter.Name) == limit.TextBytes {
					send(t, f, route+"?"+parameter.Name+"="+strings.Repeat("x", limit.TextBytes+1), admin, "").expectProblem(t, route, http.StatusRequestEntityTooLarge, reason.TooLarge, parameter.Name)
				}
			}
			if body := operation.Body.Content["application/json"].Schema; body != nil && strings.Contains(route, "/api/") {
				described.Components.Schemas.excesses(body, "", func(field, value string) {
					tried++
					send(t, f, route, admin, value).expectProblem(t, route+" "+field, http.StatusRequestEntityTooLarge, reason.TooLarge, field)
				})
			}
		}
	}
	if tried < 100 {
		t.Errorf("only %d fields were found", tried)
	}
	if got := send(t, f, "GET /api/v1/devices?selector="+strings.Repeat("x", 80<<10), admin, ""); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("long headers: %d", got.status)
	}
}

func withHawkbit(t *testing.T, database string) *fleettest.Fleet {
	options := server.Options{HawkbitTenant: fleettest.Tenant}
	options.Database = database
	return fleettest.StartWith(t, options)
}

func timelineOf(t *testing.T, f *fleettest.Fleet, id statement.DeviceID) string {
	return fmt.Sprint(fleettest.Get(f.Devices.Timeline(t.Context(), fleettest.Admin, id, fleet.Paging{}))(t).Items)
}

func TestADevicesBodyIsRefusedBeforeItIsDecoded(t *testing.T) {
	f := withHawkbit(t, "")
	device, entries := f.Puppet("gw-1", nil).Authorization(), `{"log":{"entries":[`+strings.Repeat("{},", 10_000)+`{}]}}`
	for route, c := range map[string]struct{ by, body, words string }{
		protocol.CheckInPath:     {device, `{"report":` + entries + `}`, "report.log.entries"},
		protocol.EnrolPath:       {device, `{"token":"` + strings.Repeat("x", 256<<10) + `"}`, "256 KiB"},
		"/api/v1/device-reports": {"Bearer " + f.AdminToken, `{"pawl_report":{"report":` + entries + `}}`, "report.log.entries"},
	} {
		send(t, f, "POST "+route, c.by, c.body).expectProblem(t, route, http.StatusRequestEntityTooLarge, reason.TooLarge, c.words)
	}
	if events := timelineOf(t, f, "gw-1"); !strings.Contains(events, "a check-in from 127.0.0.1 was refused: the body is over the limit") {
		t.Errorf("the timeline does not say why the device is not heard: %s", events)
	}
	client := f.Controller("hb-1", "1.0")
	if got := client.Send(http.MethodPut, "/configData", `{"data":{`+strings.Repeat(`"a":1,`, 2000)+`"a":1}}`); got.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("many attributes: %d %s", got.Status, got.Body)
	}
	client.Send(http.MethodPut, "/configData", `{"data":{"version":"`+strings.Repeat("1", 300)+`"}}`)
	if events := timelineOf(t, f, "hb-1"); !strings.Contains(events, "128 characters") {
		t.Errorf("the timeline does not say why its attributes were refused: %s", events)
	}
}

func TestTheFullestReportOfAnAgentIsTaken(t *testing.T) {
	f := fleettest.Start(t, "")
	p, sum := f.Puppet("gw-1", nil), strings.Repeat("a", 64)
	why := reason.Reason{Code: reason.Failure, Text: strings.Repeat("x ", 100), Next: "next"}
	p.Status.Attempts = slices.Repeat([]protocol.Attempt{{
		ID: "0123456789abcdef", Epoch: p.Status.Epoch, State: protocol.Failed, Reason: why, Version: strings.Repeat("1", 300), Slot: "rootfs.1", Digest: "a", Bundle: "a",
	}}, protocol.MaxAttemptsKept)
	p.Status.Ledger.Attention = slices.Repeat([]protocol.Effect{{Key: sum, Name: sum + sum, State: "unresolved", Reason: why}}, protocol.MaxAttention)
	p.Ledger = &protocol.LedgerDetail{
		Finished: slices.Repeat([]protocol.FinishedEffect{{Key: sum, Name: sum + sum}}, protocol.MaxFinished),
		Past:     &protocol.Past{Doubts: slices.Repeat([]string{sum}, protocol.MaxAttention)},
	}
	p.Heard = slices.Repeat([]protocol.DeliveryID{protocol.DeliveryID(sum)}, protocol.MaxHeard)
	for range protocol.MaxEntries {
		p.Note(reason.Noted, &why)
	}
	body := fleettest.Get(json.Marshal(protocol.CheckIn{State: "s", Report: &p.Report}))(t)
	if got := send(t, f, "POST "+protocol.CheckInPath, p.Authorization(), string(body)); got.status != http.StatusOK || len(body) <= limit.SmallBytes {
		t.Errorf("a check-in of %d bytes: %d %s", len(body), got.status, got.body)
	}
	for range protocol.MaxFileEntries - protocol.MaxEntries {
		p.Note(reason.Noted, reason.Failure.Because("x"))
	}
	file := fleettest.Get(protocol.ReportFile{Report: p.Report}.Sign(p.Credential, ""))(t)
	if got := send(t, f, "POST /api/v1/device-reports", "Bearer "+f.AdminToken, string(file)); !strings.Contains(got.body, `"taken"`) {
		t.Errorf("a file of %d bytes: %d %s", len(file), got.status, got.body)
	}
}

func TestADeviceWithALongVersionIsListedAndUpdated(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		odd, huge := f.Puppet("odd", nil), f.Puppet("huge", nil)
		odd.Status.Observed.Version, huge.Status.Observed.Version = "1.0-"+strings.Repeat("x", 296), "1.0-"+strings.Repeat("x", 20_000)
		odd.Sync()
		huge.Sync().Sync()
		list := send(t, f, "GET /api/v1/devices", "Bearer "+f.AdminToken, "").body
		found := fleettest.Get(f.Devices.List(t.Context(), fleettest.Admin, fleet.DeviceQuery{Selector: "version=" + odd.Status.Observed.Version}))(t)
		if len(list) > 2000 || len(found.Items) != 1 {
			t.Errorf("the list has %d bytes, and a selector finds %d by their version", len(list), len(found.Items))
		}
		if events := timelineOf(t, f, "huge"); strings.Count(events, "the fleet keeps the start: version") != 1 {
			t.Errorf("the timeline must say once what is clipped: %s", events)
		}
		f.Launch("2.0", fleet.Spec{})
		odd.Sync().Reach(protocol.Confirmed, "2.0").Sync()
		huge.Sync().Reach(protocol.Confirmed, "2.0").Sync()
		if c := f.Show("release-2.0"); c.State != rollout.Completed || c.Total.Succeeded != 2 {
			t.Errorf("the campaign is %s: %s", c.State, c.Why.Text)
		}
	})
}

func TestTheConsolesFormsAndListsHaveBounds(t *testing.T) {
	f := fleettest.Start(t, "")
	f.Launch("2.0", fleet.Spec{Selector: "id=" + strings.Repeat(strings.Repeat("a", 100)+"|", 999) + "b"})
	session := "pawl_session=" + fleettest.Get(f.Sessions.SignIn(t.Context(), f.AdminToken, fleettest.Loopback))(t).Secret
	if page := send(t, f, "GET /campaigns", "", "", "Cookie", session).body; len(page) > 20_000 || !strings.Contains(page, "release-2.0") {
		t.Errorf("the list of campaigns has %d bytes", len(page))
	}
	token := regexp.MustCompile(`name="csrf" value="([^"]*)"`).FindStringSubmatch(send(t, f, "GET /tokens", "", "", "Cookie", session).body)[1]
	const plain, parts = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	for _, c := range []struct{ path, kind, body, words string }{
		{"/sign-in", plain, "token=" + strings.Repeat("x", limit.SmallBytes), "64 KiB"},
		{"/tokens", plain, url.Values{"csrf": {token}, "do": {"create"}, "name": {strings.Repeat("x", limit.TextBytes+1)}}.Encode(), "has 8193 bytes"},
		{"/bundles", parts, "--b\r\nContent-Disposition: form-data; name=" + strings.Repeat("x", protocol.MaxBodyBytes) + "\r\n\r\n\r\n--b--\r\n", "1.0 MiB"},
	} {
		if got := send(t, f, "POST "+c.path, "", c.body, "Cookie", session, "Content-Type", c.kind); got.status != http.StatusRequestEntityTooLarge || !strings.Contains(got.body, c.words) {
			t.Errorf("%s: got %d, want 413 with %q", c.path, got.status, c.words)
		}
	}
}
