package sim

import (
	"context"
	"strings"
	"time"

	"pawl/internal/device"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// courier is an authority with no server. Its statements reach one board as
// files, late, twice, out of order or never.
type courier struct {
	*board
	// counter is the last generation of the present epoch, and highest the
	// greatest that it has been.
	counter, highest statement.Generation
	handovers        []*signedStatement
	// latest is the last intent. wanted is its release, or nil for a tombstone.
	latest *signedStatement
	wanted *release
	// current is whether the last visit found nothing to do.
	current bool
}

func newCourier(w *world) *courier { return &courier{board: w.addBoard(origin{})} }

func (c *courier) domain() statement.Domain { return c.epochs[len(c.epochs)-1].Domain }

func (c *courier) post(l *signedStatement) {
	copies, delay := 1, 100*time.Millisecond
	if c.flaky() {
		copies, delay = c.random.IntN(3), time.Minute
		c.count([]string{"lost message", "late message", "repeated message"}[copies])
	}
	for range copies {
		c.After(c.upTo(delay), func() { c.deliver(l) })
	}
}

func (c *courier) launch(r *release) {
	c.counter++
	c.highest = max(c.highest, c.counter)
	intent := statement.Intent{Domain: c.domain(), Generation: c.counter, Scope: statement.Scope{All: true}, Action: statement.None}
	if r != nil {
		intent.Action, intent.Artifact, intent.Transition = statement.Install, r.artifact, r.transition()
		intent.Policy = statement.Policy{Attempts: 1 + c.random.IntN(3), Approval: c.storming && c.oneIn(12)}
		if c.oneIn(12) {
			intent.Policy.NotBefore = c.wall().Add(c.upTo(time.Minute)).Truncate(time.Second)
		}
	}
	c.latest, c.wanted, c.current = c.sign(intent), r, false
	c.latest.location = "/media/bundle.raucb"
	c.post(c.latest)
}

func (c *courier) cancel() { c.launch(nil) }

func (c *courier) handOver() {
	from := c.domain()
	handover := c.sign(statement.Handover{From: from, To: c.newEpoch(), Scope: statement.Scope{All: true}})
	c.handovers, c.counter, c.highest = append(c.handovers, handover), 0, 0
	c.post(handover)
	c.launch(c.wanted)
}

// restore signs one generation a second time.
func (c *courier) restore() {
	c.counter = statement.Generation(c.random.IntN(int(c.counter)))
	c.launch(pick(c.world, c.releases...))
}

// attend visits the board, and reports whether it was found current.
func (c *courier) attend() bool {
	if c.current = false; c.powered {
		c.spawn("operator", c.visit).await(c.director, time.Minute)
	}
	return c.current
}

// visit does only what pawl status asks for, and sends what the board has missed.
func (c *courier) visit(p *process) {
	d := p.device()
	status, err := c.status(d)
	if c.current = false; err != nil {
		return
	}
	p.logf("finds the hold %q", status.HoldCode)
	c.settle(d, status)
	desired := status.Desired
	switch epoch := c.position(status.Epoch, 0).Epoch; {
	case epoch < len(c.handovers):
		c.post(c.handovers[epoch])
	case status.Reconciling:
		c.advised(status, "reconcile statement")
		c.counter = c.highest
		c.post(c.sign(statement.Reconcile{Domain: c.domain(), Device: c.id, Nonce: *status.Nonce, Generation: c.counter}))
	case desired == nil || desired.Generation < c.counter:
		c.post(c.latest)
	case desired.Reconciled || desired.Generation > c.counter || status.HoldCode == reason.GenerationConflict:
		c.counter = c.highest
		c.launch(c.wanted)
	case desired.Digest != c.latest.digest:
		c.post(c.latest)
	case status.Hold != nil:
		c.lift(d, status)
	default:
		c.current = c.atRest(status) && (c.wanted == nil || c.runs(c.wanted) && c.stageDone())
	}
}

// stageDone reports whether the wanted release's confirmed stage has had its effect.
func (c *courier) stageDone() bool {
	for _, k := range c.wanted.kinds {
		if k.name == "fuse" && !c.truth.Happened(k.deed(c.wanted, 0)) {
			return false
		}
	}
	return true
}

// advised checks that the hold names the command which the operator is about to use.
func (b *board) advised(status protocol.Status, command string) {
	b.truth.Require(strings.Contains(status.HoldNext, command), oracle.Stuck, "the hold %s advises %q, not %q", status.HoldCode, status.HoldNext, command)
}

// settle answers the questions about effects and attempts.
func (c *courier) settle(d *device.Device, status protocol.Status) {
	resolution := statement.Resolution{Domain: c.domain(), Device: c.id, By: "the operator", Reason: "looked"}
	if status.Ledger.Nonce != "" {
		ledger := c.lostPast()
		ledger.Domain, ledger.Device, ledger.Nonce = c.domain(), c.id, status.Ledger.Nonce
		c.post(c.sign(ledger))
	}
	for _, needy := range status.Ledger.Attention {
		if verdict, known := c.verdictOnEffect(needy.Key); known && needy.State != "planned" {
			ruling := resolution
			ruling.Verdict, ruling.Ledger, ruling.Key, ruling.Dispatch = verdict, status.Ledger.ID, needy.Key, &needy.Dispatch
			c.count("verdict on an effect")
			c.noteVerdict(needy.Name, verdict)
			c.post(c.sign(ruling))
		}
	}
	if n := len(status.Attempts); n > 0 && status.Attempts[n-1].State == protocol.Unknown {
		resolution.Attempt = status.Attempts[n-1].ID
		resolution.Verdict = c.verdictOnAttempt(resolution.Attempt)
		_, _ = d.ResolveAttempt(context.Background(), resolution) // The next visit tries again.
	}
}

// lift runs the command that a hold names. Other holds must clear by themselves.
func (c *courier) lift(d *device.Device, status protocol.Status) {
	grant := statement.Grant{Domain: c.domain(), Device: c.id, Generation: status.Desired.Generation, Digest: status.Desired.Digest}
	switch status.HoldCode {
	case reason.AwaitingApproval:
		c.advised(status, "pawl approve")
		c.truth.Approved(c.position(grant.Epoch, grant.Generation))
		_, _ = d.Grant(context.Background(), statement.Approve, grant.Generation, "the operator") // The next visit tries again.
	case reason.BudgetSpent, reason.Drift:
		if c.wanted == nil || c.wanted.health != sound {
			c.advised(status, "higher generation")
			c.launch(c.releases[0])
			return
		}
		c.advised(status, "pawl retry")
		grant.Grant, grant.AfterAttempt = statement.Retry, status.Attempts[len(status.Attempts)-1].ID
		c.post(c.sign(grant))
	case reason.WithdrawnSlotBooted:
		c.advised(status, "higher generation")
		c.launch(c.releases[0])
	case reason.FallBackFailed:
		c.advised(status, "a release that works")
		c.launch(c.releases[0])
	default:
		c.tend(status)
	}
}

// tend does what a hold asks of the board's owner.
func (b *board) tend(status protocol.Status) {
	if status.HoldCode == reason.AwaitingReboot {
		b.advised(status, "reboot")
		b.later(time.Second, b.reboot)
	}
}
