package sim

import (
	"cmp"
	"reflect"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/test/sim/oracle"
)

// view is what the fleet last showed, which the checkers and the operator both go by.
type view struct {
	// checkedAt is the count of writes at the last look.
	checkedAt uint64
	// outdated is set while the server may not have noticed that its database went back.
	outdated bool
	freeze   *fleet.Freeze
	// campaigns are newest first.
	campaigns []fleet.Campaign
	members   map[string][]oracle.Member
}

// changed follows whatever may have written: it checks the fleet's claims, and has the long polls look for news.
func (s *server) changed() {
	if s.Load().Writes != s.checkedAt {
		s.look()
		s.wakePolls()
	}
}

// refresh is an operator who reloads the page.
func (s *server) refresh() {
	if s.outdated {
		s.look()
	}
	s.changed()
}

func (s *server) look() {
	last := s.view
	s.view = view{
		checkedAt: s.Load().Writes, members: map[string][]oracle.Member{},
		campaigns: must(s.Campaigns.List(background, admin, fleet.CampaignQuery{})).Items,
	}
	if s.freeze = must(s.Authority.Review(background, admin)).Freeze; s.freeze != nil {
		s.truth.Froze()
	}
	for _, c := range s.campaigns {
		// Reading the members is the dear part.
		if before, known := last.campaign(c.Name); known && before.State == c.State && reflect.DeepEqual(before.Waves, c.Waves) {
			s.members[c.Name] = last.members[c.Name]
		} else {
			s.members[c.Name] = s.membersOf(c)
		}
		s.truth.Shows(c.Name, oracle.Shown{State: string(c.State), Open: openWave(c), Waves: len(c.Waves), Members: s.members[c.Name]})
	}
}

func (v view) campaign(name string) (c fleet.Campaign, found bool) {
	if i := slices.IndexFunc(v.campaigns, func(c fleet.Campaign) bool { return c.Name == name }); i >= 0 {
		return v.campaigns[i], true
	}
	return c, false
}

func isStopped(c fleet.Campaign) bool { return c.State == rollout.Paused || c.State == rollout.Halted }

func openWave(c fleet.Campaign) int {
	if shut := slices.IndexFunc(c.Waves, func(wave fleet.Wave) bool { return wave.OpenedAt.IsZero() }); shut >= 0 {
		return shut
	}
	return len(c.Waves)
}

func (s *server) membersOf(c fleet.Campaign) (members []oracle.Member) {
	s.logf("the fleet shows %s as %s, with wave %d of %d open", c.Name, c.State, openWave(c), len(c.Waves))
	for _, m := range must(s.Campaigns.Members(background, admin, c.Name, fleet.MemberQuery{})).Items {
		s.logf("    %s in wave %d is %s", m.Device.ID, m.Wave, m.Progress)
		members = append(members, oracle.Member{
			Device: string(m.Device.ID), Wave: m.Wave, Underway: slices.Contains(rollout.InFlight(), m.Progress),
			Succeeded: m.Progress == rollout.Succeeded, Failed: m.Progress.IsFailure(), Dropped: m.Progress == rollout.Dropped,
			Silent: m.Progress == rollout.Silent, Stranded: m.Progress == rollout.Stranded,
		})
		if m.Progress == rollout.Succeeded && c.Kind == rollout.KindInstall {
			s.board(string(m.Device.ID)).truth.Counted(c.Bundle.Version)
		}
		if m.Progress == rollout.Silent || m.Progress == rollout.Stranded {
			s.tally("device shown as " + string(m.Progress))
		}
		if why := cmp.Or(m.Why, new(reason.Reason)); why.Code == reason.WouldDowngrade {
			s.tally("device spared a downgrade")
		}
	}
	return members
}
