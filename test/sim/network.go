package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/device"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/sim/scenario"
)

const (
	flushTimeout = 10 * time.Second
	// longPoll is how long a check-in waits before it is made again.
	longPoll = 50 * time.Second
)

// link is the part of an agent that talks to the fleet, with the network between.
type link struct {
	*process
	*device.Device
	// stale is set while either side may have news for the other.
	stale, talking bool
	// credential and reportID are those of its last check-in, which a long poll repeats.
	credential protocol.Credential
	reportID   string
	uplink     *uplink.Uplink
	// failed is whether any check-in of this agent has.
	failed bool
	// toldToHold is set from an answer with a hold, or with a statement that cannot be saved, until the device has acted on it.
	// holdUnsaved is set if only this process may know of the last.
	toldToHold, holdUnsaved bool
	// checkIns counts those that have ended. A flush waits for the count to reach wanted.
	checkIns, wanted int
}

// startUplink stands for the loop of uplink.Run.
func (b *board) startUplink(agent *process) {
	l := &link{stale: true}
	l.process = b.spawn("uplink", func(p *process) {
		l.Device = p.device()
		l.uplink = must(uplink.New(uplink.Options{
			Config: config.Fleet{URL: "https://fleet.example"}, StateDir: stateDir, Device: l,
			FS: p.files, Clock: p, Random: b.noise, Transport: l, OnDelivery: b.wakeAgent, OnChange: func(uplink.Contact) { b.wakeAgent() },
		}))
		for {
			for !l.stale && !l.hasNews() {
				p.Wait(longPoll)
			}
			l.stale = true
			p.pause(time.Second)
			l.stale, l.talking = false, true
			backOff, err := l.uplink.CheckIn(context.Background())
			l.tookAnswer(err)
			if l.talking, l.checkIns = false, l.checkIns+1; err != nil {
				p.logf("the check-in failed: %v", err)
				l.stale, l.failed = true, true
				b.truth.FleetMissed()
				l.backOff(backOff)
			}
		}
	})
	// The two are one process.
	b.link, l.onExit, agent.onExit = l, append(l.onExit, agent.kill, l.forgetHold), append(agent.onExit, l.kill)
}

func (b *board) isCutOff() bool { return b.health() == scenario.CutOff && !b.linkRepaired }

func (l *link) changed() {
	if l != nil {
		l.stale = true
		l.Wake()
	}
}

// hasNews reports whether the server would end a long poll now.
func (l *link) hasNews() bool {
	if l.board.server.down {
		return true
	}
	reply, err := l.board.server.checkIn(l.credential, protocol.CheckIn{State: l.reportID})
	return reply != nil || err != nil
}

// idle reports whether the fleet has heard all that the board has to say.
func (l *link) idle() bool { return l != nil && !l.ended && !l.stale && !l.talking }

// flawless reports whether the fleet has just answered, as it has every time.
func (l *link) flawless() bool { return l.idle() && !l.failed }

// state is agent.Options.Link.
func (l *link) state() campaign.Link {
	if l.uplink == nil {
		return campaign.Link{}
	}
	return l.uplink.Link()
}

// backOff waits, unless a flush wants a check-in.
func (l *link) backOff(delay time.Duration) {
	for until := l.board.Now() + delay; l.board.Now() < until && l.checkIns >= l.wanted; {
		l.Wait(until - l.board.Now())
	}
}

// flush stands for uplink.Flush.
func (l *link) flush(agent *process) {
	if l.wanted = l.checkIns + 1; l.talking {
		l.wanted++
	}
	l.changed()
	for deadline := l.board.Now() + flushTimeout; l.checkIns < l.wanted && l.board.Now() < deadline; {
		agent.pause(200 * time.Millisecond)
	}
}

// Status implements uplink.Device.
func (l *link) Status(context.Context) (protocol.Status, error) { return l.board.status(l.Device) }

// Submit implements uplink.Device.
func (l *link) Submit(_ context.Context, content []byte, location string) (reason.Entry, error) {
	b := l.board
	delivered := *b.statementOf(string(content))
	delivered.location = location
	entry, err := b.submit(l.Device, &delivered)
	l.toldToHold = l.toldToHold || err != nil
	return entry, err
}

// SubmitWithNotes implements uplink.Device. Nothing is decided on notes.
func (l *link) SubmitWithNotes(ctx context.Context, content []byte, location string, _ *protocol.Notes) (reason.Entry, error) {
	return l.Submit(ctx, content, location)
}

// RoundTrip implements http.RoundTripper.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	b, body := l.board, must(io.ReadAll(request.Body))
	if l.tookAnswer(nil); b.isCutOff() {
		return nil, errors.New("no route to host")
	}
	credential, _ := protocol.ParseAuthorization(request.Header.Get("Authorization"))
	var message any
	if request.URL.Path == protocol.EnrolPath {
		message = decode[protocol.Enrolment](body)
	} else {
		in := decode[protocol.CheckIn](body)
		message, l.credential, l.reportID = in, credential, in.State
	}
	arrive := func() (*http.Response, *protocol.Reply) { return b.server.serve(credential, message) }
	trouble := l.point(scenario.AtCheckIn).How
	if trouble == scenario.Late || trouble == scenario.Repeated {
		b.After(b.upTo(time.Minute), func() {
			if late, _ := arrive(); late != nil {
				_ = late.Body.Close()
			}
		})
	}
	if trouble == scenario.Lost || trouble == scenario.Late {
		return nil, errors.New("the network is down")
	}
	response, reply := arrive()
	if response == nil {
		return nil, errors.New("connection refused")
	}
	if l.point(scenario.AtAnswer); trouble == scenario.LostReply {
		return nil, errors.New("the connection broke")
	}
	if trouble == scenario.LateReply {
		l.pause(30 * time.Second)
	}
	l.noteAnswer(reply)
	return response, nil
}

// serve returns no response during an outage.
func (s *server) serve(credential protocol.Credential, message any) (*http.Response, *protocol.Reply) {
	if s.down {
		return nil, nil
	}
	var (
		reply   *protocol.Reply
		refusal error
	)
	switch in := message.(type) {
	case protocol.Enrolment:
		refusal = s.enrol(credential, in)
	case protocol.CheckIn:
		if in.Report != nil && s.board(string(credential.Device)).Unholdable {
			in.Report.Holdable = false
		}
		reply, refusal = s.checkIn(credential, in)
	}
	status, answer := http.StatusOK, must(json.Marshal(reply))
	if refusal != nil {
		why := reason.Of(refusal)
		status, answer = fleet.StatusOf(why.Code), must(json.Marshal(protocol.Problem{Code: string(why.Code), Detail: why.Text}))
	} else if reply == nil {
		status, answer = http.StatusNoContent, nil
	}
	if status == http.StatusBadRequest || status >= http.StatusInternalServerError {
		panic(refusal)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(answer))}, reply
}

func decode[Message any](body []byte) (message Message) {
	must(0, json.Unmarshal(body, &message))
	return message
}
