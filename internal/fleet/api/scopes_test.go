package api_test

import (
	"net/http"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/api"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

// trial is a request to a route that is open to a token with a selector, and the status that it gets.
type trial struct {
	query, body string
	status      int
}

const labSpec = `{"name":"next","bundle":"3.0","selector":"all"}`

// openInScope has each such route. Any other must be refused, a new one too.
// Those of a device or a campaign are also tried on somebody else's, and on one that does not exist.
var openInScope = map[string][]trial{
	"GET me": {{}}, "GET overview": {{}}, "GET settings": {{}}, "GET trust": {{}}, "GET queue": {{}, {query: "question=effect"}},
	"GET audit":   {{}, {query: "search=plant"}, {query: "device=plant-1"}, {query: "actor=server"}},
	"GET history": {{}, {query: "selector=site%3Dplant"}, {query: "device=plant-1", status: 404}, {query: "campaign=plant-release", status: 404}},
	"GET periods": {{query: "on=2100-01-01"}, {query: "on=2100-01-01&device=plant-1", status: 404}},
	"GET devices": {
		{}, {query: "limit=1"}, {query: "limit=1&count=true&attention=true"}, {query: "search=plant"}, {query: "selector=site!%3Dlab"}, {query: "selector=version>%3D3.0"},
		{query: "sort=newest-contact"}, {query: "condition=retired"}, {query: "need=effect:fuse"},
	},
	"GET devices.csv": {{}}, "GET history.csv": {{}}, "GET periods.csv": {{query: "on=2100-01-01"}},
	"GET devices/{id}": {{}}, "GET devices/{id}/timeline": {{}}, "GET devices/{id}/log": {{}}, "GET devices/{id}/effects": {{}}, "GET devices/{id}/statements": {{}},
	"GET campaigns": {{}, {query: "search=plant"}}, "GET campaigns/{name}": {{}}, "GET campaigns/{name}/members": {{}}, "GET campaigns/{name}/members.csv": {{}},
	"GET bundles": {{}}, "GET deleted-bundles": {{}}, "GET bundles/{name}": {{}}, "GET bundles/{name}/content": {{}},
	"POST campaign-previews": {{body: labSpec}, {body: `{"name":"n","bundle":"3.0","selector":"id=plant-1"}`}, {body: `{"name":"n","bundle":"3.0","selector":"site=plant"}`, status: 403}},
	"POST device-exports":    {{body: `{"selector":"all"}`}},
	"POST device-imports": {
		{query: "dry_run=true", body: "id,rack\nlab-1,4\n"}, {query: "dry_run=true", body: "id,site\nlab-1,lab\n", status: 403},
		{body: "id,site\nplant-1,lab\n", status: 403}, {body: "id,site\nplant-9,lab\n", status: 403},
	},
	"POST device-changes": {
		{body: `{"devices":["plant-1"],"set":{"site":"lab"}}`, status: 404}, {body: `{"among":"selector=site%3Dplant","retired":true}`, status: 400},
		{body: `{"among":"selector=all","count":2,"set":{"site":"plant"}}`, status: 403},
	},
	"POST queue/release": {{body: `{"questions":7}`, status: 409}}, "POST queue/admit-uncontested": {{}},
	"POST device-reports": {{body: "no report", status: 400}}, "POST bundles": {{body: "no bundle", status: 400}},
	"POST remote-bundles":       {{body: `{"url":"https://cdn.example.com/u","size":1}`, status: 400}},
	"PATCH devices/{id}/labels": {{body: `{"set":{"site":"plant"}}`, status: 403}, {body: `{"set":{"site":"lab"}}`, status: 403}},
	"POST devices/{id}/resolve": {{body: `{"question":"effect","key":"none","verdict":"done","reason":"r"}`, status: 404}},
	"POST devices/{id}/redo":    {{body: `{"effect":"none","reason":"r"}`, status: 409}},
	"POST devices/{id}/revoke":  {{body: `{"fingerprint":"other"}`, status: 409}},
	"POST devices/{id}/admit":   {{body: `{"fingerprint":"none"}`, status: 404}}, "POST devices/{id}/dismiss": {{body: `{"fingerprint":"none"}`, status: 404}},
	"POST devices/{id}/reconcile": {{status: 409}}, "POST devices/{id}/release": {{status: 409}},
	"POST campaigns/{name}/resume": {{}}, "POST campaigns/{name}/advance": {{status: 409}}, "POST campaigns/{name}/approve": {{status: 409}}, "POST campaigns/{name}/release": {{status: 409}},
	"POST campaigns/{name}/pause":        {{body: `{"state":"halted"}`, status: 409}},
	"POST campaigns/{name}/recall":       {{body: `{"state":"halted"}`, status: 409}},
	"POST campaigns/{name}/cancel":       {{body: `{"devices":["plant-1"]}`, status: 404}},
	"POST campaigns/{name}/retry":        {{body: `{"devices":["plant-1"]}`, status: 404}},
	"POST campaigns/{name}/waive-budget": {{body: `{"devices":["plant-1"]}`, status: 404}},
	"POST campaigns":                     {{body: `{"name":"n","bundle":"3.0","selector":"site!=lab"}`, status: 403}},
	"GET export-stamp":                   nil, // It is the time, and so never the same twice.
}

// wellFormed gets a request past its schema, so that it is the service that refuses it.
var wellFormed = map[string]string{
	"POST handover": `{"statements":[]}`, "POST assumptions": `{"effect":"e","selector":"site=lab","verdict":"done","reason":"r"}`, "PATCH settings": `{"second_person":true}`,
	"POST tokens": `{"name":"t","role":"read","selector":"site=lab"}`, "POST webhooks": `{"name":"w","url":"u"}`, "POST bundles/{name}/recall": `{"reason":"r"}`,
	"POST campaigns": labSpec, "POST campaign-previews": labSpec, "POST device-changes": `{}`, "POST remote-bundles": `{"url":"u","size":1}`,
}

func operatorRoutes(t *testing.T, f *fleettest.Fleet) (routes []string) {
	for path, methods := range openAPI(t, f).Paths {
		for method, operation := range methods {
			if len(operation.Security) > 0 && !strings.HasPrefix(path, "/device/") {
				routes = append(routes, strings.ToUpper(method)+" "+strings.TrimPrefix(path, api.Prefix))
			}
		}
	}
	return routes
}

// addressed fills a route in with a device and a campaign.
func addressed(route, device, campaign string) string {
	route = strings.NewReplacer("{id}", device, "campaigns/{name}", "campaigns/"+campaign, "bundles/{name}", "bundles/3.0", "{name}", "1").Replace(route)
	if strings.Contains(route, " /") {
		return route
	}
	return strings.Replace(route, " ", " "+api.Prefix, 1)
}

// expectAbsent checks that somebody else's device or campaign cannot be told from one that does not exist.
func expectAbsent(t *testing.T, route string, other, none answer) {
	t.Helper()
	if other.status != http.StatusNotFound || strings.ReplaceAll(other.body, fleettest.Plant, "ghost") != none.body {
		t.Errorf("%s: got %d %s for another's, and %s for none", route, other.status, other.body, none.body)
	}
}

func TestATokenWithASelectorLearnsAndChangesNothingElseByAnyRoute(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		lab := fleettest.Start(t, database).NewLab()
		ask := func(route, device, campaign string, tried trial) answer {
			return send(t, lab.Fleet, addressed(route, device, campaign)+"?"+tried.query, "Bearer "+lab.Token, tried.body)
		}
		alone := map[string][]string{}
		for route, trials := range openInScope {
			for _, tried := range trials {
				alone[route] = append(alone[route], ask(route, "lab-2", "trial", tried).body)
			}
		}
		lab.AddPlant()
		outside := lab.Outside()
		for _, route := range operatorRoutes(t, lab.Fleet) {
			trials, isOpen := openInScope[route]
			if !isOpen {
				ask(route, "lab-2", "trial", trial{body: wellFormed[route]}).expectProblem(t, route, http.StatusForbidden, reason.Forbidden, "whole fleet")
			}
			for i, tried := range trials {
				if got := ask(route, "lab-2", "trial", tried); got.status != max(tried.status, http.StatusOK) || got.body != alone[route][i] {
					t.Errorf("%s %+v: got %d\n%s\nand before the fleet had other devices\n%s", route, tried, got.status, got.body, alone[route][i])
				}
				if strings.Contains(route, "{id}") || strings.Contains(route, "campaigns/{name}") {
					expectAbsent(t, route, ask(route, "plant-1", "plant-release", tried), ask(route, "ghost-1", "ghost-release", tried))
				}
			}
		}
		if now := lab.Outside(); now != outside {
			t.Errorf("the token has changed\n%s\nto\n%s", outside, now)
		}
	})
}

func TestTheRoleUploadHasNoRouteButThoseThatAddABundle(t *testing.T) {
	f := fleettest.Start(t, "")
	lab, token := f.NewLab(), "Bearer "+f.Token("builder", fleet.Upload)
	statuses := map[string]int{"GET me": http.StatusOK, "POST bundles": http.StatusBadRequest, "POST remote-bundles": http.StatusBadRequest}
	for _, route := range operatorRoutes(t, lab.Fleet) {
		query := ""
		if strings.Contains(route, "periods") {
			query = "?on=2100-01-01"
		}
		got := send(t, f, addressed(route, "lab-2", "trial")+query, token, wellFormed[route])
		if status, isOpen := statuses[route]; !isOpen {
			got.expectProblem(t, route, http.StatusForbidden, reason.Forbidden, "has the role upload")
		} else if got.status != status {
			t.Errorf("%s: got %d %s", route, got.status, got.body)
		}
	}
}
