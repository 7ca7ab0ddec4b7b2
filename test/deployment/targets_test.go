package deployment_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// targets is a service that does its work at every request, and counts it.
type targets struct {
	url string

	mu sync.Mutex
	// releases has, for each device, the release of each request.
	releases map[string][]string
}

func newTargets(t *testing.T) *targets {
	s, routes := &targets{releases: map[string][]string{}}, http.NewServeMux()
	routes.HandleFunc("POST /{device}/{release}", func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.releases[r.PathValue("device")] = append(s.releases[r.PathValue("device")], r.PathValue("release"))
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *targets) plan(release string) string {
	return fmt.Sprintf(`release = %q
[[effect]]
name = "announce"
class = "external"
once_per = "release"
on = "post-install"
on_unknown = "hold"
http = { url = "%s/${PAWL_DEVICE_ID}/%[1]s" }
`, release, s.url)
}

func (s *targets) counted(device string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.releases[device])
}
