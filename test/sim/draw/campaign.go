package draw

import (
	"fmt"
	"time"

	"pawl/test/sim/scenario"
)

var sites = []string{"berlin", "paris"}

// terms are the features that a run's campaigns use. Each campaign then has about half of them.
type terms struct {
	approvals, dates, fromVersions                          bool
	stones, selectors, waves, soaks, limits, ownTransitions bool
}

func (s *Storm) drawTerms() {
	s.terms = terms{approvals: s.oneIn(4), dates: s.oneIn(5), fromVersions: s.oneIn(10)}
	if s.kind != Files {
		s.approvals = s.approvals || s.kind == Rollout && s.oneIn(4)
		s.stones, s.selectors, s.ownTransitions = s.oneIn(2), s.oneIn(2), !s.oneIn(3)
		s.waves, s.soaks, s.limits = s.hasHabit("advance") || s.oneIn(2) && !s.tidy, !s.oneIn(3), s.oneIn(3)
	}
}

// start draws a campaign. The operator of a fleet may look at its preview first, and then take their time.
func (s *Storm) start() {
	c := s.drawCampaign()
	if s.last = c; s.oneIn(2) {
		s.say(scenario.BackUp{})
	}
	if s.kind == Files || s.oneIn(2) {
		s.say(c)
		return
	}
	s.say(scenario.Preview(c))
	if s.started > 1 && s.oneIn(3) {
		s.after(s.upTo(time.Minute), func() { s.say(scenario.Start{Name: c.Name}) })
	} else {
		s.say(scenario.Start{Name: c.Name})
	}
}

// startAgain asks for the last campaign's bundle once more.
func (s *Storm) startAgain() {
	s.say(scenario.Start{Name: s.drawCampaign().Name, Bundle: s.last.Bundle, Transition: s.last.Transition})
}

func (s *Storm) drawCampaign() scenario.Start {
	s.started++
	uses := func(term bool) bool { return term && s.oneIn(2) }
	c := scenario.Start{Name: fmt.Sprint("c", s.started), Bundle: s.someVersion(), Attempts: pick(s, 0, 2, 3), Approval: uses(s.approvals)}
	if s.aimsAtFailure() && s.started == 1 {
		c.Bundle = pick(s, scenario.Versions[1:]...)
	} else if s.started > 1 && s.oneIn(5) {
		c.Bundle = s.last.Bundle
	}
	if uses(s.dates) {
		c.NotBefore = sometimes(s, 2, time.Second+s.upTo(time.Minute))
		c.NotAfter = sometimes(s, 2, c.NotBefore+2*time.Second+s.upTo(time.Minute))
	}
	if uses(s.fromVersions) {
		c.From = []string{s.someVersion()}
	}
	if s.kind == Files {
		return c
	}
	c.AllowDowngrade, c.Closed, c.Silence = s.oneIn(8), s.oneIn(8), pick(s, 0, 30*time.Second, 30*time.Second)
	if s.ownTransitions {
		c.Transition = fmt.Sprint("-", s.started)
	}
	if s.waves {
		c.Waves, c.ManualAdvance = pick(s, []int{50}, []int{25, 50}), s.oneIn(6)
	}
	if s.waves && s.soaks {
		c.Soak = pick(s, 30*time.Second, time.Minute)
	}
	if s.limits {
		c.MaxFailures, c.Quorum, c.MaxInFlight, c.Canaries = sometimes(s, 2, 50), sometimes(s, 2, 50), sometimes(s, 2, 1), sometimes(s, 2, 1)
	}
	if uses(s.stones) {
		s.addStone(&c)
	}
	if uses(s.selectors) {
		s.addSelector(&c)
	}
	return c
}

// addStone likes a release that has been in a campaign or a recall.
func (s *Storm) addStone(c *scenario.Start) {
	if c.Via = s.someCampaign().Version; c.Via == "" || s.oneIn(2) {
		c.Via = s.someVersion()
	}
	if c.Via == c.Bundle {
		c.Via = ""
	}
}

func (s *Storm) addSelector(c *scenario.Start) {
	switch site := pick(s, sites...); s.IntN(5) {
	case 0:
		c.Site = site
	case 1:
		c.NotSite = site
	case 2:
		c.Below = c.Bundle
	case 3:
		c.AtLeast = "2"
	default:
		c.Site, c.Below = site, "3"
	}
}
