//go:build powercut

package powercut

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pawl/test/rig/rigtest"
)

// contract is what a target offers. Each effect is named after its contract.
type contract string

const (
	keyed   contract = "keyed"   // a service that does each key's work once
	queried contract = "queried" // a service that works at every request, and can be asked
	bare    contract = "bare"    // a service that offers neither
	command contract = "command" // a program that works at every run, and can be asked
	staged  contract = "staged"  // a queried service, called by the confirmed stage
)

// allContracts are those of a bundle's hook.
var allContracts = []contract{keyed, queried, bare, command}

// point is a place in an exchange with a service.
type point string

const (
	inQuery    point = "query"
	beforeWork point = "before the work"
	afterWork  point = "after the work"
)

// targets do the effects and count them, off the disk and by release rather than
// by key, so that they take nothing on Pawl's word.
type targets struct {
	url, dir    string
	connections atomic.Int32

	mu sync.Mutex
	// keys holds, for each piece of work, the key of every time that it was done.
	keys map[work][]string
	// stopAt is where the device next loses power, with no reply sent.
	stopAt point
}

type work struct {
	effect  contract
	release string
}

func newTargets(d *device) *targets {
	s := &targets{dir: d.TempDir(), keys: map[work][]string{}}
	stops := func(at point, r *http.Request) bool {
		s.mu.Lock()
		stop := s.stopAt == at
		if stop {
			s.stopAt = ""
		}
		s.mu.Unlock()
		if stop {
			d.tap.now()
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a lost connection.
			<-r.Context().Done()
		}
		return stop
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{effect}/{release}", func(w http.ResponseWriter, r *http.Request) {
		if !stops(inQuery, r) && s.times(contract(r.PathValue("effect")), r.PathValue("release")) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	routes.HandleFunc("POST /{effect}/{release}", func(_ http.ResponseWriter, r *http.Request) {
		if !stops(beforeWork, r) {
			s.do(work{contract(r.PathValue("effect")), r.PathValue("release")}, r.Header.Get("Idempotency-Key"))
			stops(afterWork, r)
		}
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.connections.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.Start()
	d.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// settle waits until no request of a dead hook can still land. The plan's settle
// time promises that, but no length of time would hold on a busy machine.
func (s *targets) settle(t testing.TB) {
	// Connections are accepted in order, so this one comes after all of those.
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get(s.url)
	rigtest.Must(t, err)
	reply.Body.Close()
	rigtest.Eventually(t, "the last request to land", func() bool { return s.connections.Load() == 0 })
}

func (s *targets) do(asked work, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if asked.effect != keyed || !slices.Contains(s.keys[asked], key) {
		s.keys[asked] = append(s.keys[asked], key)
	}
}

func (s *targets) stop(at point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopAt = at
}

// times is how often an effect of a release has been done.
func (s *targets) times(effect contract, release string) int {
	if effect == command {
		lines, _ := os.ReadFile(filepath.Join(s.dir, release)) // No file, no work.
		return len(lines)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.keys[work{effect, release}])
}

// plan is an effects.toml that asks for these effects, once per release.
func (s *targets) plan(release string, effects ...contract) string {
	var plan strings.Builder
	fmt.Fprintf(&plan, "release = %q\n", release)
	for _, effect := range effects {
		fmt.Fprintf(&plan, "[[effect]]\nname = %q\nclass = 'external'\nonce_per = 'release'\ninputs = { profile = 'a' }\n", effect)
		if effect != staged {
			plan.WriteString("on = 'post-install'\nslot_class = 'rootfs'\n")
		}
		url, file := fmt.Sprint(s.url, "/", effect, "/", release), filepath.Join(s.dir, release)
		plan.WriteString(map[contract]string{
			keyed:   fmt.Sprintf("keyed = true\nkey_lifetime = 'forever'\nhttp = { url = %q }\n", url),
			queried: fmt.Sprintf("settle = '1ms'\nhttp = { url = %q, query_url = %[1]q }\n", url),
			staged:  fmt.Sprintf("on = 'confirmed'\nsettle = '1ms'\nhttp = { url = %q, query_url = %[1]q }\n", url),
			bare:    fmt.Sprintf("on_unknown = 'hold'\nhttp = { url = %q }\n", url),
			command: fmt.Sprintf("run = ['sh', '-c', 'echo >>%s']\nquery = ['test', '-s', '%[1]s']\nabsent_exit = [1]\n", file),
		}[effect])
	}
	return plan.String()
}
