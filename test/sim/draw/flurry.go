package draw

import (
	"slices"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// A flurry is several events at once, in one state of an attempt. Left to chance, two would seldom meet in a short or a rare state.

type flurries struct {
	// aim is the state that is sure to get one, until it has. spare is how many more may come in any state.
	aim   pairs.State
	spare int
	// states are each device's, at its last place.
	states map[string]pairs.State
	// due is the rest of the present one, which is for target and goes on after so many more places, of any kind or of one.
	due    []string
	target string
	places int
	only   scenario.Place
}

// drawFlurry reports whether one begins or goes on here.
func (s *Storm) drawFlurry(device string, at scenario.Place) bool {
	if len(s.due) == 0 || device != s.target {
		return false
	}
	if s.only == "" || s.only == at {
		s.places--
	}
	if s.places >= 0 && at != scenario.AtBoot {
		return false
	}
	s.after(0, s.goOnWithFlurry)
	return true
}

func (s *Storm) enter(device string, state pairs.State) {
	if len(s.due) > 0 && device != s.target {
		return
	}
	var only scenario.Place
	switch nudge := nudges[s.aim]; {
	case state == s.aim && s.kind == Files && s.oneIn(2):
		// The operator meets the state alone, changes their mind, and answers what is asked.
		s.aim, s.due, s.places = "", []string{pick(s, "cancel", "cancel", "hand-over", "start"), "visit"}, 0
	case state == s.aim:
		s.aim, s.due, s.places = "", s.drawEvents(pick(s, 2, 3, 5, 12, 20, len(pairs.Events))), sometimes(s, 3, s.IntN(4))
	case state == nudge.in:
		s.due, s.places, only = []string{pick(s, nudge.events...)}, nudge.least+s.IntN(nudge.most-nudge.least+1), nudge.at
	case s.spare > 0 && s.oneIn(5):
		s.spare--
		s.due, s.places = s.drawEvents(pick(s, 1, 2, 2, 3)), sometimes(s, 2, s.IntN(8))
	default:
		return
	}
	s.target, s.only = device, only
}

func (s *Storm) drawEvents(count int) (events []string) {
	for _, i := range s.Perm(len(pairs.Events)) {
		if event := pairs.Events[i]; len(events) < count && s.canHappen(event) {
			events = append(events, event)
		}
	}
	if count > 5 || s.oneIn(2) {
		slices.SortStableFunc(events, func(a, b string) int { return order(a) - order(b) })
	}
	return events
}

func actNamed(name string) int {
	return slices.IndexFunc(acts, func(a act) bool { return a.name == name })
}

// order puts an event before those that would keep it from happening.
func order(event string) int {
	return max(slices.IndexFunc(faults, func(f fault) bool { return f.name == event }), actNamed(event))
}

func (s *Storm) canHappen(event string) bool {
	needsFleet := actNamed(event) >= 0 && acts[actNamed(event)].needsFleet
	return (s.kind != Files || !needsFleet) && (event != "lose-status" || s.devices[0].LosesStatus)
}

// goOnWithFlurry draws one event. If that needs the power and there is none, the next boot goes on.
func (s *Storm) goOnWithFlurry() {
	if len(s.due) == 0 {
		return
	}
	switch event := s.due[0]; {
	case actNamed(event) >= 0:
		acts[actNamed(event)].draw(s)
	case event == sameAgain:
		s.startAgain()
	case event == failedInstall:
		s.sayOf(s.target, scenario.Fail{Place: scenario.AtInstall, How: scenario.Error})
	case event == pairs.FailedMessage:
		at := map[bool]scenario.Place{true: scenario.AtDelivery, false: scenario.AtCheckIn}[s.kind == Files]
		s.sayOf(s.target, scenario.Fail{Place: at, How: pick(s, scenario.Troubles[at]...)})
	case !s.view.Powered(s.target) && order(event) <= order("cut-power"):
		return
	default:
		s.sayOf(s.target, faultNamed(event).draw(s))
	}
	s.due = s.due[1:]
	s.after(0, s.goOnWithFlurry)
}
