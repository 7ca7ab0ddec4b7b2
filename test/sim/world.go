// Package sim runs the shipped agent, hook, record, uplink and fleet service on a
// SIMULATED disk, clock, network, RAUC and effect targets. One seed decides all
// that happens in a run. docs/simulation.md describes the faults and checkers.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"pawl/test/sim/oracle"
	"pawl/test/sim/sched"
)

const (
	// maxVisits is how often the operator may act once the faults have stopped.
	maxVisits = 24
	// visitPause outlasts a health deadline and a reboot.
	visitPause = 2 * time.Minute
	// maxEvents ends a run in which something spins.
	maxEvents = 300_000
)

// genesis is the true time at which every run begins.
var genesis = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)

// Tally counts the faults and outcomes of runs, by name.
type Tally map[string]int

// headquarters is whoever signs for the boards: an operator who sends files, or a fleet.
type headquarters interface {
	// launch starts a campaign, and cancel takes the latest back.
	launch(*release)
	cancel()
	handOver()
	// restore goes back to an earlier state, and forgets what was signed since.
	restore()
	// attend does what the boards ask of an operator, and reports whether all are current.
	attend() bool
}

// world is one run.
type world struct {
	sched.Scheduler
	random *rand.Rand
	trace  io.Writer
	tally  Tally

	weather
	signer
	releases  []*release
	boards    []*board
	hq        headquarters
	director  *sched.Task
	isRollout bool

	violation *oracle.Violation
	finished  bool
}

// Kind is what a run is about.
type Kind int

// The kinds of run. Those with a server cost several times the first.
const (
	// Files has one device, and no server.
	Files Kind = iota
	// Fleet has one or two devices.
	Fleet
	// Rollout has more devices and a busier operator, and fewer faults.
	Rollout
)

// KindOf tells a seed's kind without playing it.
func KindOf(seed uint64) Kind {
	switch draw := rand.New(rand.NewPCG(seed, 1)).IntN(100); {
	case draw < 5:
		return Fleet
	case draw < 12:
		return Rollout
	}
	return Files
}

func drawWorld(seed uint64, tally Tally, trace io.Writer) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), trace: trace, tally: tally, isRollout: KindOf(seed) == Rollout}
	w.drawWeather()
	w.releases = w.drawReleases()
	w.newEpoch()
	return w
}

// Run plays one seed, and returns the first violation. It adds what happened to
// tally, and tells the story to trace unless that is nil.
func Run(seed uint64, tally Tally, trace io.Writer) *oracle.Violation {
	w := drawWorld(seed, tally, trace)
	defer w.Close()
	if KindOf(seed) != Files {
		w.count("run with a fleet")
		if w.isRollout {
			w.count("run with a rollout")
			w.blows, w.flakiness = w.blows/4, pick(w, 0, 0, 10)
		}
		if r := pick(w, w.releases...); r != w.releases[0] && !w.oneIn(3) {
			r.health = pick(w, cutOff, wearsOut)
			w.logf("release %s is %s", r.version, r.health)
		}
		w.hq = newServer(w)
	} else {
		w.hq = newCourier(w)
	}
	w.director = w.Go(w.direct)
	for events := 0; w.violation == nil && !w.finished; events++ {
		if !w.Step() || events == maxEvents {
			w.fail(&oracle.Violation{Checker: oracle.Stuck, Text: "the run does not come to rest"})
		}
	}
	return w.violation
}

// direct runs a few campaigns through the storm, and then lets the devices recover.
func (w *world) direct(task *sched.Task) {
	pause := func() { task.Wait(w.upTo(pick(w, 2*time.Second, 30*time.Second, 2*keyLifetime))) }
	rounds := w.random.IntN(4)
	if w.isRollout {
		rounds += 3 + w.random.IntN(5)
		pause = func() { task.Wait(w.upTo(pick(w, 5*time.Second, 30*time.Second, 2*time.Minute))) }
	}
	for _, b := range w.boards {
		if b.Late {
			w.After(w.upTo(4*time.Minute), func() { w.Go(b.provision) })
		} else {
			b.provision(task)
		}
	}
	w.storming = true
	w.hq.launch(pick(w, w.releases...))
	for range rounds {
		pause()
		w.decide()
	}
	task.Sleep(20*time.Second + w.upTo(visitPause))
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

// decide is the next thing that headquarters does during the storm.
func (w *world) decide() {
	s, hasFleet := w.hq.(*server)
	switch draw := w.random.IntN(16); {
	case w.isRollout, hasFleet && w.oneIn(3):
		s.steer()
	case draw < 7:
		w.hq.launch(pick(w, w.releases...))
	case draw < 10:
		w.count("cancel")
		w.hq.cancel()
	case draw < 12:
		w.count("handover")
		w.hq.handOver()
	case draw < 13:
		w.goBack()
	default:
		w.hq.attend()
	}
}

func (w *world) goBack() {
	w.count("server restore")
	w.restored = true
	w.hq.restore()
}

func (w *world) fail(violation *oracle.Violation) {
	if w.violation == nil {
		w.violation = violation
		w.logf("VIOLATION %v", violation)
		w.trace = nil
	}
}

func (w *world) count(what string) {
	w.tally[what]++
	w.logf("* %s", what)
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%11.4f  %s\n", w.Now().Seconds(), fmt.Sprintf(format, args...))
	}
}

// wall is the true time.
func (w *world) wall() time.Time { return genesis.Add(w.Now()) }

// Read makes the world the source of Pawl's ids and nonces.
func (w *world) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = byte(w.random.Uint32())
	}
	return len(into), nil
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) upTo(longest time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(longest)))
}

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }

// must is for what only a mistake in the simulation can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
