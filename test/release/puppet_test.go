package release_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// puppet is a SIMULATED device: a report that the test edits and sends over HTTP.
// It judges nothing that it is told.
type puppet struct {
	protocol.Report
	server        *server
	authorization string
}

// state names the report. A challenge is no part of it.
func (p *puppet) state() string {
	report := p.Report
	report.Challenge = ""
	return string(digest.Of(encode(p.server.t, report))[:32])
}

func (p *puppet) fullCheckIn() jsontext.Value {
	return encode(p.server.t, protocol.CheckIn{State: p.state(), Report: &p.Report})
}

func (p *puppet) post(path string, body []byte) response {
	return p.server.request(http.MethodPost, path, p.authorization, body)
}

// report checks in, and leaves what it is told unheard.
func (p *puppet) report() []protocol.Delivery {
	t := p.server.t
	t.Helper()
	answer := p.post(protocol.CheckInPath, p.fullCheckIn())
	if answer.status != http.StatusOK {
		t.Fatalf("the report of %s gets %d: %s", p.Status.Device, answer.status, answer.body)
	}
	reply := decode[protocol.Reply](t, answer.body)
	if p.Challenge = reply.Challenge; p.Challenge != "" {
		return p.report()
	}
	return withoutNotes(reply.Deliveries)
}

// withoutNotes drops what the release's agent overlooks.
func withoutNotes(deliveries []protocol.Delivery) []protocol.Delivery {
	for i := range deliveries {
		deliveries[i].Notes = nil
	}
	return deliveries
}

// hear follows what it is told until the fleet has no more to say, and returns that.
func (p *puppet) hear() (heard []*statement.Signed) {
	p.server.t.Helper()
	for deliveries := p.report(); len(deliveries) > 0; deliveries = p.report() {
		if len(heard) > protocol.MaxHeard {
			p.server.t.Fatalf("the fleet does not stop talking to %s", p.Status.Device)
		}
		for _, delivery := range deliveries {
			heard = append(heard, p.follow(delivery))
		}
	}
	return heard
}

func (p *puppet) follow(delivery protocol.Delivery) *statement.Signed {
	signed, err := statement.Parse([]byte(delivery.Statement))
	rigtest.Must(p.server.t, err)
	said, err := signed.Decode()
	rigtest.Must(p.server.t, err)
	status := &p.Status
	switch said := said.(type) {
	case statement.Intent:
		p.Proof.Mark = signed.Compact
		status.Desired = &protocol.Desired{Generation: said.Generation, Digest: signed.Digest(), Action: said.Action, Artifact: said.Artifact}
		if said.Action == statement.Install {
			status.Desired.AttemptsLeft = said.Policy.Budget()
		}
	case statement.Handover:
		p.Proof, status.Epoch, status.Desired = protocol.Proof{Handover: signed.Compact}, said.To.Epoch, nil
	case statement.Reconcile:
		p.Proof.Mark, status.Reconciling, status.Nonce = signed.Compact, false, nil
		status.Desired = &protocol.Desired{Generation: said.Generation, Digest: signed.Digest(), Action: statement.None, Reconciled: true}
	case statement.Ledger:
		status.Ledger.ID, status.Ledger.Nonce = "second-ledger", ""
	}
	p.Heard = append(p.Heard, delivery.ID)
	p.note("accepted", "already-accepted", "the simulated device took a "+string(signed.Kind))
	return signed
}

// puppetTime is what every puppet's clock says.
var puppetTime = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)

func (p *puppet) note(decision reason.Decision, code reason.Code, text string) {
	entry := protocol.LogEntry{Sequence: p.Log.Head + 1, Time: puppetTime}
	entry.Decision, entry.Code, entry.Text = decision, code, text
	if attempts := p.Status.Attempts; len(attempts) > 0 {
		last := attempts[len(attempts)-1]
		entry.Attempt, entry.Epoch, entry.Generation = string(last.ID), string(last.Epoch), uint64(last.Generation)
	}
	p.Log.Head, p.Log.Entries = entry.Sequence, append(p.Log.Entries, entry)
	p.Status.Campaign.Sequence++
}

// attempt hears its intent, spends all its attempts on one that comes to this state, and reports.
func (p *puppet) attempt(state, version string) {
	p.server.t.Helper()
	p.hear()
	p.attemptUnheard(state, version)
}

// attemptUnheard is attempt for the intent that it has, with no check-in before.
func (p *puppet) attemptUnheard(state, version string) {
	t, status := p.server.t, &p.Status
	t.Helper()
	if status.Desired == nil || status.Desired.AttemptsLeft == 0 {
		t.Fatalf("%s was given nothing to install", status.Device)
	}
	attempt := decode[protocol.Attempt](t, fmt.Appendf(nil, `{"id": "attempt-%d", "state": %q, "slot": "rootfs.1"}`, len(status.Attempts)+1, state))
	if status.Observed.Booted == attempt.Slot {
		attempt.Slot = "rootfs.0"
	}
	attempt.Epoch, attempt.Generation, attempt.Digest = status.Epoch, status.Desired.Generation, status.Desired.Digest
	attempt.Bundle, attempt.Version, attempt.Since = status.Desired.Artifact.SHA256, version, puppetTime
	attempt.Code, attempt.Text = "install-finished", "the simulated attempt is "+state
	status.Attempts, status.Desired.AttemptsLeft = append(status.Attempts, attempt), 0
	if state == "confirmed" {
		status.Observed.Booted, status.Observed.Primary, status.Observed.Version = attempt.Slot, attempt.Slot, version
	}
	p.note(reason.Decision(state), attempt.Code, attempt.Text)
	p.report()
}

func (p *puppet) needsAttention(effect, state string, dispatch int) {
	p.Status.Ledger.Sequence++
	p.Status.Ledger.Attention = append(p.Status.Ledger.Attention, protocol.Effect{
		Key: string(digest.Of([]byte(effect))), Name: effect, State: state, Dispatch: dispatch,
		Reason: reason.Reason{Code: "effect-unresolved", Text: "the simulated effect is " + state},
	})
	p.report()
}

func (p *puppet) loseOrdering() {
	status := &p.Status
	status.Reconciling, status.Nonce = true, new(statement.Nonce("ordering-nonce"))
	status.Desired, status.Attempts, status.Campaign = nil, nil, protocol.Revision{ID: "second-record"}
	p.Proof.Mark, p.Heard = "", nil
	p.report()
}

func (p *puppet) loseLedger() {
	p.Status.Ledger = protocol.Ledger{Nonce: "ledger-nonce"}
	p.report()
}
