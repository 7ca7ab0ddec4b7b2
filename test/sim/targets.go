package sim

import (
	"context"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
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
		c.point(scenario.InTheGap)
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
	trouble := c.point(scenario.AtQuery).How
	c.pause(100 * time.Millisecond)
	switch {
	case k.http && !c.cutOff && trouble != scenario.Error:
		return c.inquire(k, key, trouble)
	case k.http, trouble != scenario.None:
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
	trouble, timeout := c.pointBeforeCall(scenario.AtPost, timeout)
	if timeout <= 0 {
		return unknown
	}
	switch c.cutOff = trouble.Lasting; trouble.How {
	case scenario.None:
		transit := b.upTo(b.targetTime(min(settleTime, timeout)))
		send(transit)
		c.point(scenario.InTheGap)
		c.Task.Sleep(transit)
		return done
	case scenario.Error:
		return absent
	case scenario.Portal:
		return c.postToPortal(key)
	case scenario.LostReply:
		send(b.upTo(settleTime))
	case scenario.Late:
		c.Task.Sleep(timeout)
		send(b.upTo(settleTime))
	default:
	}
	return unknown
}

// targetTime is the longest that the board's targets take.
func (b *board) targetTime(slow time.Duration) time.Duration {
	if b.SlowTargets {
		return slow
	}
	return 100 * time.Millisecond
}

// command runs a process, which outlives a hook that is killed.
func (c *caller) command(k kind, call runner.Call) effect.Answer {
	b, deed, answer := c.board, k.deed(c.release, c.side), unknown
	due, timeout := c.pointBeforeCall(scenario.AtCommand, call.Timeout)
	if timeout <= 0 {
		return unknown
	}
	trouble, work := due.How, b.targetTime(call.Timeout/2)
	switch trouble {
	case scenario.Error:
		return absent
	case scenario.Crash, scenario.Slow:
		work = 2 * call.Timeout
	case scenario.Stray:
		work = visitPause // Long enough for a retry to meet it.
	default:
	}
	b.truth.Running(deed, true)
	b.truth.SenderStarts(deed, b.Now())
	b.pending[deed]++
	b.tagged[call.Command.Tag] = true
	child := b.spawn(k.name, func(p *process) {
		p.point(scenario.InTheGap)
		p.pause(work)
		if k.handsOver && trouble != scenario.None {
			c.send(k, string(call.Key), b.upTo(settleTime))
			return
		}
		c.act(k, string(call.Key))
		if trouble != scenario.Crash {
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
	if closesLock := k.per != "" && b.ClosesLocks; call.Command.Lock != nil && !closesLock {
		child.files.Inherit(c.files)
	}
	// A stray one has left its work to a process in the background.
	if trouble != scenario.Stray && !child.await(c.Task, timeout) {
		child.kill()
	}
	return answer
}
