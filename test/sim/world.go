// Package sim runs the shipped agent, hook, record, uplink and fleet service on a
// SIMULATED disk, clock, network, RAUC and effect targets. A scenario says what
// happens to them. docs/simulation.md describes the faults and checkers.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
	"pawl/test/sim/sched"
)

const (
	// maxVisits is how often the operator may act once the faults have stopped.
	maxVisits = 24
	// visitPause outlasts a health deadline and a reboot.
	visitPause = 2 * time.Minute
	// repairAttempts is what the operator allows a campaign that the devices have asked for.
	repairAttempts = 2
	// maxEvents ends a run in which something spins.
	maxEvents = 300_000
)

// genesis is the true time at which every run begins.
var genesis = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)

// Watch takes what runs have to tell. Any of its parts may be nil.
type Watch struct {
	// Tally counts steps and outcomes, by name.
	Tally map[string]int
	Pairs *pairs.Count
	// Trace is told the whole story.
	Trace io.Writer
}

// headquarters is whoever signs for the boards: an operator who sends files, or a fleet.
type headquarters interface {
	// act takes one of the operator's steps, and reports whether it did anything.
	act(scenario.Line) bool
	// attend does what the boards ask of an operator, and reports whether all are current.
	attend() bool
}

// world is one run.
type world struct {
	sched.Scheduler
	Watch
	noise
	player
	signer

	releases []*release
	boards   []*board
	hq       headquarters
	operator scenario.Operator
	director *sched.Task

	// storming is set until the scenario's last line.
	storming bool
	// restored is whether headquarters has ever lost its past.
	restored bool

	violation *oracle.Violation
	finished  bool
}

// run ends at the first violation.
func (w *world) run() {
	w.director = w.Go(w.direct)
	for events := 0; w.violation == nil && !w.finished; events++ {
		if !w.Step() || events == maxEvents {
			w.fail(&oracle.Violation{Checker: oracle.Stuck, Text: "the run does not come to rest"})
		}
	}
}

// direct plays the scenario, and then lets the devices recover.
func (w *world) direct(task *sched.Task) {
	for _, b := range w.boards {
		if !b.Off {
			b.provision(task)
		}
	}
	w.storming = true
	w.After(0, w.advance)
	task.Wait(sched.Forever)
	w.calm()
	for range maxVisits {
		task.Sleep(visitPause)
		if w.hq.attend() {
			for _, b := range w.boards {
				b.audit(task)
				b.reinstallUnnamed(task)
			}
			w.finished = true
			return
		}
	}
	w.fail(&oracle.Violation{Checker: oracle.Stuck, Text: fmt.Sprintf("a device is not current after %d visits by the operator", maxVisits)})
}

// calm ends the storm. Outages and stalls that have begun run their course.
func (w *world) calm() {
	w.logf("the faults stop")
	w.storming = false
	for _, b := range w.boards {
		b.switchOn()
		b.skew, b.disk.Full = 0, false
		clear(b.troubles)
		b.wakeAgent()
	}
}

func (w *world) fail(violation *oracle.Violation) {
	if w.violation == nil {
		w.violation = violation
		w.logf("VIOLATION %v", violation)
		w.Trace = nil
	}
}

func (w *world) count(what string) {
	w.tally(what)
	w.logf("* %s", what)
}

func (w *world) tally(what string) {
	if w.Tally != nil {
		w.Tally[what]++
	}
}

func (w *world) logf(format string, args ...any) {
	if w.Trace != nil {
		fmt.Fprintf(w.Trace, "%11.4f  %s\n", w.Now().Seconds(), fmt.Sprintf(format, args...))
	}
}

// wall is the true time.
func (w *world) wall() time.Time { return genesis.Add(w.Now()) }

// noise decides what a scenario leaves open. Each use has its own stream, so that a change to one does not shift the others.
type noise struct {
	ids, sectors *rand.Rand
	// delays is nil if each takes half of its longest.
	delays *rand.Rand
}

func newNoise(seed uint64) noise {
	n := noise{ids: rand.New(rand.NewPCG(seed, 1)), sectors: rand.New(rand.NewPCG(seed, 2))}
	if seed != 0 {
		n.delays = rand.New(rand.NewPCG(seed, 3))
	}
	return n
}

// Read makes the noise the source of Pawl's ids and nonces.
func (n noise) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(n.ids.Uint32())
	}
	return len(into), nil
}

func (n noise) upTo(longest time.Duration) time.Duration {
	if n.delays == nil {
		return 1 + longest/2
	}
	return 1 + time.Duration(n.delays.Int64N(int64(longest)+1))
}

func (n noise) oneIn(times int) bool { return n.delays != nil && n.delays.IntN(times) == 0 }

// must is for what only a mistake in the simulation can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
