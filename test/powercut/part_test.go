//go:build powercut

package powercut

import (
	"fmt"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// These are far more than any part of a story needs.
const (
	maxBoots = 60
	maxIdle  = 10 * time.Second
)

// part is a stretch of a story, lived from one cut to the next.
type part struct {
	name string
	// begin, if set, starts it, while the agent runs.
	begin func()
	// roughBoots is how many boots are cut at a random moment. Later ones are cut when the agent rests.
	roughBoots int
	// over is asked after each cut, with the power back on.
	over func(protocol.Status) bool
}

// partCalls is how many tapped calls the first boot of a part, and a later one, has needed at most on any board.
var partCalls = map[string]int{}

func (b *board) live(p part) {
	for boot, idle := 0, shortIdle; ; boot++ {
		if boot == maxBoots || idle > maxIdle {
			b.Fatalf("broken: %s: %s does not end", nothingStuck, p.name)
		}
		kind := fmt.Sprint(p.name, " ", min(boot, 1))
		at, itIsTime := moment{}, b.restsFor(idle)
		if booted := b.rauc.Booted(); booted == b.proven && !b.bootloader().Good(booted) {
			// The guarantees assume that the power does not fail in every try of a good slot.
			rests := itIsTime
			itIsTime = func() bool { return rests() && b.bootloader().Good(booted) }
		} else if boot < p.roughBoots {
			at = b.someMoment(partCalls[kind])
		}
		b.tell("%s, boot %d", p.name, boot)
		calls, midway := b.cutAt(at, p.begin, itIsTime)
		p.begin, partCalls[kind] = nil, max(partCalls[kind], calls)
		status := b.check()
		b.operate(status)
		if b.powerOn(); p.over(status) {
			return
		}
		if !midway {
			idle += idle / 4 // The agent may be waiting for a timer.
		}
	}
}

// operate does for each hold what its reason says.
func (b *board) operate(status protocol.Status) {
	switch status.HoldCode {
	case reason.EffectUnresolved:
		for _, held := range b.effects.checkLedger() {
			if held.Name == bare {
				b.run(b.effects.verdict(held)...)
			}
		}
	case reason.EvidenceConflict:
		b.run("attempt", "resolve", string(lastAttempt(status).ID), "--not-done", "--reason", "always safe")
	case reason.BudgetSpent:
		if !b.sick[lastAttempt(status).Version] {
			b.run("retry")
		}
	default:
	}
}

// settledOn reports whether a release runs, is confirmed, and has had its confirmed stage.
func (b *board) settledOn(version string, status protocol.Status) bool {
	last := lastAttempt(status)
	return last.Version == version && last.State.Succeeded() && b.running() == version && b.effects.acknowledged[work{staged, version}]
}

// install lives until the device has settled on a release that it was given.
func (b *board) install(version string, roughBoots int) {
	b.live(part{name: "the install", roughBoots: roughBoots, over: func(status protocol.Status) bool { return b.settledOn(version, status) }})
}
