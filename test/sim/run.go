package sim

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"pawl/test/sim/draw"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
)

// A run also fails with these, which are no checkers.
const (
	// Panic is one in Pawl or in the simulation.
	Panic oracle.Checker = "panic"
	// BadScenario has a line that cannot be played.
	BadScenario oracle.Checker = "bad-scenario"
)

// Result is how a run went.
type Result struct {
	// Violation is nil if it kept every promise.
	Violation *oracle.Violation
	// Played leads there again.
	Played scenario.Scenario
	// Overdue is set if it has waited in vain for a place.
	Overdue bool
}

// Run draws a seed's scenario as it plays it.
func Run(seed uint64, watch Watch) Result {
	w := &world{Watch: watch}
	setUp, storm := draw.Run(seed, outside{w})
	return w.play(setUp, storm)
}

// Play plays a scenario.
func Play(s scenario.Scenario, watch Watch) Result {
	setUp, rest := s.Split()
	w := &world{Watch: watch}
	w.record.tidies = true
	if err := s.Check(); err != nil {
		w.refuse("%v", err)
		return Result{Violation: w.violation}
	}
	return w.play(setUp, &written{lines: rest})
}

// Shrink returns a short scenario that the same checker objects to. If ctx ends first, it is less short.
func Shrink(ctx context.Context, failed Result) scenario.Story {
	short := scenario.Shrink(failed.Played, func(s scenario.Scenario) (scenario.Scenario, bool) {
		if ctx.Err() != nil {
			return nil, false
		}
		again := Play(s, Watch{})
		return again.Played, again.Violation != nil && again.Violation.Checker == failed.Violation.Checker
	})
	return scenario.Story{Title: string(failed.Violation.Checker), Scenario: short}
}

func (w *world) play(setUp scenario.Scenario, rest script) (result Result) {
	defer func() {
		if cause := recover(); cause != nil {
			w.fail(&oracle.Violation{Checker: Panic, Text: fmt.Sprintf("%v\n%s", cause, debug.Stack())})
		}
		result = Result{Violation: w.violation, Played: slices.Concat(setUp, w.played()), Overdue: w.overdue}
		w.Trace = nil
		w.Close()
	}()
	w.script = rest
	w.setUp(setUp)
	w.run()
	return result
}

// refuse ends a run whose scenario makes no sense.
func (w *world) refuse(format string, args ...any) bool {
	w.fail(&oracle.Violation{Checker: BadScenario, Text: fmt.Sprintf(format, args...)})
	return false
}
