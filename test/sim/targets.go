package sim

import (
	"context"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/test/sim/oracle"
)

// targets are the services and the hardware that a board's effects act on.
type targets struct {
	// remembered is when a target first acted on each key.
	remembered map[string]time.Duration
	// pending counts the requests and commands that may yet carry out a deed.
	pending  map[oracle.Deed]int
	firmware string
	// tagged are the commands that run and carry a tag.
	tagged map[effect.Tag]bool
	// cachedAbsent has the keys for whose query_url the cache holds a 404.
	cachedAbsent map[string]bool
}

// caller is one hook's or stage's way to the targets.
type caller struct {
	*process
	// install is nil for a caller that only queries.
	*install
	side  oracle.Side
	since oracle.Tick
	// cutOff is set once the network has failed for the rest of the call.
	cutOff bool
}

var (
	done    = effect.Answer{Outcome: effect.OutcomeDone, Receipt: "ok"}
	absent  = effect.Answer{Outcome: effect.OutcomeAbsent, Detail: "exit code 75"}
	unknown = effect.Answer{Outcome: effect.OutcomeUnknown, Detail: "no answer"}
)

// Call implements hook.Targets.
func (c *caller) Call(_ context.Context, call runner.Call) (answer effect.Answer) {
	b, k, key := c.board, kindNamed(call.Effect), string(call.Key)
	if c.install != nil {
		b.truth.Named(key, k.deed(c.release, c.side))
	}
	deed := b.truth.Deed(key)
	if call.Purpose == runner.Dispatch {
		b.truth.Sent(deed, oracle.Sender{Attempt: c.attempt, Since: c.since, OrphanedAt: c.orphanedAt})
		if k.on == plan.Confirmed {
			b.truth.SentOnConfirmed(deed, c.since)
		}
	}
	if call.Purpose == runner.Dispatch && k.compensates != "" {
		b.truth.Compensating(deed, oracle.Deed(k.compensates))
	}
	c.logf("%s of %s", call.Purpose, deed)
	switch {
	case call.Purpose != runner.Dispatch:
		answer = c.query(k, key)
	case k.http:
		answer = c.post(k, key, call.Timeout)
	default:
		answer = c.command(k, call)
	}
	if call.Purpose == runner.Dispatch {
		c.point(inTheGap)
	}
	c.logf("%s of %s: %s", call.Purpose, deed, answer.Outcome)
	c.since = b.truth.Now()
	return answer
}

func (c *caller) inEffect(k kind) bool {
	if k.per == "" {
		return c.board.firmware == c.release.version
	}
	return c.board.truth.Happened(k.deed(c.release, c.side))
}

func (c *caller) query(k kind, key string) effect.Answer {
	b := c.board
	c.pause(100 * time.Millisecond)
	switch {
	case k.http && !c.cutOff && !b.flaky():
		return c.inquire(k, key, b.flaky() && b.oneIn(3))
	case k.http, b.flaky():
		return unknown
	case k.per != "" && b.truth.Happened(b.truth.Deed(key)), k.per == "" && c.inEffect(k):
		return done
	}
	return absent
}

// remembers is false from the moment that the promised lifetime is over.
func (b *board) remembers(k kind, key string) bool {
	first, seen := b.remembered[key]
	if seen && k.forgets && b.Now()-first > keyLifetime {
		b.count("forgotten key")
		return false
	}
	return seen
}

// act is a target's work on one request.
func (c *caller) act(k kind, key string) {
	switch b := c.board; {
	case k.per == "":
		b.firmware = c.release.version
	case !k.keyed || !b.remembers(k, key):
		c.logf("%s happens", k.deed(c.release, c.side))
		b.remembered[key] = b.Now()
		b.truth.Did(k.deed(c.release, c.side))
	}
}

// send gives a target work, which it does after transit whatever becomes of the board.
func (c *caller) send(k kind, key string, transit time.Duration) {
	b, deed := c.board, k.deed(c.release, c.side)
	b.pending[deed]++
	b.After(transit, func() {
		b.pending[deed]--
		c.act(k, key)
	})
}

// post sends a request.
func (c *caller) post(k kind, key string, timeout time.Duration) effect.Answer {
	b := c.board
	send := func(transit time.Duration) { c.send(k, key, transit) }
	if c.cutOff {
		return absent
	}
	if !b.flaky() {
		transit := b.upTo(min(pick(b.world, 100*time.Millisecond, settleTime), timeout))
		send(transit)
		c.point(inTheGap)
		c.Task.Sleep(transit)
		return done
	}
	fault := pick(b.world, "refused request", "lost request", "lost reply", "late request", "intercepted request")
	c.cutOff = b.oneIn(2)
	switch b.count(fault); fault {
	case "refused request":
		return absent
	case "intercepted request":
		return c.postToPortal(key)
	case "lost reply":
		send(b.upTo(settleTime))
	case "late request":
		c.Task.Sleep(timeout)
		send(b.upTo(settleTime))
	}
	return unknown
}

// command runs a process, which outlives a hook that is killed.
func (c *caller) command(k kind, call runner.Call) effect.Answer {
	b, deed, answer := c.board, k.deed(c.release, c.side), unknown
	fault, work := "", pick(b.world, 100*time.Millisecond, call.Timeout/2)
	if b.flaky() {
		fault, work = pick(b.world, "refused command", "crashed command", "stray command", "slow command"), 2*call.Timeout
		b.count(fault)
	}
	if fault == "refused command" {
		return absent
	}
	if fault == "stray command" {
		work = visitPause // Long enough for a retry to meet it.
	}
	b.truth.Running(deed, true)
	b.truth.SenderStarts(deed, b.Now())
	b.pending[deed]++
	b.tagged[call.Command.Tag] = true
	child := b.spawn(k.name, func(p *process) {
		p.point(inTheGap)
		p.pause(work)
		if k.handsOver && fault != "" {
			c.send(k, string(call.Key), b.upTo(settleTime))
			return
		}
		c.act(k, string(call.Key))
		if fault != "crashed command" {
			answer = done
		}
	})
	child.onExit = append(child.onExit, func() {
		b.truth.Running(deed, false)
		b.pending[deed]--
		delete(b.tagged, call.Command.Tag)
		if k.handsOver {
			b.truth.SenderGone(deed, b.Now()+settleTime)
		}
	})
	// Some close their descriptors. An assignment has no tag, and relies on the lock.
	if closesLock := k.per != "" && b.oneIn(3); call.Command.Lock != nil && !closesLock {
		child.files.Inherit(c.files)
	}
	// A stray one has left its work to a process in the background.
	if fault != "stray command" && !child.await(c.Task, call.Timeout) {
		child.kill()
	}
	return answer
}
