package release_test

import (
	"maps"
	"slices"
	"testing"
)

// unmoved are the devices that the old rules left alone, with where the new ones take each.
var unmoved = map[string]struct {
	to   string
	make func(s *story, name string) *puppet
}{
	"behind-a-cancel": {"2.0", func(s *story, name string) *puppet {
		p := s.enrol(name, "1.0")
		s.roll(name+"-good", "2.0", "", p)
		s.roll(name, "3.0", "", p)
		s.do("campaign cancel", name)
		return p
	}},
	"outranked-recall": {"1.0", func(s *story, name string) *puppet {
		p := s.enrol(name, "1.0")
		s.roll(name, "2.1", "", p)
		p.attempt("confirmed", "2.1")
		s.do("campaign recall", name)
		s.roll(name+"-fix", "3.0", "", p)
		s.do("campaign cancel", name+"-fix")
		return p
	}},
	"fix-awaits-approval": {"1.0", func(s *story, name string) *puppet {
		p := s.enrol(name, "1.0")
		s.roll(name, "2.1", "", p)
		p.attempt("confirmed", "2.1")
		s.roll(name+"-fix", "3.0", "--approval", p)
		s.do("campaign recall", name)
		return p
	}},
	"bundle-came-later": {"0.8", func(s *story, name string) *puppet {
		p := s.enrol(name, "0.8")
		s.roll(name, "2.1", "", p)
		p.attempt("confirmed", "2.1")
		s.do("campaign recall", name)
		return p
	}},
	"way-back-failed": {"2.0", func(s *story, name string) *puppet {
		p := s.enrol(name, "1.0")
		s.roll(name, "2.1", "", p)
		p.attempt("confirmed", "2.1")
		s.do("campaign recall --fallback 2.0", name)
		p.attempt("rolled-back", "1.0")
		return p
	}},
	"came-to-fit-a-stone": {"2.0", func(s *story, name string) *puppet {
		p := s.enrol(name, "0.1")
		s.roll(name, "3.0", overStones, p)
		p.hear()
		p.Status.Observed.Version = "1.0"
		return p
	}},
}

func TestAnUpgradeStartsNoInstall(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		names := slices.Sorted(maps.Keys(unmoved))
		for _, name := range names {
			unmoved[name].make(s, name).hear()
		}
		s.upload("0.8")

		s.upgrade()
		same(t, "devices to release", s.toRelease(), names)
		for _, name := range names {
			same(t, name+" is offered", s.puppets[name].offered(), "")
			same(t, name+" is exported", installsIn(t, s.export(name)), 0)
		}
		s.post("devices/" + names[0] + "/release")
		same(t, "the first is offered", s.puppets[names[0]].offered(), unmoved[names[0]].to)
		same(t, "devices still to release", s.toRelease(), names[1:])

		s.post("queue/release")
		for _, name := range names {
			same(t, name+" is offered after its release", s.puppets[name].offered(), unmoved[name].to)
		}
		same(t, "devices left to release", s.toRelease(), nil)
	})
}

// A device counts its attempts from before a handover against any campaign for the same bundle. Today's server grants it another.
func TestAnUpgradeGrantsNoRetry(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := s.enrol("spent", "1.0")
		s.roll("first", "2.0", "", p)
		p.attempt("rolled-back", "2.0")
		s.handOver(s.rootKey)
		s.roll("again", "2.0", "", p)
		p.hear()
		p.Status.Desired.AttemptsLeft = 0
		same(t, "statements from the old server", len(p.report()), 0)

		s.upgrade()
		same(t, "statements from the new one", len(p.report()), 0)
		s.post("devices/spent/release")
		same(t, "grants after its release", len(p.report()), 1)
	})
}

func TestANewCampaignNeedsNoRelease(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := unmoved["behind-a-cancel"].make(s, "parked")
		s.upgrade()
		s.roll("new", "2.2", "", p)
		same(t, "offered", p.offered(), "2.2")
		same(t, "devices to release", s.toRelease(), nil)
	})
}

func TestDowngradesAreJudgedFromTheDayOfTheUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		higher, movesUp := s.enrol("higher-that-day", "3.0"), s.enrol("higher-since", "1.0")
		s.do("campaign create back --bundle 2.0 --selector all --waves 100")

		s.upgrade()
		movesUp.Status.Observed.Version = "3.0"
		latecomer := s.enrol("flashed-higher", "3.0")
		same(t, "offered", []string{higher.offered(), movesUp.offered(), latecomer.offered()}, []string{"2.0", "", ""})
		same(t, "the latecomer", s.progress("back", latecomer), "dropped")
	})
}

// The version that a device ran before its present one may be one that it fell back from.
func TestAFailedReleaseIsNoWayBackAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := s.enrol("fell-back", "1.0")
		s.roll("second", "2.0", "", p)
		p.attempt("confirmed", "2.0")
		s.roll("third", "3.0", "", p)
		p.attempt("written", "3.0")
		p.Status.Observed.Version = "3.0"
		p.report()
		p.Status.Observed.Version, p.Status.Attempts[1].State = "2.0", "rolled-back"
		p.report()
		s.do("campaign cancel third")

		s.upgrade()
		s.do("campaign recall second --fallback 1.0")
		same(t, "the way back", p.offered(), "1.0")
	})
}
