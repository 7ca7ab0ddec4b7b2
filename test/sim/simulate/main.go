// Simulate plays seeds of the simulation, or a scenario. docs/simulation.md is its manual.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"pawl/test/sim"
	"pawl/test/sim/draw"
	"pawl/test/sim/scenario"
)

type options struct {
	seed, runs            uint64
	failures              int
	workers               int
	files, fleet, rollout bool
	shrink, pairs         bool
	scenario              string
}

func main() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// A run leaves nothing behind, so by default the collector would hardly rest.
	debug.SetGCPercent(800)
	runtime.MemProfileRate = 0
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	exit := run(stopped, os.Args[1:], os.Stdout)
	stop()
	os.Exit(exit)
}

func run(stopped context.Context, args []string, out io.Writer) (exit int) {
	var o options
	flags := flag.NewFlagSet("simulate", flag.ContinueOnError)
	flags.Uint64Var(&o.seed, "seed", uint64(time.Now().UnixMicro()), "the first seed; by default one that has never been played")
	flags.Uint64Var(&o.runs, "runs", 0, "how many seeds to play, or 0 to play until stopped; a single one tells its story")
	flags.IntVar(&o.failures, "failures", 1, "stop after this many failed seeds, or 0 to go on")
	flags.IntVar(&o.workers, "workers", runtime.GOMAXPROCS(0), "how many seeds to play at a time")
	flags.BoolVar(&o.files, "files", false, "skip the seeds that have a fleet")
	flags.BoolVar(&o.fleet, "fleet", false, "skip the seeds that have none")
	flags.BoolVar(&o.rollout, "rollouts", false, "skip the seeds that are no rollouts")
	flags.BoolVar(&o.shrink, "shrink", true, "shrink each failure to a short scenario")
	flags.BoolVar(&o.pairs, "pairs", false, "fail if a pair of events has not met")
	flags.StringVar(&o.scenario, "scenario", "", "play the scenarios in this `file` instead, and tell their stories")
	if flags.Parse(args) != nil {
		return 2
	}
	var passed bool
	if o.scenario == "" {
		passed = playSeeds(stopped, o, out)
	} else if stories, err := read(o.scenario); err != nil {
		fmt.Fprintln(out, err)
		return 2
	} else {
		passed = playStories(stories, out)
	}
	if !passed {
		return 1
	}
	return 0
}

func (o options) plays(seed uint64) bool {
	kind := draw.KindOf(seed)
	return (!o.files || kind == draw.Files) && (!o.fleet || kind != draw.Files) && (!o.rollout || kind == draw.Rollout)
}

func read(path string) ([]scenario.Story, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	stories, err := scenario.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	if len(stories) == 0 {
		return nil, fmt.Errorf("%s has no scenario; test/sim/testdata has examples", path)
	}
	return stories, nil
}

func playStories(stories []scenario.Story, out io.Writer) (passed bool) {
	passed = true
	for _, story := range stories {
		fmt.Fprintln(out, "==", story.Title)
		result := sim.Play(story.Scenario, sim.Watch{Trace: out})
		if result.Overdue {
			fmt.Fprintln(out, "the place of an until did not come, so the steps after it were played late; choose another place or a lower skip")
		}
		passed = passed && result.Violation == nil && !result.Overdue
	}
	return passed
}
