//go:build powercut

package powercut

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// link leads to a real fleet server, which keeps its power, and notes what the device reports to it.
type link struct {
	fleet *fleettest.Fleet
	url   string

	mu   sync.Mutex
	down bool
	// held has, for each report since the last look, whether the device said that it had saved a hold.
	held []bool
}

func newLink(d *device) *link {
	options := server.Options{AuthorityDir: d.TempDir()}
	options.Service.Tick = time.Second
	rigtest.Must(d, d.authority.Save(options.AuthorityDir))
	l := &link{fleet: fleettest.StartWith(d, options)}
	proxy := httputil.NewSingleHostReverseProxy(fleettest.Get(url.Parse(l.fleet.URL))(d))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.passes(r) {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	d.Cleanup(front.Close)
	l.url = front.URL
	return l
}

func (l *link) passes(r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	l.mu.Lock()
	defer l.mu.Unlock()
	var said protocol.CheckIn
	if r.URL.Path == protocol.CheckInPath && json.Unmarshal(body, &said) == nil && said.Report != nil {
		l.held = append(l.held, said.Report.Held)
	}
	return err == nil && !l.down
}

func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

func (l *link) takeReports() (held []bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, l.held = l.held, nil
	return held
}
