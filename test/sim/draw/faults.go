package draw

import (
	"maps"
	"slices"
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// fault draws one kind of trouble for a device.
type fault struct {
	name string
	draw func(*Storm) scenario.Step
}

func always(step scenario.Step) func(*Storm) scenario.Step {
	return func(*Storm) scenario.Step { return step }
}

var records = []string{"identity", "campaign", "campaign", "ledger", "ledger", "log"}

// faults are in the order in which they can all strike at once: those that need the power first.
var faults = []fault{
	{"stall", func(s *Storm) scenario.Step { return scenario.Stall{For: s.upTo(pick(s, time.Second, 20*time.Second))} }},
	{"failed-write", always(scenario.Fail{Place: scenario.AtDisk, How: scenario.Error})},
	{"rot", func(s *Storm) scenario.Step {
		return scenario.Rot{Record: pick(s, records...), Second: s.oneIn(2), Remove: s.oneIn(4), Bit: s.IntN(100_000)}
	}},
	{"install-by-hand", func(s *Storm) scenario.Step { return scenario.InstallByHand{Version: s.someVersion()} }},
	{"replay", func(s *Storm) scenario.Step {
		return pick[scenario.Step](s, scenario.Replay{}, scenario.Replay{Back: s.IntN(6)})
	}},
	{"forge", always(scenario.Forge{})},
	{"fill-disk", func(s *Storm) scenario.Step { return scenario.FillDisk{For: s.upTo(30 * time.Second)} }},
	{"read-only", func(s *Storm) scenario.Step { return scenario.ReadOnly{For: s.upTo(45 * time.Second)} }},
	{"set-clock", func(s *Storm) scenario.Step {
		return scenario.SetClock{By: pick(s, s.upTo(1000*time.Hour), -s.upTo(6*time.Minute), 0)}
	}},
	{"fail-reads", always(scenario.FailReads{})},
	{"stall-rauc", always(scenario.StallRAUC{})},
	{"kill-rauc", always(scenario.KillRAUC{})},
	{"kill", always(scenario.Kill{})},
	// An outage may outlast an effect's key.
	{"cut-power", func(s *Storm) scenario.Step {
		return scenario.CutPower{For: s.upTo(pick(s, 5*time.Second, 15*time.Minute))}
	}},
	{"old-data", always(scenario.OldData{})},
	{"lose", func(s *Storm) scenario.Step {
		return scenario.Lose{Record: pick(s, append(records[:6:6], "")...), Remove: s.oneIn(2)}
	}},
	{"lose-status", always(scenario.LoseStatus{})},
	{"boot-menu", func(s *Storm) scenario.Step { return scenario.BootMenu{Other: s.oneIn(3)} }},
}

func faultNamed(name string) fault {
	return faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

// hurry is no fault of the device: it is held up while its campaign changes.
const hurry = "hurry"

// weights make up for how rare the places around an outside act are.
var weights = map[scenario.Place]int{
	scenario.AtDisk: 2, scenario.AtStep: 3, scenario.AtSlots: 3, scenario.AtHookEnd: 3, scenario.AtCheckIn: 3, scenario.AtAnswer: 3,
	scenario.AtInstall: 6, scenario.AtBoot: 10,
	scenario.AtDispatch: 20, scenario.AtDispatched: 20, scenario.AtMark: 20, scenario.AtMarked: 20,
	scenario.AtHook: 20, scenario.AtHealth: 20, scenario.AtReady: 20, scenario.AtReboot: 20,
	scenario.InTheGap: 120,
}

// cycleWeight is about that of all the places from an intent to its confirmation.
const cycleWeight = 900

// weather is what a run has to suffer.
type weather struct {
	faults []string
	// blows is how many more faults may strike, and lull the weight of the places before the next.
	blows, lull int
	// flakiness is the percentage of calls that go wrong at each place, and troubles are how.
	flakiness map[scenario.Place]int
	troubles  map[scenario.Place][]scenario.Trouble
}

func (s *Storm) drawWeather() {
	s.weather = weather{blows: 1 + s.IntN(10), lull: s.IntN(cycleWeight), flakiness: map[scenario.Place]int{}, troubles: maps.Clone(scenario.Troubles)}
	s.faults = []string{"cut-power", pick(s, "cut-power", "kill", hurry, "kill-rauc")}
	if s.oneIn(3) {
		s.faults = append(s.faults, hurry)
	}
	for _, f := range faults {
		if s.oneIn(3) {
			s.faults = append(s.faults, f.name)
		}
	}
	flakiness := pick(s, 0, 20, 40)
	if s.kind == Rollout {
		s.blows, flakiness = s.blows/4, pick(s, 0, 0, 10)
	}
	for _, at := range []scenario.Place{
		scenario.AtHealth, scenario.AtReady, scenario.AtReboot, scenario.AtPost, scenario.AtCommand, scenario.AtQuery, scenario.AtCheckIn, scenario.AtDelivery,
	} {
		if s.flakiness[at] = pick(s, 0, flakiness, flakiness); s.oneIn(2) {
			s.troubles[at] = []scenario.Trouble{pick(s, scenario.Troubles[at]...)}
		}
	}
	// A run comes to these only once or twice.
	for _, at := range []scenario.Place{scenario.AtReboot, scenario.AtPost, scenario.AtCommand} {
		s.flakiness[at] += sometimes(s, 3, 40)
	}
	s.flurries = flurries{spare: pick(s, 0, 0, 1, 2), states: map[string]pairs.State{}}
	if s.tidy {
		s.weather, s.spare = weather{}, 0
	}
}

func (s *Storm) suffers(fault string) bool { return slices.Contains(s.faults, fault) }

// drawTrouble has a call go wrong.
func (s *Storm) drawTrouble(device string, at scenario.Place) bool {
	if s.flakiness[at] == 0 || s.IntN(100) >= s.flakiness[at] {
		return false
	}
	how := pick(s, s.troubles[at]...)
	s.sayOf(device, scenario.Fail{Place: at, How: how, Lasting: at == scenario.AtPost && s.oneIn(2)})
	if at == scenario.AtReboot && how == scenario.Slow {
		s.after(s.upTo(time.Second), s.decide)
	}
	return true
}

// drawBlow strikes when the lull is over.
func (s *Storm) drawBlow(device string, at scenario.Place) bool {
	if at == scenario.AtBoot && s.drawBootFault(device) {
		return true
	}
	if s.lull -= weights[at]; s.lull >= 0 || s.blows == 0 {
		return false
	}
	// A short lull puts the next fault into the recovery from this one.
	s.blows, s.lull = s.blows-1, s.IntN(pick(s, cycleWeight/30, cycleWeight/5, cycleWeight))
	switch name := pick(s, s.faults...); {
	case name == hurry:
		s.sayOf(device, faultNamed("stall").draw(s))
		s.after(0, s.decide)
	case name == "failed-write" && at == scenario.AtInstall:
		s.sayOf(device, scenario.Fail{Place: at, How: scenario.Error})
	case name == "old-data" && s.oneIn(2):
		s.sayOf(device, scenario.CopyData{})
	default:
		s.sayOf(device, faultNamed(name).draw(s))
	}
	return true
}

// drawBootFault is for those that matter most before the running slot has had its check.
func (s *Storm) drawBootFault(device string) bool {
	before := len(s.lines)
	if s.suffers("fail-reads") && s.oneIn(2) {
		s.sayOf(device, scenario.FailReads{})
	}
	if s.suffers("install-by-hand") && s.oneIn(6) {
		s.sayOf(device, scenario.InstallByHand{Version: s.someVersion()})
	}
	if s.suffers("read-only") && s.oneIn(3) {
		s.sayOf(device, scenario.ReadOnly{For: 30*time.Second + s.upTo(45*time.Second)})
	}
	return len(s.lines) > before
}
