package release_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// server is a pawl-fleet on a data directory, with the command line of the same build.
type server struct {
	t        testing.TB
	programs programs
	// database is empty for SQLite.
	data, database string
	url, token     string
	stop           func()
	// cutOff means that it has lost its database, and so ends with an error.
	cutOff bool
}

func (s *server) start(flags ...string) {
	s.t.Helper()
	rigtest.Must(s.t, s.tryToStart(flags...))
}

func (s *server) serveCommand(flags ...string) *exec.Cmd {
	return s.command(append([]string{"serve", "--data", s.data, "--listen", "127.0.0.1:0"}, flags...)...)
}

func (s *server) tryToStart(flags ...string) error {
	var log bytes.Buffer
	command := s.serveCommand(flags...)
	command.Stderr = &log
	started, err := fleettest.Serve(command)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &log)
	}
	s.url = started.URL
	if started.Founded.AdminToken != "" {
		s.token = started.Founded.AdminToken
	}
	s.stop = sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended.
		if err := command.Wait(); err != nil && !s.cutOff {
			s.t.Errorf("the server ended with %v:\n%s", err, &log)
		}
	})
	s.t.Cleanup(s.stop)
	return nil
}

func (s *server) command(args ...string) *exec.Cmd {
	command := exec.Command(s.programs.fleet(), append(args, "--json")...)
	command.Env = []string{"PAWL_FLEET_DATABASE=" + s.database, "PAWL_FLEET_URL=" + s.url, "PAWL_FLEET_TOKEN=" + s.token}
	return command
}

// operate runs a command that must succeed, and returns its JSON.
func (s *server) operate(args ...string) []byte {
	s.t.Helper()
	ended := run(s.t, s.command(args...))
	if ended.exit != 0 {
		s.t.Fatalf("pawl-fleet %q exits %d:\n%s%s", args, ended.exit, ended.stdout, ended.stderr)
	}
	return ended.stdout
}

func (s *server) handOver(rootKey string) {
	s.t.Helper()
	dir := s.t.TempDir()
	s.operate("handover", "draft", "-o", dir+"/draft.json")
	s.operate("handover", "sign", dir+"/draft.json", "--root-key", rootKey, "-o", dir+"/handover.jws")
	s.operate("handover", "complete", dir+"/handover.jws")
}

// listedCampaign is what these tests read of a campaign.
type listedCampaign struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

type page[Item any] struct {
	Items []Item `json:"items"`
	Next  string `json:"next"`
}

// list returns the whole of one of the API's lists.
func list[Item any](s *server, name string) []Item {
	s.t.Helper()
	first := decode[page[Item]](s.t, s.get("/api/v1/"+name+"?limit=500").body)
	if first.Next != "" {
		s.t.Fatalf("the %s do not fit in one page", name)
	}
	return first.Items
}

func (s *server) campaigns() []listedCampaign {
	s.t.Helper()
	return list[listedCampaign](s, "campaigns")
}

type response struct {
	status      int
	contentType string
	body        []byte
}

func (s *server) get(path string) response {
	s.t.Helper()
	return s.request(http.MethodGet, path, "Bearer "+s.token, nil)
}

func (s *server) request(method, path, authorization string, body []byte) response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, bytes.NewReader(body))
	rigtest.Must(s.t, err)
	request.Header.Set("Authorization", authorization)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	answer, err := http.DefaultClient.Do(request)
	rigtest.Must(s.t, err)
	defer answer.Body.Close()
	content, err := io.ReadAll(answer.Body)
	rigtest.Must(s.t, err)
	return response{answer.StatusCode, answer.Header.Get("Content-Type"), content}
}
