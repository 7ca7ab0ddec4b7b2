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
	"pawl/test/sim/scenario"
)

// courier is an authority with no server. Its statements reach one board as
// files, late, twice, out of order or never.
type courier struct {
	*board
	// counter is the last generation of the present epoch, and highest the
	// greatest that it has been.
	counter, highest statement.Generation
	// backup is what a restore sets the counter to.
	backup    statement.Generation
	handovers []*signedStatement
	// latest is the last intent. wanted is its release, or nil for a tombstone.
	latest *signedStatement
	wanted *release
	// current is whether the last visit found nothing to do.
	current bool
}

func (c *courier) domain() statement.Domain { return c.epochs[len(c.epochs)-1].Domain }

func (c *courier) act(line scenario.Line) bool {
	switch step := line.Step.(type) {
	case scenario.Start:
		if step.Bundle == "" {
			return c.refuse("%q names no bundle", line)
		}
		c.launch(c.release(step.Bundle), statement.Policy{
			Attempts: step.Attempts, Approval: step.Approval, NotBefore: c.after(step.NotBefore), NotAfter: c.after(step.NotAfter), FromVersions: step.From,
		})
	case scenario.Cancel:
		c.launch(nil, statement.Policy{})
	case scenario.HandOver:
		c.handOver()
	case scenario.BackUp:
		c.backup = c.counter
	case scenario.Restore:
		// Its next intent has a generation that it has signed before.
		c.counter, c.restored = c.backup, true
	case scenario.Visit:
		return c.call() != nil
	default:
		return c.refuse("%q needs a device before it, or a fleet", line)
	}
	return true
}

// post has a file reach the board, unless the scenario has something go wrong on the way.
func (c *courier) post(l *signedStatement) {
	c.After(c.upTo(100*time.Millisecond), func() {
		c.reach(scenario.AtDelivery, nil)
		c.After(0, func() {
			trouble := c.trouble(scenario.AtDelivery).How
			if trouble == scenario.None || trouble == scenario.Repeated {
				c.deliver(l)
			}
			if trouble == scenario.Late || trouble == scenario.Repeated {
				c.After(c.upTo(time.Minute), func() { c.deliver(l) })
			}
		})
	})
}

// launch sends an intent, or a tombstone for nil.
func (c *courier) launch(r *release, policy statement.Policy) {
	c.counter++
	c.highest = max(c.highest, c.counter)
	intent := statement.Intent{Domain: c.domain(), Generation: c.counter, Scope: statement.Scope{All: true}, Action: statement.None}
	if r != nil {
		intent.Action, intent.Artifact, intent.Transition, intent.Policy = statement.Install, r.artifact, r.transition(), policy
	}
	c.latest, c.wanted, c.current = c.sign(intent), r, false
	c.latest.location = "/media/bundle.raucb"
	c.post(c.latest)
}

func (c *courier) repair(r *release) { c.launch(r, statement.Policy{Attempts: repairAttempts}) }

func (c *courier) handOver() {
	from := c.domain()
	handover := c.sign(statement.Handover{From: from, To: c.newEpoch(), Scope: statement.Scope{All: true}})
	c.handovers, c.counter, c.highest, c.backup = append(c.handovers, handover), 0, 0, 0
	c.post(handover)
	c.repair(c.wanted)
}

// attend visits the board, and reports whether it was found current.
func (c *courier) attend() bool {
	visitor := c.call()
	return visitor != nil && visitor.await(c.director, time.Minute) && c.current
}

// call starts a visit, unless the board is off.
func (c *courier) call() *process {
	if !c.powered {
		return nil
	}
	return c.spawn("operator", c.visit)
}

// visit does only what pawl status asks for, and sends what the board has missed.
func (c *courier) visit(p *process) {
	d := p.device()
	status, err := c.status(d)
	if c.current = false; err != nil || status.HoldCode == reason.StateUnwritable {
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
	case c.latest == nil:
		c.repair(nil)
	case desired == nil || desired.Generation < c.counter:
		c.post(c.latest)
	case desired.Reconciled || desired.Generation > c.counter || status.HoldCode == reason.GenerationConflict:
		c.counter = c.highest
		c.repair(c.wanted)
	case desired.Digest != c.latest.digest:
		c.post(c.latest)
	case status.Hold != nil:
		c.lift(d, status)
	case status.OwedStage != nil && c.wanted != nil && c.runs(c.wanted) && c.truth.RunsUnrecordedInstall():
		c.repair(c.wanted)
	default:
		c.current = c.atRest(status) && (c.wanted == nil || c.runs(c.wanted) && c.hasDone(c.wanted))
	}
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
		resolution.Verdict = c.verdictOnAttempt(resolution.Attempt, status)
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
		if c.wanted == nil || c.wanted.health != scenario.Sound {
			c.advised(status, "higher generation")
			c.repair(c.releases[0])
			return
		}
		c.advised(status, "pawl retry")
		grant.Grant, grant.AfterAttempt = statement.Retry, status.Attempts[len(status.Attempts)-1].ID
		c.post(c.sign(grant))
	case reason.WindowExpired, reason.WrongVersion:
		c.repair(c.wanted)
	case reason.WithdrawnSlotBooted:
		c.advised(status, "higher generation")
		c.repair(c.releases[0])
	case reason.FallBackFailed:
		c.advised(status, "a release that works")
		c.repair(c.releases[0])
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
	if status.HoldCode == reason.AwaitingHealth && strings.Contains(status.HoldNext, "if it is healthy, run pawl confirm") && b.powered {
		b.spawn("service", b.confirmOnceHealthy)
	}
	if status.HoldCode == reason.AwaitingActivation && !b.storming && b.content(b.truth.Spare()) != oracle.Torn {
		b.advised(status, "mark-active")
		b.activateByHand()
	}
}
