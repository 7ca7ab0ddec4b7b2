package sim

import (
	"time"

	"pawl/test/sim/scenario"
)

// patience is how long a scenario waits for a place that no device comes to.
const patience = 20 * time.Minute

// script has what follows a set-up. It is written down, or drawn as the run goes on.
type script interface {
	// Next returns any step but an Until. For that it returns a Wait, and cuts it short.
	Next() (line scenario.Line, more bool)
	// Interrupts reports whether the wait ends, now that a device has come to a place.
	Interrupts(device string, at scenario.Place) bool
}

// written is a script from a text.
type written struct {
	lines   scenario.Scenario
	awaited scenario.Until
}

func (s *written) Next() (line scenario.Line, more bool) {
	if len(s.lines) == 0 {
		return line, false
	}
	line, s.lines = s.lines[0], s.lines[1:]
	if s.awaited, more = line.Step.(scenario.Until); more {
		line.Step = scenario.Wait{For: patience}
	}
	return line, true
}

func (s *written) Interrupts(device string, at scenario.Place) bool {
	if s.awaited.Device != device || s.awaited.Place != at {
		return false
	}
	s.awaited.Skip--
	return s.awaited.Skip < 0
}

// player takes a script's steps, outside of any process, since a step may end one.
type player struct {
	script script
	record recorder
	// waiting is set during a wait, and waits counts them.
	waiting bool
	waits   int
	// overdue is whether one has lasted for all of the patience.
	overdue bool
	// arrived is the process that has ended the last wait, if one has.
	arrived *process
}

// advance takes steps up to the next wait.
func (w *world) advance() {
	for w.violation == nil {
		line, more := w.script.Next()
		if !more {
			w.director.Wake()
			return
		}
		if wait, isWait := line.Step.(scenario.Wait); isWait {
			w.wait(wait.For)
			return
		}
		w.logf("> %v", line)
		w.record.step(line, func() bool { return w.take(line) })
	}
}

func (w *world) wait(length time.Duration) {
	w.record.beginWait(w.Now())
	w.waiting, w.arrived = true, nil
	w.waits++
	this := w.waits
	w.After(length, func() {
		if w.waiting && w.waits == this {
			w.waiting, w.overdue = false, w.overdue || length == patience
			w.record.waited(w.Now())
			w.advance()
		}
	})
}

// reach tells the script of a place. Its steps there come before anything that the caller schedules next. p may be nil.
func (b *board) reach(at scenario.Place, p *process) {
	b.record.saw(b.ID, at)
	if b.waiting && b.script.Interrupts(b.ID, at) {
		b.waiting, b.arrived = false, p
		b.record.stoppedAt(b.ID, at)
		b.After(0, b.advance)
	}
}

// take reports whether a step did anything.
func (w *world) take(line scenario.Line) (happened bool) {
	concerned := w.boards
	_, isLabel := line.Step.(scenario.Label)
	if b := w.board(line.Device); b != nil && !isLabel {
		concerned, happened = []*board{b}, b.suffer(line.Step)
	} else {
		happened = w.hq.act(line)
	}
	if _, comesLater := line.Step.(scenario.Fail); happened && !comesLater {
		verb := scenario.Verb(line.Step)
		w.tally(verb)
		for _, b := range concerned {
			b.meet(verb)
		}
	}
	return happened
}

// played is what leads to the present moment.
func (w *world) played() scenario.Scenario {
	if w.waiting {
		w.record.waited(w.Now() + time.Millisecond)
	}
	w.record.flush()
	return w.record.lines
}
