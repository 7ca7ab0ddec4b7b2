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
			s.look()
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
	s.look()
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

func (s *server) cancel() {
	c, fallback := s.someCampaign(), pick(s.world, "", "", "1", "1", "2", "3")
	switch draw := s.random.IntN(3); {
	case c.Kind != rollout.KindInstall || draw == 0:
		s.cancelFor(c.Name, s.someDevice())
	case draw == 1:
		s.recallCampaign(c.Name, fallback)
	default:
		s.recallBundle(pick(s.world, c.Bundle.Version, c.Bundle.Version, string(c.Bundle.SHA256), pick(s.world, s.releases...).version), fallback)
	}
}

// steer does one of the things that only a fleet can.
func (s *server) steer() {
	c := s.someCampaign()
	stopped := c.State == rollout.Paused || c.State == rollout.Halted
	switch draw := s.random.IntN(16); {
	case stopped && draw < 10:
		failures := pick(s.world, nil, &c.Total.Failed)
		s.act(func() { s.resume(c.Name, failures) })
	case c.Spec.Approval && !c.Approved && draw < 8:
		s.approve(c.Name, s.someDevice())
	case draw < 4:
		s.pause(c.Name)
	case draw < 8 && openWave(c) < len(c.Waves):
		wave := pick(s.world, 0, openWave(c)+1)
		s.act(func() { s.advance(c.Name, wave) })
	case draw < 10:
		s.cancel()
	case draw < 12:
		s.outage()
	case draw < 13:
		s.retry(c.Name, pick(s.world, s.boards...).id)
	case draw < 14:
		s.label(pick(s.world, s.boards...))
	case draw < 15:
		s.register(pick(s.world, s.releases...))
	default:
		s.reinstate(pick(s.world, s.releases...).version)
	}
	s.changed()
}
