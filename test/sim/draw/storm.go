package draw

import (
	"slices"
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// View is what can be seen of a run from outside.
type View interface {
	Now() time.Duration
	State(device string) pairs.State
	Powered(device string) bool
	// Campaigns are newest first. Frozen is whether the fleet waits for a handover.
	Campaigns() []Campaign
	Frozen() bool
}

// Campaign is as the fleet last showed it.
type Campaign struct {
	Name, Version                            string
	IsRecall, Ended, Stopped, AwaitsApproval bool
	Failures, OpenWave                       int
}

// Storm is the part of a run in which things happen to it.
type Storm struct {
	dice
	view    View
	kind    Kind
	devices []scenario.Device
	// tidy is a rollout in which nothing goes wrong or waits, so that one campaign builds on another.
	tidy bool

	// lines are to be played at once. agenda has what is to be drawn later, the earliest first.
	lines  scenario.Scenario
	agenda []appointment
	over   bool

	weather
	flurries
	operator
}

type appointment struct {
	at   time.Duration
	draw func()
}

func (s *Storm) say(steps ...scenario.Step) { s.sayOf("", steps...) }

func (s *Storm) sayOf(device string, steps ...scenario.Step) {
	for _, step := range steps {
		s.lines = append(s.lines, scenario.Line{Device: device, Step: step})
	}
}

// after draws when the time has come, and the lines before have been played.
func (s *Storm) after(delay time.Duration, draw func()) {
	due := appointment{s.view.Now() + delay, draw}
	later := slices.IndexFunc(s.agenda, func(other appointment) bool { return other.at > due.at })
	if later < 0 {
		later = len(s.agenda)
	}
	s.agenda = slices.Insert(s.agenda, later, due)
}

// begin puts the first campaign on the agenda, and what follows from it.
func (s *Storm) begin() {
	s.agenda = []appointment{{draw: func() {
		s.prepareFleet()
		var delay time.Duration
		if s.suffers("install-by-hand") && s.oneIn(4) {
			// The device has had a life before its first campaign.
			id := s.devices[0].ID
			s.sayOf(id, scenario.InstallByHand{Version: s.someVersion()})
			s.after(5*time.Second, func() { s.sayOf(id, scenario.CutPower{}) })
			delay = 10 * time.Second
		}
		s.after(delay, func() {
			s.start()
			s.goOn(s.rounds)
		})
	}}}
}

// goOn has the operator act so many more times, and then ends the storm.
func (s *Storm) goOn(rounds int) {
	if rounds == 0 {
		s.after(20*time.Second+s.upTo(2*time.Minute), func() {
			if s.over = s.aim == ""; !s.over {
				s.after(patience, func() { s.over = true })
			}
		})
		return
	}
	s.rounds = rounds
	act := func() {
		if s.rounds == rounds {
			s.rounds, s.cue = rounds-1, ""
			s.decide()
			s.goOn(rounds - 1)
		}
	}
	if s.onCue = act; s.actsOnCue {
		s.cue = pick(s, pairs.Waiting, pairs.Dispatched, pairs.Written, pairs.OnTrial, pairs.Confirmed, pairs.Confirmed)
		s.after(time.Minute, act)
	} else {
		s.after(s.upTo(s.pace), act)
	}
}

// Next returns the next step, or a wait that Interrupts may cut short.
func (s *Storm) Next() (line scenario.Line, more bool) {
	for len(s.lines) == 0 {
		if s.over {
			return line, false
		}
		next := s.agenda[0]
		if wait := next.at - s.view.Now(); wait > 0 {
			return scenario.Line{Step: scenario.Wait{For: (wait + time.Millisecond - 1).Truncate(time.Millisecond)}}, true
		}
		s.agenda = s.agenda[1:]
		next.draw()
	}
	line, s.lines = s.lines[0], s.lines[1:]
	return line, true
}

// Interrupts reports whether something happens now that a device has come to a place.
func (s *Storm) Interrupts(device string, at scenario.Place) bool {
	cued := false
	if state := s.view.State(device); state != s.states[device] {
		s.states[device] = state
		if s.enter(device, state); state == s.cue {
			cued = true
			s.after(sometimes(s, 2, s.upTo(time.Second)), s.onCue)
		}
	}
	troubled, struck, flurried := s.drawTrouble(device, at), s.drawBlow(device, at), s.drawFlurry(device, at)
	return cued || troubled || struck || flurried
}
