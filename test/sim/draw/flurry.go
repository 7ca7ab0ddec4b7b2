package draw

import (
	"slices"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// A flurry is several events at once, in one state of an attempt. Left to chance, two would seldom meet in a short or a rare state.

// rarity is how seldom an attempt comes to each state. The rarer it is, the surer and the larger is its flurry.
var rarity = map[pairs.State]int{
	pairs.Waiting: 1, pairs.Dispatched: 1, pairs.Written: 1, pairs.OnTrial: 1, "confirmed": 1,
	"rolled-back": 3, "failed": 3, "interrupted": 3, "withdrawn": 4, "satisfied": 4, "unhealthy": 6, pairs.Unknown: 8,
}

type flurries struct {
	// left is how many more the run may have.
	left int
	// states are each device's, at its last place.
	states map[string]pairs.State
	// due is the rest of the present one, which is for target and goes on after so many more places.
	due    []string
	target string
	places int
}

func (s *Storm) drawFlurries() {
	s.flurries = flurries{left: pick(s, 0, 0, 1, 2), states: map[string]pairs.State{}}
	if s.kind == Fleet {
		s.left = pick(s, 0, 2, 3)
	}
}

// drawFlurry reports whether one begins or goes on here.
func (s *Storm) drawFlurry(device string, at scenario.Place) bool {
	if state := s.view.State(device); state != s.states[device] {
		s.states[device] = state
		if s.left > 0 && (len(s.due) == 0 || device == s.target) && s.IntN(8) < rarity[state] {
			s.left--
			s.target, s.places, s.due = device, sometimes(s, 2, s.IntN(8)), s.drawEvents(2+s.IntN(2+rarity[state]))
		}
	}
	if len(s.due) == 0 || device != s.target {
		return false
	}
	if s.places--; s.places >= 0 && at != scenario.AtBoot {
		return false
	}
	s.after(0, s.goOnWithFlurry)
	return true
}

func (s *Storm) drawEvents(count int) (events []string) {
	for _, i := range s.Perm(len(pairs.Events)) {
		if event := pairs.Events[i]; len(events) < count && s.canHappen(event) {
			events = append(events, event)
		}
	}
	if s.oneIn(2) {
		slices.SortStableFunc(events, func(a, b string) int { return order(a) - order(b) })
	}
	return events
}

// order puts an event before those that would keep it from happening.
func order(event string) int {
	return max(slices.IndexFunc(faults, func(f fault) bool { return f.name == event }), slices.IndexFunc(acts, func(a act) bool { return a.name == event }))
}

func (s *Storm) canHappen(event string) bool {
	i := slices.IndexFunc(acts, func(a act) bool { return a.name == event })
	return (i < 0 || s.kind != Files || !acts[i].needsFleet) && (event != "lose-status" || s.suffers(event))
}

// goOnWithFlurry draws one event. If that needs the power and there is none, the next boot goes on.
func (s *Storm) goOnWithFlurry() {
	if len(s.due) == 0 {
		return
	}
	event := s.due[0]
	switch i := slices.IndexFunc(acts, func(a act) bool { return a.name == event }); {
	case i >= 0:
		acts[i].draw(s)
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
