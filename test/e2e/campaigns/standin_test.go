package campaigns_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// standIn answers one device's check-ins as a fleet would, with what a scenario tells it.
type standIn struct {
	mu         sync.Mutex
	hold       *reason.Reason
	deliveries []protocol.Delivery
	down       bool
	// changed is closed when any of those does.
	changed chan struct{}

	state  string
	report protocol.Report
}

func (b *bench) controlStandIn(negated bool, args []string) {
	script.Expect(b.ts, negated, args, 1)
	s := &b.standIn
	if args[0] == "sees" {
		script.Assert(b.ts, false, rigtest.Await(func() bool { return s.seesHeld() == (args[1] == "held") }), "the device does not report itself %s", args[1])
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch args[0] {
	case "start":
		server := httptest.NewServer(s)
		b.ts.Defer(func() {
			server.CloseClientConnections()
			server.Close()
		})
		script.Configure(b.ts, fmt.Sprintf("[fleet]\nurl = %q", server.URL))
	case "hold":
		s.hold = reason.CampaignPaused.Because("campaign two is paused")
	case "lift":
		s.hold = nil
	case "down", "up":
		s.down = args[0] == "down"
	case "send":
	default:
		b.ts.Fatalf("usage: stand-in start|down|up, hold|lift|send [FILE [URL]], sees held|free")
	}
	if len(args) > 1 {
		s.deliveries = []protocol.Delivery{{ID: protocol.DeliveryID(args[1]), Statement: b.ts.ReadFile(args[1]), Location: strings.Join(args[2:], "")}}
	}
	if s.changed != nil {
		close(s.changed)
	}
	s.changed = make(chan struct{})
}

func (s *standIn) seesHeld() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report.Holdable && s.report.Held
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var checkIn protocol.CheckIn
	if err := json.UnmarshalRead(r.Body, &checkIn); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for {
		reply, status, changed := s.answer(checkIn)
		if status != http.StatusNoContent || checkIn.Wait == 0 {
			if w.WriteHeader(status); status == http.StatusOK {
				_ = json.MarshalWrite(w, reply) // The device may have hung up.
			}
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *standIn) answer(checkIn protocol.CheckIn) (reply protocol.Reply, status int, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.down:
		return reply, http.StatusServiceUnavailable, nil
	case checkIn.Report != nil:
		s.state, s.report, reply.Cursor = checkIn.State, *checkIn.Report, checkIn.Report.Log.Head
	case checkIn.State != s.state:
		return protocol.Reply{Resend: true}, http.StatusOK, nil
	}
	reply.Hold = s.hold
	reply.Deliveries = slices.DeleteFunc(slices.Clone(s.deliveries), func(d protocol.Delivery) bool { return slices.Contains(s.report.Heard, d.ID) })
	if checkIn.Report == nil && len(reply.Deliveries) == 0 && s.report.Held == (s.hold != nil) {
		return reply, http.StatusNoContent, s.changed
	}
	return reply, http.StatusOK, nil
}
