package sim

import (
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// This file is what the fleet's operator does in the storm, with or without good cause.

func (s *server) launch(r *release) {
	s.refresh()
	if s.register(r); s.backup == nil || s.oneIn(2) {
		s.backUp()
	}
	spec, selector := s.drawCampaign(r)
	s.changed()
	if start := s.preview(spec, selector, s.oneIn(2)); s.launched > 1 && s.oneIn(4) {
		s.hesitate(start)
	} else {
		start()
	}
}

// hesitate acts a while after the operator has looked.
func (s *server) hesitate(act func()) {
	s.After(s.upTo(time.Minute), func() {
		if s.storming && !s.down {
			s.refresh()
			act()
		}
	})
}

// act does something at once, late, or twice as if two operators did.
func (s *server) act(action func()) {
	switch s.random.IntN(4) {
	case 0:
		s.hesitate(action)
	case 1:
		action()
		action()
	default:
		action()
	}
}

// someCampaign is mostly the newest that has not ended. It is zero if there is none.
func (s *server) someCampaign() (c fleet.Campaign) {
	s.refresh()
	if i := slices.IndexFunc(s.campaigns, func(c fleet.Campaign) bool { return !c.State.Ended() }); i >= 0 && !s.oneIn(4) {
		return s.campaigns[i]
	}
	if len(s.campaigns) > 0 {
		c = pick(s.world, s.campaigns...)
	}
	return c
}

func (s *server) someDevice() statement.DeviceID {
	return pick(s.world, "", "", pick(s.world, s.boards...).id)
}

func (s *server) someFallback() string { return pick(s.world, "", "", "1", "1", "2", "3") }

func (s *server) cancel() { pick(s.world, s.cancelSome, s.recallSomeCampaign, s.recallSomeBundle)() }

func (s *server) cancelSome() { s.cancelFor(s.someCampaign().Name, s.someDevice()) }

func (s *server) recallSomeCampaign() { s.recallCampaign(s.someCampaign().Name, s.someFallback()) }

func (s *server) recallSomeBundle() {
	bundle := pick(s.world, s.releases...).version
	if own := s.someCampaign().Bundle; own != nil {
		bundle = pick(s.world, bundle, own.Version, own.Version, string(own.SHA256))
	}
	s.recallBundle(bundle, s.someFallback())
}

func (s *server) advanceSome() {
	c := s.someCampaign()
	wave := pick(s.world, 0, 0, openWave(c)+1)
	s.act(func() { s.advance(c.Name, wave) })
}

// drawHabits picks a few of the things that an operator does, so that these meet each other often.
func (s *server) drawHabits() {
	launch := func() { s.launch(pick(s.world, s.releases...)) }
	all := []func(){
		s.cancelSome, s.recallSomeCampaign, s.recallSomeCampaign, s.recallSomeBundle, s.advanceSome, s.outage, s.goBack, s.goBack, s.handOver,
		func() { s.pause(s.someCampaign().Name) },
		func() { s.retry(s.someCampaign().Name, pick(s.world, s.boards...).id) },
		func() { s.label(pick(s.world, s.boards...)) },
		func() { s.reinstate(pick(s.world, s.releases...).version) },
		func() { s.attend() },
	}
	s.habits = []func(){launch, launch, pick(s.world, all...), pick(s.world, all...), pick(s.world, all...)}
	s.habits = append(s.habits, func() { pick(s.world, all...)() })
}

// steer is the operator's next step.
func (s *server) steer() {
	switch c := s.someCampaign(); {
	case s.freeze != nil && s.oneIn(2):
		s.attend()
	case (c.State == rollout.Paused || c.State == rollout.Halted) && s.oneIn(2):
		failures := pick(s.world, nil, &c.Total.Failed, &c.Total.Failed)
		s.act(func() { s.resume(c.Name, failures) })
	case c.Spec.Approval && !c.Approved && s.oneIn(3):
		s.approve(c.Name, s.someDevice())
	default:
		pick(s.world, s.habits...)()
	}
	s.changed()
}
