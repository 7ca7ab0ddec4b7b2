package api_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/api"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

// Whatever a cursor, a filter or a name holds, the answer is JSON and no fault of the server.
// A made-up preview starts no campaign.
// Whatever a client writes into X-Forwarded-For, it has the address that the proxy saw.
func FuzzRequest(fuzz *testing.F) {
	f := fleettest.Start(fuzz, "")
	f.Launch("2.0", fleet.Spec{})
	f.Puppet("gw-1", map[string]string{"site": "a"}).Reach("unknown", "2.0").Doubt("x").Sync()
	bundle := f.Upload("2.1")
	var client string
	handler := api.New(f.Service, api.Options{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Console:        http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { client = r.RemoteAddr }),
	})
	routes := []string{
		"queue?after=", "audit?after=", "audit?search=", "bundles?after=", "bundles/", "campaigns?after=", "campaigns?search=", "campaigns/",
		"campaigns/1/members?after=", "devices?after=", "devices?search=", "devices?selector=", "devices/", "devices/gw-1/timeline?after=", "devices/gw-1/effects?after=",
	}
	for i := range routes {
		fuzz.Add(uint8(i), "1")
	}
	fuzz.Add(uint8(0), "Z3ctMQplZmZlY3QKeA")
	fuzz.Add(uint8(11), `site=a|"b", version<2.1`)
	fuzz.Add(uint8(1), "[::ffff:127.0.0.1]:80, 127.0.0.1")
	fuzz.Fuzz(func(t *testing.T, route uint8, text string) {
		get := func(path string) *httptest.ResponseRecorder {
			request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
			request.RemoteAddr = "127.0.0.1:1"
			request.Header.Set("Authorization", "bearer  "+f.AdminToken)
			request.Header.Set("X-Forwarded-For", text+", 192.0.2.7")
			handler.ServeHTTP(answer, request)
			return answer
		}
		if client = ""; get("/").Code != http.StatusOK || client != "192.0.2.7:0" {
			t.Fatalf("the client is %q", client)
		}
		spec := fleet.Spec{Name: "next", Bundle: bundle, Selector: "all", Preview: "x" + text}
		if _, err := f.Campaigns.Create(t.Context(), fleettest.Admin, spec); !reason.Is(err, reason.BadRequest) && !reason.Is(err, reason.Stale) {
			t.Fatalf("a preview that nobody has seen gives %v", err)
		}
		path := api.Prefix + routes[int(route)%len(routes)] + url.QueryEscape(text)
		// The mux redirects a path that ends in dots.
		if got := get(path); got.Code/100 != 3 && (got.Code >= http.StatusInternalServerError || json.Unmarshal(got.Body.Bytes(), new(any)) != nil) {
			t.Fatalf("%s gives %d %s", path, got.Code, got.Body)
		}
	})
}
