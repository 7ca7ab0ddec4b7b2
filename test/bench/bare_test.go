//go:build bench

package bench_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"pawl/internal/wire/protocol"
)

// bareVariable makes this test program the baseline: a net/http server that knows nothing.
const bareVariable = "PAWL_BENCH_BARE"

// serveBare answers polls and check-ins at once, or holds the check-ins from a POST to /hold until one to /broadcast.
func serveBare() error {
	type broadcast struct {
		sent    chan struct{}
		message []byte
	}
	var coming atomic.Pointer[broadcast]
	var waiting atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+protocol.CheckInPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		next := coming.Load()
		if next == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		waiting.Add(1)
		<-next.sent
		waiting.Add(-1)
		_, _ = w.Write(next.message)
	})
	mux.HandleFunc("GET "+hawkbitBase+"{id}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, idleReply)
	})
	mux.HandleFunc("POST /hold", func(http.ResponseWriter, *http.Request) { coming.Store(&broadcast{sent: make(chan struct{})}) })
	mux.HandleFunc("POST /broadcast", func(_ http.ResponseWriter, r *http.Request) {
		next := coming.Swap(nil)
		next.message, _ = io.ReadAll(r.Body)
		close(next.sent)
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "\n%s %d\n", waitingMetric, waiting.Load())
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf(`{"url": "http://%s"}`, listener.Addr())
	return http.Serve(listener, mux)
}

func startBare(t *testing.T) server {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = append(os.Environ(), bareVariable+"=1")
	return startServer(t, command)
}
