package sim

import (
	"strings"
	"time"

	"pawl/internal/device/window"
	"pawl/test/sim/oracle"
)

// A scenario's windows are open all day but for some minutes of the run, as "12:06-12:02" is.

func schedule(text string) window.Schedule {
	if text == "" {
		return window.Schedule{}
	}
	return window.Schedule{Windows: []window.Window{must(window.Parse(text))}, Zone: time.UTC}
}

// shutIn reads a window for the checkers.
func shutIn(text string) oracle.Span {
	opens, closes, isSet := strings.Cut(text, "-")
	if !isSet {
		return oracle.Span{}
	}
	at := func(clock string) time.Duration {
		return must(time.Parse(time.DateTime, genesis.Format(time.DateOnly)+" "+clock+":00")).Sub(genesis)
	}
	return oracle.Span{From: at(closes), To: at(opens)}
}

// thisStep is the time in which the agent may have looked at its clock.
func (b *board) thisStep() oracle.Span { return oracle.Span{From: b.steppedAt, To: b.Now()} }

// sinceGenesis is zero for a time that is not set.
func sinceGenesis(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return t.Sub(genesis)
}

// after is a time that a scenario gives from now, or zero.
func (w *world) after(d time.Duration) time.Time {
	if d == 0 {
		return time.Time{}
	}
	return w.wall().Add(d).Truncate(time.Second)
}
