package hawkbit_test

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/fleet"
	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

const (
	manualPage    = "from-hawkbit.md"
	gatewaySecret = "the-gateway-secret"
)

// site is one scenario's server, its boards and the network between them.
type site struct {
	env *testscript.Env
	ts  *testscript.TestScript
	// programs has Pawl's, and clients has Debian's.
	programs, clients string

	// front keeps its address while the server restarts. So does secure, which passes on client certificates.
	front, secure *httptest.Server
	server        *exec.Cmd
	backend       atomic.Pointer[url.URL]
	boards        sync.Map
}

func newSite(env *testscript.Env, clients string) *site {
	s := &site{env: env, clients: clients}
	s.programs, _, _ = strings.Cut(env.Getenv("PATH"), ":")
	s.front = httptest.NewServer(s)
	s.secure = httptest.NewUnstartedServer(s)
	s.secure.TLS, s.secure.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, quiet
	s.secure.StartTLS()
	env.Setenv("PAWL_FLEET_URL", s.front.URL)
	env.Defer(func() {
		s.crash(nil)
		s.front.Close()
		s.secure.Close()
	})
	return s
}

func (s *site) blocks(heading, language string) string {
	text, err := script.Blocks(manualPage, heading, language)
	s.ts.Check(err)
	return text
}

func (s *site) serve(args []string) {
	command, _, _ := strings.Cut(s.blocks("Start the server", "sh"), "\n")
	s.server = exec.Command(s.programs+"/pawl-fleet", slices.Concat(strings.Fields(command)[1:], []string{"--json", "--listen", "127.0.0.1:0", "--hawkbit-poll", "1s"}, args)...)
	s.server.Dir, s.server.Env = s.env.WorkDir, []string{}
	started, err := fleettest.Serve(s.server)
	s.ts.Check(err)
	address, _ := url.Parse(started.URL) // The server made it.
	s.backend.Store(address)
	if started.Founded.AdminToken != "" {
		s.ts.Setenv("PAWL_FLEET_TOKEN", started.Founded.AdminToken)
	}
}

// Debian builds its older RAUC without streaming.
func (s *site) crash([]string) {
	if s.backend.Swap(nil) != nil {
		_, _ = s.server.Process.Kill(), s.server.Wait() // It ends by the signal.
	}
}

func (s *site) followManual(args []string) {
	swaps := append(slices.Clone(args[1:]), "https://hawkbit.example.com", s.front.URL)
	s.ts.Check(s.ts.Exec("sh", "-ec", strings.NewReplacer(swaps...).Replace(s.blocks(args[0], "sh"))))
}

func (s *site) release(args []string) {
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	agent, keep := flags.Bool("agent", false, ""), flags.Bool("keep", false, "")
	plan, line := flags.String("plan", "", ""), flags.String("script", "true", "")
	s.ts.Check(flags.Parse(args[1:]))
	image := rig.Image{Class: "rootfs", Content: args[0], Hooks: []string{"post-install"}}
	if *agent {
		image.Content += withAgent
	}
	bundle := rig.Bundle{Version: args[0], Gated: true, Hook: []byte("#!/bin/sh\n" + *line + "\n"), Images: []rig.Image{image}}
	if *plan != "" {
		bundle.Hook, bundle.InstallCheck = []byte("#!/bin/sh\nexec "+s.programs+"/pawl hook \"$@\"\n"), true
		bundle.Files = map[string]string{"effects.toml": s.ts.ReadFile(*plan)}
	}
	built, err := bundle.Write(s.ts.MkAbs(args[0] + ".raucb"))
	if s.ts.Check(err); !*keep {
		s.ts.Check(s.ts.Exec("pawl-fleet", "bundle", "upload", built.Path))
	}
}

// get asks the API itself, since a program for each look would cost more than the scenario.
func (s *site) get(route string) []byte {
	request, err := http.NewRequest(http.MethodGet, s.backend.Load().String()+"/api/v1/"+route, nil)
	s.ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+s.ts.Getenv("PAWL_FLEET_TOKEN"))
	response, err := http.DefaultClient.Do(request)
	s.ts.Check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.ts.Check(err)
	return body
}

func (s *site) awaitAPI(args []string) {
	script.AwaitJSON(s.ts, args[1], args[2], func() []byte { return s.get(args[0]) })
}

func (s *site) awaitProgress(args []string) {
	for id := range strings.SplitSeq(args[1], ",") {
		hasCome := rigtest.Await(func() bool {
			var page struct {
				Items []fleet.Member `json:"items"`
			}
			s.ts.Check(json.Unmarshal(s.get("campaigns/"+args[0]+"/members?progress="+args[2]), &page))
			return slices.ContainsFunc(page.Items, func(m fleet.Member) bool { return string(m.Device.ID) == id })
		})
		if !hasCome {
			s.ts.Fatalf("%s has not come so far:\n%s", id, s.get("devices/"+id))
		}
	}
}

// manage is a SIMULATED management API of hawkBit, with pages of one target.
func (s *site) manage(w http.ResponseWriter, r *http.Request) {
	if user, _, _ := r.BasicAuth(); user != "admin" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	var targets []map[string]string
	s.boards.Range(func(id, _ any) bool {
		targets = append(targets, map[string]string{"controllerId": fmt.Sprint(id), "securityToken": fmt.Sprint("secret-of-", id)})
		return true
	})
	slices.SortFunc(targets, func(a, b map[string]string) int { return strings.Compare(a["controllerId"], b["controllerId"]) })
	var answer any
	switch r.URL.Path {
	case "/rest/v1/targets":
		var offset int
		_, _ = fmt.Sscan(r.FormValue("offset"), &offset) // It is zero unless given.
		page := targets[min(offset, len(targets)):min(offset+1, len(targets))]
		answer = map[string]any{"content": page, "size": len(page), "total": len(targets)}
	case "/rest/v1/system/configs/authentication.gatewaytoken.key":
		answer = map[string]any{"value": gatewaySecret}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.MarshalWrite(w, answer) // The script notices.
}
