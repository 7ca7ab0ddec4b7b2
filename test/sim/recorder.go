package sim

import (
	"time"

	"pawl/test/sim/scenario"
)

// recorder writes down a script as it is played.
type recorder struct {
	lines scenario.Scenario
	// tidies leaves out the steps that did nothing, and joins the waits around them. That may change the run.
	tidies bool

	// wait is the one that has ended, until a step follows it. It began at since, and seen are its places.
	wait  scenario.Step
	since time.Duration
	seen  map[scenario.Until]int
}

func (r *recorder) beginWait(now time.Duration) {
	if !r.tidies {
		r.flush()
	}
	if r.wait == nil {
		r.since, r.seen = now, map[scenario.Until]int{}
	}
}

func (r *recorder) saw(device string, at scenario.Place) {
	if r.seen != nil {
		r.seen[scenario.Until{Device: device, Place: at}]++
	}
}

func (r *recorder) waited(now time.Duration) {
	r.wait = scenario.Wait{For: (now - r.since).Round(time.Millisecond)}
}

func (r *recorder) stoppedAt(device string, at scenario.Place) {
	until := scenario.Until{Device: device, Place: at}
	until.Skip = r.seen[until] - 1
	r.wait = until
}

func (r *recorder) flush() {
	if r.wait != nil {
		r.lines, r.wait = append(r.lines, scenario.Line{Step: r.wait}), nil
	}
}

// step notes a line before it is taken, since taking it may panic.
func (r *recorder) step(line scenario.Line, take func() (happened bool)) {
	before := *r
	r.flush()
	r.lines = append(r.lines, line)
	if !take() && r.tidies {
		*r = before
	}
}
