// Package draw makes up a scenario from a seed, line by line as it is played. Each run has a
// random subset of the features and the faults: some hide others, and with few at a time, any two meet often.
package draw

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"pawl/test/sim/scenario"
)

// Kind is what a run is about.
type Kind string

// The kinds of run. Those with a server cost several times the first.
const (
	// Files has one device, and no server.
	Files Kind = "files"
	// Fleet has one or two devices.
	Fleet Kind = "fleet"
	// Rollout has more devices and a busier operator, and fewer faults.
	Rollout Kind = "rollout"
)

// KindOf tells a seed's kind without playing it.
func KindOf(seed uint64) Kind {
	switch draw := rand.New(rand.NewPCG(seed, 1)).IntN(100); {
	case draw < 10:
		return Fleet
	case draw < 16:
		return Rollout
	}
	return Files
}

// Run returns a seed's set-up, and the storm that follows it. Only the storm looks at the view.
func Run(seed uint64, view View) (scenario.Scenario, *Storm) {
	s := &Storm{dice: dice{rand.New(rand.NewPCG(seed, 0))}, view: view, kind: KindOf(seed)}
	s.tidy = s.kind == Rollout && s.oneIn(3)
	s.drawWeather()
	s.drawHabits()
	s.drawAim()
	s.say(scenario.Noise{Seed: 1 + s.Uint64N(9999)})
	s.drawProduct()
	if s.kind != Files {
		s.say(scenario.Fleet{AutoReconcile: s.oneIn(2)})
	}
	s.say(scenario.Operator{Forgetful: s.oneIn(2), Cautious: s.oneIn(2)})
	s.drawDevices()
	setUp := s.lines
	s.lines = nil
	s.begin()
	return setUp, s
}

func (s *Storm) drawProduct() {
	// The fuse is the only one in the confirmed stage, which has the most rules.
	one, other := cmp.Or(sometimes(s, 4, "fuse"), pick(s, scenario.Effects...)), pick(s, scenario.Effects...)
	if s.aim != "" && s.oneIn(2) {
		one = "fuse"
	}
	product := scenario.Product{Effects: []string{one}, InstallCheck: s.oneIn(3)}
	if other != one {
		product.Effects = append(product.Effects, other)
	}
	s.say(product)
	for _, version := range scenario.Versions[1:] {
		switch {
		case s.aimsAtFailure():
			s.say(scenario.Release{Version: version, Health: pick(s, scenario.Sick, scenario.Misconfigured, scenario.NeedsColdStart)})
		case s.tidy:
		case s.kind != Files && s.oneIn(5):
			s.say(scenario.Release{Version: version, Health: pick(s, scenario.CutOff, scenario.WearsOut)})
		case s.oneIn(4):
			s.say(scenario.Release{Version: version, Health: pick(s, scenario.Sick, scenario.Sick, scenario.Hangs, scenario.Hangs, scenario.Misconfigured)})
		}
	}
}

func (s *Storm) drawDevices() {
	count := map[Kind]int{Files: 1, Fleet: pick(s, 1, 1, 1, 1, 2), Rollout: pick(s, 1, 2, 2, 2, 3, 4)}[s.kind]
	twoBoards := s.oneIn(3)
	for i := range count {
		d := s.drawDevice(fmt.Sprint("gw-", i+1))
		d.Enrols = s.kind != Files && s.oneIn(2)
		if s.kind == Rollout {
			d.SecondBoard, d.Off, d.Unholdable = twoBoards && i%2 == 1, i > 0 && s.oneIn(3), s.oneIn(10)
			d.Flashed = pick(s, "", "1", "1", "1", "2", "3")
		}
		if s.lean(&d); s.tidy {
			d.ManualReboot, d.InstallWindow, d.RebootWindow, d.Download, d.SlowTargets = false, "", "", 0, false
		}
		s.devices = append(s.devices, d)
		s.say(d)
	}
}

func (s *Storm) drawDevice(id string) scenario.Device {
	d := scenario.Device{
		ID: id, Bootloader: pick(s, scenario.Bootloaders...), Rescue: pick(s, "", scenario.Named, scenario.Unnamed),
		IgnoresFallBack: s.oneIn(10), BootsWithdrawn: s.oneIn(2),
		OldRAUC: s.oneIn(4), SkipsSame: s.oneIn(4), LeavesInactive: s.oneIn(6), Handlers: s.oneIn(4), PreventsLateFallback: s.oneIn(4),
		LosesStatus: s.suffers("lose-status"),
		Mirrored:    s.oneIn(2), ManualReboot: s.oneIn(8), ExternalConfirm: s.oneIn(8), AsksReady: s.oneIn(4), NoRTC: s.oneIn(2),
		Download: pick(s, 0, time.Second, 10*time.Second),
		Cache:    s.oneIn(2), SlowTargets: s.oneIn(2), ClosesLocks: s.oneIn(2),
	}
	d.AsksAtEveryGate = d.AsksReady && d.SlowTargets
	if s.oneIn(8) {
		d.InstallWindow = s.drawWindow()
	}
	if s.oneIn(8) {
		d.RebootWindow = s.drawWindow()
	}
	return d
}

// drawWindow is shut for some of the storm's first minutes.
func (s *Storm) drawWindow() string {
	shuts := s.IntN(3)
	return fmt.Sprintf("12:%02d-12:%02d", shuts+1+s.IntN(3), shuts)
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(times int) bool { return d.IntN(times) == 0 }

// upTo is in whole milliseconds, as in a scenario's text.
func (d dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(1+d.Int64N(longest.Milliseconds())) * time.Millisecond
}

func pick[T any](s *Storm, among ...T) T { return among[s.IntN(len(among))] }

// sometimes returns the value, or else zero.
func sometimes[T any](s *Storm, oneIn int, value T) (orZero T) {
	if s.oneIn(oneIn) {
		return value
	}
	return orZero
}
