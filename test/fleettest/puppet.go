package fleettest

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// Loopback is where every puppet comes from.
var Loopback = netip.MustParseAddr("127.0.0.1")

// Puppet is a SIMULATED device with no agent: a report that the test edits. It
// takes statements by a device's own rules, and fails on one that a device would refuse.
type Puppet struct {
	protocol.Credential
	protocol.Report
	// Fleet is the server that it talks to.
	Fleet *Fleet
	// Via, if set, carries its check-ins in place of a call to Fleet.
	Via func(protocol.CheckIn) (*protocol.Reply, error)
	// Chain is every trust file that it has followed, the current one last.
	Chain []statement.Trust
	// Told is all that it has been delivered.
	Told []statement.Statement
	// Hold is that of the last reply. It gets none unless it is Holdable.
	Hold *reason.Reason
}

// NewPuppet makes a device that runs version 1.0, and that the fleet does not know yet.
func (f *Fleet) NewPuppet(id statement.DeviceID, labels map[string]string) *Puppet {
	f.t.Helper()
	return f.newPuppet(id, labels, Get(f.Authority.Trust(f.t.Context(), Admin))(f.t))
}

func (f *Fleet) newPuppet(id statement.DeviceID, labels map[string]string, trust statement.Trust) *Puppet {
	return &Puppet{
		Fleet: f, Chain: []statement.Trust{trust}, Credential: protocol.Credential{Device: id, Secret: string(digest.Of([]byte(id)))},
		Report: protocol.Report{Fields: statement.IntentFields(), Labels: labels, Agent: "simulated", Interval: 60, Log: protocol.Log{ID: "log"}, Status: protocol.Status{
			Device: id, Authority: trust.Authority, Epoch: trust.Epoch,
			Campaign: protocol.Revision{ID: "record"}, Ledger: protocol.Ledger{Revision: protocol.Revision{ID: "ledger"}},
			Observed: protocol.Observed{Compatible: Compatible, Booted: "rootfs.0", Primary: "rootfs.0", Version: "1.0", Health: protocol.HealthPassed, Slots: []slot.Slot{
				{Name: "rootfs.0", Class: "rootfs", Bootname: "A", State: slot.Booted, Good: true, Version: "1.0"},
				{Name: "rootfs.1", Class: "rootfs", Bootname: "B", State: slot.Inactive},
			}},
		}},
	}
}

// Puppet makes a device, which enrols and reports.
func (f *Fleet) Puppet(id statement.DeviceID, labels map[string]string) *Puppet {
	f.t.Helper()
	p := f.NewPuppet(id, labels)
	rigtest.Must(f.t, p.Enrol(f.EnrolmentToken))
	return p.Sync()
}

// Puppets makes devices sim-000000 and on, at the sites berlin, lyon and porto in turn.
func (f *Fleet) Puppets(count int) []*Puppet {
	f.t.Helper()
	puppets, trust := make([]*Puppet, count), Get(f.Authority.Trust(f.t.Context(), Admin))(f.t)
	for i := range puppets {
		puppets[i] = f.newPuppet(statement.DeviceID(fmt.Sprintf("sim-%06d", i)), map[string]string{"site": []string{"berlin", "lyon", "porto"}[i%3]}, trust)
	}
	rigtest.Must(f.t, Together(puppets, func(p *Puppet) error {
		if err := p.Enrol(f.EnrolmentToken); err != nil {
			return err
		}
		return p.TrySync()
	}))
	return puppets
}

// Together lets many puppets act at once, as a fleet's devices do.
func Together(puppets []*Puppet, act func(*Puppet) error) error {
	const atOnce = 500
	var workers sync.WaitGroup
	errs := make([]error, atOnce)
	for worker := range atOnce {
		workers.Go(func() {
			for i := worker; i < len(puppets) && errs[worker] == nil; i += atOnce {
				errs[worker] = act(puppets[i])
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

// Enrol presents the puppet's credential and proof, with a token.
func (p *Puppet) Enrol(token string) error {
	enrolment := protocol.Enrolment{Token: token, Proof: p.Proof}
	return p.Fleet.Links.Enrol(context.Background(), service.Application{Enrolment: enrolment, Credential: p.Credential, From: Loopback})
}

// State names the present report.
func (p *Puppet) State() string {
	encoded, _ := json.Marshal(p.Report, json.Deterministic(true)) // It holds nothing that could fail.
	return string(digest.Of(encoded)[:32])
}

// Send makes one check-in.
func (p *Puppet) Send(ctx context.Context, in protocol.CheckIn) (*protocol.Reply, error) {
	if p.Via != nil {
		return p.Via(in)
	}
	link, err := p.Fleet.Links.Open(ctx, p.Credential)
	if err != nil {
		return nil, err
	}
	return link.CheckIn(ctx, in)
}

// Sync reports until the fleet has no more to say.
func (p *Puppet) Sync() *Puppet {
	p.Fleet.t.Helper()
	rigtest.Must(p.Fleet.t, p.TrySync())
	return p
}

// TrySync is Sync for a fleet that may refuse.
func (p *Puppet) TrySync() error {
	for {
		reply, err := p.Send(context.Background(), protocol.CheckIn{State: p.State(), Report: new(p.Report)})
		if err != nil {
			return err
		}
		if reply.Challenge != "" {
			p.Challenge = reply.Challenge
			continue
		}
		if p.Hold = reply.Hold; len(reply.Deliveries) == 0 && p.Held == (p.Hold != nil) {
			return nil
		}
		p.Held, p.Challenge = p.Hold != nil, ""
		if err := p.Take(reply.Deliveries); err != nil {
			return err
		}
	}
}

// Take submits a reply's deliveries in order.
func (p *Puppet) Take(deliveries []protocol.Delivery) error {
	for _, delivery := range deliveries {
		if err := p.take(delivery); err != nil {
			return err
		}
	}
	return nil
}

// Note adds an entry to the puppet's log.
func (p *Puppet) Note(decision reason.Decision, why *reason.Reason) {
	p.Log.Head++
	p.Log.Entries = append(p.Log.Entries, protocol.LogEntry{Sequence: p.Log.Head, Entry: why.Entry(decision)})
	p.Status.Campaign.Sequence++
}

// Reach takes the attempt at the desired intent to a state. version is the bundle's. It reports nothing yet.
func (p *Puppet) Reach(state protocol.AttemptState, version string) *Puppet {
	status, desired := &p.Status, *p.Status.Desired
	desired.AttemptsLeft = 0
	ended := status.Attempts
	if n := len(ended); n > 0 && !ended[n-1].State.Ended() {
		ended = ended[:n-1]
	}
	why := reason.InstallFinished.Because("the simulated attempt is %s", state)
	status.Desired, status.Attempts = &desired, append(slices.Clip(ended), protocol.Attempt{
		ID: statement.AttemptID(fmt.Sprint("attempt-", len(ended)+1)), Epoch: status.Epoch, Generation: desired.Generation, Digest: desired.Digest,
		State: state, Reason: *why, Bundle: desired.Artifact.SHA256, Version: version, Slot: "rootfs.1",
	})
	if state.Succeeded() {
		status.Observed.Version = version
	}
	p.Note(reason.Decision(state), why)
	return p
}

// Doubt gives the puppet an unresolved effect, whose key is its name. It reports nothing yet.
func (p *Puppet) Doubt(name string) *Puppet {
	p.Status.Ledger.Sequence++
	p.Status.Ledger.Attention = []protocol.Effect{{
		Key: name, Name: name, State: "unresolved", Dispatch: 1, Reason: *reason.Failure.Because("the reply to %s was lost", name),
	}}
	return p
}
