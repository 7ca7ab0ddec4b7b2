package deployment_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"testing"

	"pawl/internal/demo/board"
	"pawl/internal/wire/protocol"
)

// bundleHost is a CDN's origin, which keeps every request whole.
type bundleHost struct {
	url   string
	files *http.ServeMux

	mu   sync.Mutex
	seen []string
}

func newBundleHost(t *testing.T) *bundleHost {
	h := &bundleHost{files: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole, err := httputil.DumpRequest(r, true)
		if err != nil {
			t.Errorf("a request to the bundle's host: %v", err)
		}
		h.mu.Lock()
		h.seen = append(h.seen, string(whole))
		h.mu.Unlock()
		h.files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

// publish serves a bundle at the very path for which a device would show the fleet a credential.
func (h *bundleHost) publish(bundle board.Bundle) (path string) {
	path = protocol.BundlePath + string(bundle.Artifact.SHA256)
	h.files.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, bundle.Path) })
	return path
}

func (h *bundleHost) requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.seen)
}
