package campaigns_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"pawl/test/script"
)

// site serves a scenario's files, and notes each request in web.log.
type site struct {
	dir string

	mu sync.Mutex
	// down answers 503. A half-open site sends half of a file and then waits for
	// resume to be closed.
	down   bool
	resume chan struct{}
}

func (b *bench) web(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	s := &b.site
	s.mu.Lock()
	defer s.mu.Unlock()
	switch args[0] {
	case "start":
		s.dir = b.ts.MkAbs(".")
		server := httptest.NewServer(s)
		b.ts.Defer(func() {
			server.CloseClientConnections()
			server.Close()
		})
		b.ts.Setenv("WEB", server.URL)
	case "down":
		s.down = true
	case "halfway":
		s.resume = make(chan struct{})
	case "up":
		if s.resume != nil {
			close(s.resume)
		}
		s.down, s.resume = false, nil
	default:
		b.ts.Fatalf("usage: web start|down|halfway|up")
	}
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	down, resume := s.down, s.resume
	s.mu.Unlock()
	content, err := os.ReadFile(filepath.Join(s.dir, filepath.Base(r.URL.Path)))
	if down || err != nil {
		http.Error(w, "<html>Back soon</html>", http.StatusServiceUnavailable)
		return
	}
	s.note("web.log", r.URL.Path+" "+r.Header.Get("Range"))
	if resume == nil {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content[:(len(content)+1)/2])
	_ = http.NewResponseController(w).Flush()
	select {
	case <-resume:
		_, _ = w.Write(content[(len(content)+1)/2:])
	case <-r.Context().Done():
		s.note("web.hung-up", r.URL.Path)
	}
}

func (s *site) note(name, line string) {
	// It fails only once the scenario's directory is gone.
	if log, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
		defer log.Close()
		_, _ = fmt.Fprintln(log, line)
	}
}
