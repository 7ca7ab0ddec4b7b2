package demo

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"pawl/internal/wire/statement"
)

// planWithQuery records an event with a service that can be asked about it.
const planWithQuery = `release = %[1]q

[[effect]]
name = "maintenance-event"
class = "append"
once_per = "release"
on = "post-install"
settle = "1s"
http = { url = "%[2]s/%[1]s/${PAWL_DEVICE_ID}", query_url = "%[2]s/%[1]s/${PAWL_DEVICE_ID}", body = { kind = "update" } }
`

// planWithoutQuery buys something from a service that offers neither keys nor queries.
const planWithoutQuery = `release = %[1]q

[[effect]]
name = "activate-licence"
class = "external"
once_per = "release"
on = "post-install"
on_unknown = "hold"
http = { url = "%[2]s/%[1]s/${PAWL_DEVICE_ID}", body = { feature = "metering" } }
`

// effectID names what one board has to do with the service for one release.
type effectID struct {
	release string
	device  statement.DeviceID
}

// service stands for an outside system that bundles' hooks call. It ignores
// idempotency keys, so every repeat would show in its count.
type service struct {
	url    string
	server *http.Server

	mu       sync.Mutex
	requests map[effectID]int
	// loses marks the requests that the service carries out and never answers.
	loses map[effectID]bool
}

func startService() (*service, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &service{url: "http://" + listener.Addr().String(), requests: map[effectID]int{}, loses: map[effectID]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{release}/{device}", s.query)
	mux.HandleFunc("POST /{release}/{device}", s.record)
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // It ends when the server is closed.
	return s, nil
}

func effectIDOf(r *http.Request) effectID {
	return effectID{r.PathValue("release"), statement.DeviceID(r.PathValue("device"))}
}

func (s *service) query(w http.ResponseWriter, r *http.Request) {
	if s.count(effectIDOf(r)) == 0 {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	fmt.Fprint(w, "recorded")
}

func (s *service) record(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := effectIDOf(r)
	if s.requests[asked]++; s.loses[asked] {
		delete(s.loses, asked)
		panic(http.ErrAbortHandler) // This is how net/http drops a connection.
	}
	fmt.Fprint(w, "recorded")
}

func (s *service) count(of effectID) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[of]
}

func (s *service) loseReply(to effectID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loses[to] = true
}
