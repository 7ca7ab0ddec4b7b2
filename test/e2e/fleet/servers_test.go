package fleet_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/internal/demo/board"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/script"
)

// site is one scenario's servers, boards and the network between them.
type site struct {
	env *testscript.Env
	ts  *testscript.TestScript
	lab board.Lab

	balancer *httptest.Server
	turns    atomic.Int64
	// savedDatabase is empty on SQLite.
	savedDatabase string
	boards        map[string]*board.Board

	mu       sync.Mutex
	replicas []replica
	links    map[statement.DeviceID]*link
	// downloads has the device of each request for a bundle.
	downloads []statement.DeviceID
}

type replica struct {
	process *exec.Cmd
	url     *url.URL
}

// link is a device's connection, until it is set anew.
type link struct {
	state string
	ctx   context.Context
	end   context.CancelFunc
}

func newSite(env *testscript.Env, postgres bool) (s *site, err error) {
	programs, _, _ := strings.Cut(env.Getenv("PATH"), ":")
	s = &site{env: env, lab: board.Lab{Dir: env.WorkDir, Pawl: programs + "/pawl"}, boards: map[string]*board.Board{}, links: map[statement.DeviceID]*link{}}
	s.balancer = httptest.NewServer(s)
	env.Setenv("PAWL_FLEET_URL", s.balancer.URL)
	env.Defer(func() {
		for len(s.replicas) > 0 {
			s.crash(nil)
		}
		s.balancer.Close()
	})
	if postgres {
		database, err := fleettest.NewDatabase()
		if err != nil {
			return nil, err
		}
		env.Setenv("PAWL_FLEET_DATABASE", database)
		s.savedDatabase, err = fleettest.NewDatabase()
		return s, err
	}
	return s, nil
}

// ServeHTTP is a load balancer, with each device's link in front of it.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	credential, _ := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	s.mu.Lock()
	replicas, through := s.replicas, s.links[credential.Device]
	if strings.HasPrefix(r.URL.Path, protocol.BundlePath) {
		s.downloads = append(s.downloads, credential.Device)
	}
	s.mu.Unlock()
	if len(replicas) == 0 || through != nil && through.state == "down" {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(replicas[int(s.turns.Add(1))%len(replicas)].url)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	if through != nil {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(through.ctx, cancel)()
		r = r.WithContext(ctx)
		if through.state == "deaf" {
			proxy.ModifyResponse = func(*http.Response) error { return errors.New("lost") }
		}
	}
	proxy.ServeHTTP(w, r)
}

func (s *site) checkDownloads(args []string) {
	s.mu.Lock()
	asked := slices.DeleteFunc(slices.Clone(s.downloads), func(id statement.DeviceID) bool { return string(id) != args[1] })
	s.mu.Unlock()
	script.Assert(s.ts, false, strconv.Itoa(len(asked)) == args[0], "%s has asked for a bundle %d times", args[1], len(asked))
}

// setLink also breaks off the device's long poll.
func (s *site) setLink(args []string) {
	next := &link{state: args[1]}
	next.ctx, next.end = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := s.links[statement.DeviceID(args[0])]; last != nil {
		last.end()
	}
	s.links[statement.DeviceID(args[0])] = next
}

func (s *site) serve(args []string) {
	ts := s.ts
	serve := exec.Command(filepath.Join(filepath.Dir(s.lab.Pawl), "pawl-fleet"),
		slices.Concat([]string{"serve", "--json", "--data", "fleet", "--listen", "127.0.0.1:0"}, args)...)
	serve.Dir, serve.Env = s.lab.Dir, []string{"PAWL_FLEET_DATABASE=" + ts.Getenv("PAWL_FLEET_DATABASE")}
	started, err := fleettest.Serve(serve)
	ts.Check(err)
	address, _ := url.Parse(started.URL) // The server made it.
	s.mu.Lock()
	s.replicas = append(s.replicas, replica{serve, address})
	s.mu.Unlock()
	if started.Founded.AdminToken != "" {
		ts.Setenv("PAWL_FLEET_TOKEN", started.Founded.AdminToken)
		ts.Check(os.Rename(ts.MkAbs("fleet/root.pem"), ts.MkAbs("root.pem")))
		script.Follow(ts, "fleet.md", "Adding devices")
	}
}

func (s *site) crash([]string) {
	oldest := s.replicas[0].process
	_, _ = oldest.Process.Kill(), oldest.Wait() // It may have ended.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicas = s.replicas[1:]
}

func (s *site) stall(args []string) {
	pause, err := time.ParseDuration(args[0])
	s.ts.Check(err)
	oldest := s.replicas[0].process.Process
	s.ts.Check(oldest.Signal(syscall.SIGSTOP))
	time.Sleep(pause)
	s.ts.Check(oldest.Signal(syscall.SIGCONT))
}

// changeDatabase works behind the server's back. On SQLite, and to save, no replica may run.
func (s *site) changeDatabase(args []string) {
	ts, live := s.ts, s.ts.Getenv("PAWL_FLEET_DATABASE")
	switch onSQLite := live == ""; {
	case args[0] == "save" && onSQLite:
		ts.Check(os.CopyFS(ts.MkAbs("saved"), os.DirFS(ts.MkAbs("fleet"))))
	case args[0] == "save":
		ts.Check(fleettest.CopyDatabase(s.savedDatabase, live))
	case args[0] == "put-back" && onSQLite:
		ts.Check(errors.Join(os.RemoveAll(ts.MkAbs("fleet")), os.CopyFS(ts.MkAbs("fleet"), os.DirFS(ts.MkAbs("saved")))))
	case args[0] == "put-back":
		ts.Check(fleettest.CopyDatabase(live, s.savedDatabase))
	case !onSQLite:
		empty, err := fleettest.NewDatabase()
		ts.Check(err)
		ts.Setenv("PAWL_FLEET_DATABASE", empty)
	}
}
