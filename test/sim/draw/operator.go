package draw

import (
	"cmp"
	"slices"
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// This file is what the operator does in the storm, with or without good cause.

// act draws one of the operator's steps.
type act struct {
	name       string
	needsFleet bool
	draw       func(*Storm)
}

// acts are in the order in which they can all be taken at once.
var acts []act

func init() {
	acts = []act{
		{"visit", false, func(s *Storm) { s.say(scenario.Visit{}) }},
		{"start", false, (*Storm).start},
		{"label", true, func(s *Storm) { s.label(pick(s, s.devices...).ID) }},
		{"advance", true, (*Storm).advance},
		{"retry", true, func(s *Storm) {
			s.say(scenario.Retry{Campaign: s.someCampaign().Name, Device: pick(s, s.devices...).ID})
		}},
		{"resume", true, (*Storm).pauseAndResume},
		{"pause", true, func(s *Storm) { s.say(scenario.Pause{Campaign: s.someCampaign().Name}) }},
		{"cancel", false, (*Storm).cancel},
		{"recall", true, (*Storm).recall},
		{"recall-bundle", true, (*Storm).recallBundle},
		{"reinstate", true, func(s *Storm) { s.say(scenario.Reinstate{Version: s.someVersion()}) }},
		{"restore", false, (*Storm).restore},
		{"hand-over", false, func(s *Storm) { s.say(scenario.HandOver{}) }},
		{"outage", true, func(s *Storm) { s.say(scenario.Outage{For: time.Minute + s.upTo(4*time.Minute), Restart: s.oneIn(2)}) }},
	}
}

type operator struct {
	// rounds is how often they act after the first start. habits are what they mostly do then.
	rounds int
	habits []act
	// actsOnCue has them wait for an attempt to enter the state cue, and else they take about as long as their pace.
	actsOnCue bool
	cue       pairs.State
	onCue     func()
	pace      time.Duration
	terms
	// started numbers the campaigns, and last is the latest.
	started int
	last    scenario.Start
}

func (s *Storm) drawHabits() {
	possible := slices.DeleteFunc(slices.Clone(acts), func(a act) bool { return a.needsFleet && s.kind == Files })
	named := func(name string) act { return acts[actNamed(name)] }
	s.rounds, s.habits = s.IntN(4), []act{named("start"), named("start"), pick(s, possible...), pick(s, possible...)}
	// The slowest pace outlasts an effect's key.
	s.actsOnCue, s.pace = s.oneIn(2), pick(s, 2*time.Second, 30*time.Second, 6*time.Minute)
	if s.kind == Rollout {
		s.rounds, s.pace = s.rounds+2+s.IntN(4), pick(s, 10*time.Second, 30*time.Second, 2*time.Minute)
		s.habits[2] = named(pick(s, "recall", "recall", "recall-bundle", "restore", "cancel", "pause", "advance"))
	}
	if s.tidy {
		s.actsOnCue, s.pace, s.habits = false, time.Minute, s.habits[:3]
	}
	s.drawTerms()
}

func (s *Storm) hasHabit(name string) bool {
	return slices.ContainsFunc(s.habits, func(a act) bool { return a.name == name })
}

// decide is the operator's next step.
func (s *Storm) decide() {
	switch c := s.someCampaign(); {
	case s.view.Frozen() && s.oneIn(2):
		s.say(scenario.HandOver{})
	case c.Stopped && s.oneIn(2):
		// They may have looked before the last failure.
		s.atSomePace(scenario.Resume{Campaign: c.Name, Named: !s.oneIn(3), Failures: max(c.Failures-sometimes(s, 3, 1), 0)})
	case c.AwaitsApproval && s.oneIn(3):
		s.say(scenario.Approve{Campaign: c.Name, Device: s.someDevice()})
	case s.kind == Rollout && !s.tidy && s.oneIn(6):
		pick(s, acts...).draw(s)
	case s.kind != Rollout && s.oneIn(6):
		s.say(scenario.Visit{})
	default:
		pick(s, s.habits...).draw(s)
	}
}

// atSomePace acts at once, a while after looking, or twice as if two operators did.
func (s *Storm) atSomePace(step scenario.Step) {
	switch s.IntN(4) {
	case 0:
		s.after(s.upTo(time.Minute), func() { s.say(step) })
	case 1:
		s.say(step, step)
	default:
		s.say(step)
	}
}

// prepareFleet lists the devices, and has those that are off switched on later.
func (s *Storm) prepareFleet() {
	if s.kind == Files {
		return
	}
	for _, d := range s.devices {
		if s.selectors && (!d.Off || s.oneIn(2)) {
			s.label(d.ID)
		}
		if d.Off {
			s.after(s.upTo(4*time.Minute), func() { s.sayOf(d.ID, scenario.SwitchOn{}) })
		}
	}
	for _, version := range scenario.Versions {
		if !s.oneIn(4) {
			s.say(scenario.Register{Version: version, FirstBoardOnly: s.oneIn(8)})
		}
	}
}

func (s *Storm) label(device string) { s.sayOf(device, scenario.Label{Site: pick(s, sites...)}) }

// someCampaign is mostly the newest that has not ended. It is zero if there is none.
func (s *Storm) someCampaign() (c Campaign) {
	campaigns := s.view.Campaigns()
	if i := slices.IndexFunc(campaigns, func(c Campaign) bool { return !c.Ended }); i >= 0 && !s.oneIn(4) {
		return campaigns[i]
	}
	if len(campaigns) > 0 {
		c = pick(s, campaigns...)
	}
	return c
}

func (s *Storm) someDevice() string { return sometimes(s, 3, pick(s, s.devices...).ID) }

func (s *Storm) someVersion() string { return pick(s, scenario.Versions...) }

func (s *Storm) fallbackFor(recalled string) string {
	if fallback := pick(s, "", "", "1", "1", "2", "3"); fallback != recalled {
		return fallback
	}
	return ""
}

func (s *Storm) recall() {
	c := s.someCampaign()
	s.say(scenario.Recall{Campaign: c.Name, Fallback: s.fallbackFor(c.Version), ReuseSlot: s.oneIn(2)})
	s.mayFollowWithFix()
}

// mayFollowWithFix starts a campaign while a recall is under way.
func (s *Storm) mayFollowWithFix() {
	if len(s.due) == 0 && s.oneIn(2) {
		s.after(sometimes(s, 2, s.upTo(30*time.Second)), s.start)
	}
}

func (s *Storm) cancel() {
	if s.kind == Files {
		s.say(scenario.Cancel{})
	} else {
		s.say(scenario.Cancel{Campaign: s.someCampaign().Name, Device: s.someDevice()})
	}
}

func (s *Storm) pauseAndResume() {
	c := s.someCampaign()
	if !c.Stopped {
		s.say(scenario.Pause{Campaign: c.Name})
	}
	if len(s.due) > 0 {
		s.say(scenario.Resume{Campaign: c.Name})
	} else {
		s.after(s.upTo(10*time.Second), func() { s.say(scenario.Resume{Campaign: c.Name}) })
	}
}

func (s *Storm) advance() {
	c := s.someCampaign()
	s.atSomePace(scenario.Advance{Campaign: c.Name, Wave: sometimes(s, 3, c.OpenWave+1)})
}

func (s *Storm) recallBundle() {
	version := cmp.Or(sometimes(s, 2, s.last.Via), s.someCampaign().Version)
	if version == "" || s.oneIn(4) {
		version = s.someVersion()
	}
	s.say(scenario.RecallBundle{Version: version, Fallback: s.fallbackFor(version), FirstBoardOnly: s.oneIn(4), ReuseSlot: s.oneIn(2)})
	s.mayFollowWithFix()
}

func (s *Storm) restore() {
	if s.kind != Files {
		s.say(pick(s, scenario.Restore{}, scenario.Restore{}, scenario.Restore{Unannounced: true}, scenario.Restore{Live: true}))
		return
	}
	s.say(scenario.Restore{})
	s.after(0, s.start)
}
