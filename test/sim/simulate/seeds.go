package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"pawl/test/sim"
	"pawl/test/sim/pairs"
)

// progressEvery is how many runs lie between two signs of life.
const progressEvery = 50_000

// batch hands out seeds to its workers, and takes in their results.
type batch struct {
	options
	stopped context.Context
	out     io.Writer

	mu          sync.Mutex
	next, begun uint64
	failed      int
	tally       map[string]int
	met         pairs.Count
}

func playSeeds(stopped context.Context, o options, out io.Writer) (passed bool) {
	b := &batch{options: o, stopped: stopped, out: out, next: o.seed, tally: map[string]int{}}
	if o.runs != 1 {
		fmt.Fprintf(out, "playing from seed %d\n", o.seed)
	}
	var workers sync.WaitGroup
	for range max(o.workers, 1) {
		workers.Go(b.work)
	}
	workers.Wait()
	for _, what := range slices.Sorted(maps.Keys(b.tally)) {
		fmt.Fprintf(out, "%10d  %s\n", b.tally[what], what)
	}
	allMet := o.runs == 1 || b.showPairs()
	cpu := cpuTime().Seconds()
	fmt.Fprintf(out, "%d runs from seed %d, %d failed, in %.1f s of CPU: %.0f runs a second\n", b.begun, o.seed, b.failed, cpu, float64(b.begun)/cpu)
	if b.begun == 0 && stopped.Err() == nil {
		fmt.Fprintln(out, "every seed was skipped for its kind; play more of them")
		return false
	}
	return b.failed == 0 && (allMet || !o.pairs)
}

func (b *batch) work() {
	watch := sim.Watch{Tally: map[string]int{}, Pairs: new(pairs.Count)}
	if b.runs == 1 {
		watch.Trace = b.out
	}
	for seed, more := b.take(); more; seed, more = b.take() {
		if result := sim.Run(seed, watch); result.Violation != nil {
			b.report(seed, result)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.met.Add(watch.Pairs)
	for what, count := range watch.Tally {
		b.tally[what] += count
	}
}

func (b *batch) take() (seed uint64, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	isLeft := func() bool { return b.runs == 0 || b.next-b.seed < b.runs }
	for isLeft() && !b.plays(b.next) {
		b.next++
	}
	if !isLeft() || b.stopped.Err() != nil || b.failures != 0 && b.failed >= b.failures {
		return 0, false
	}
	if b.begun > 0 && b.begun%progressEvery == 0 {
		fmt.Fprintf(b.out, "%d runs so far, %d failed\n", b.begun, b.failed)
	}
	b.next, b.begun = b.next+1, b.begun+1
	return b.next - 1, true
}

// report names the seed first, in case it is stopped while it shrinks.
func (b *batch) report(seed uint64, result sim.Result) {
	b.mu.Lock()
	b.failed++
	fmt.Fprintf(b.out, "seed %d: %v\nreplay it with: %s\n", seed, result.Violation, command(fmt.Sprint("SEED=", seed, " RUNS=1"), fmt.Sprint("-seed=", seed, " -runs=1")))
	b.mu.Unlock()
	if !b.shrink {
		return
	}
	short := sim.Shrink(b.stopped, result)
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintf(b.out, "\n%v# Seed %d, shrunk from %d lines. Save it, and run: %s\n\n", short, seed, len(result.Played), command("SCENARIO=FILE", "-scenario=FILE"))
}

// command runs this very program again. Make would build one without the bug that may be planted here.
func command(variables, flags string) string {
	if bug := os.Getenv("PAWL_PLANTED_BUG"); bug != "" {
		return fmt.Sprintf("PAWL_PLANTED_BUG=%s %s %s", bug, os.Args[0], flags)
	}
	return "make sim " + variables
}

// showPairs reports whether every pair has met in every state.
func (b *batch) showPairs() (allMet bool) {
	allMet = true
	fmt.Fprintf(b.out, "\n%-12s %10s %7s %7s  %s\n", "state", "pairs met", "median", "least", "which is")
	for _, state := range pairs.States {
		all := b.met.In(state)
		met := slices.DeleteFunc(slices.Clone(all), func(p pairs.Pair) bool { return p.Met == 0 })
		fmt.Fprintf(b.out, "%-12s %3d of %3d %7d %7d  %s and %s\n", state, len(met), len(all), all[len(all)/2].Met, all[0].Met, all[0].One, all[0].Two)
		allMet = allMet && len(met) == len(all)
	}
	if !allMet && b.pairs {
		fmt.Fprintln(b.out, "some pairs have never met; play more seeds, or have test/sim/draw reach them")
	}
	return allMet
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
