package release_test

import (
	"testing"

	"pawl/test/rig/rigtest"
)

// startSoak leaves the first of two waves soaking, and returns the device of each.
func (s *story) startSoak(name, soak string) (canary, rest *puppet) {
	canary, rest = s.enrol(name+"-a", "1.0"), s.enrol(name+"-b", "1.0")
	s.do("campaign create "+name+" --bundle 2.0 --waves 50,100 --soak "+soak, "--selector", "id="+name+"-a|"+name+"-b")
	if canary.offered() == "" {
		canary, rest = rest, canary
	}
	canary.attempt("confirmed", "2.0")
	return canary, rest
}

func (s *server) why(campaign string) string {
	return decode[struct {
		Why struct {
			Reason string `json:"reason"`
		} `json:"why"`
	}](s.t, s.operate("campaign", "show", campaign)).Why.Reason
}

func TestASoakGoesOnAndWatchesAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		canary, rest := s.startSoak("soaking", "1000h")
		until := s.why("soaking")

		s.upgrade()
		same(t, "the soak", s.why("soaking"), until)
		same(t, "the canary", s.progress("soaking", canary), "succeeded")
		canary.Status.Observed.Drift = true
		canary.report()
		same(t, "the campaign once its canary has left the release", s.stateOf("soaking"), "halted")
		same(t, "the second wave is offered", rest.offered(), "")
	})
}

func TestADeviceThatWasRebootingAtAnUpgradeCanFallSilent(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := s.enrol("rebooting", "1.0")
		s.roll("awaited", "2.0", "--silence 1000h", p)
		p.attempt("written", "2.0")
		p.note("noted", "rebooting", "the simulated device reboots")
		p.report()
		s.stop()
		// The old server must not get there first.
		s.execute(`UPDATE campaigns SET doc = replace(doc, '"silence_seconds":3600000', '"silence_seconds":1')`)

		s.upgrade()
		rigtest.Eventually(t, "the silence to halt the campaign", func() bool { return s.stateOf("awaited") == "halted" })
		same(t, "the device", s.progress("awaited", p), "silent")
	})
}

func TestAForgivenFailureStaysForgivenAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		forgiven, good, bad := s.enrol("forgiven", "1.0"), s.enrol("good", "1.0"), s.enrol("bad", "1.0")
		s.roll("resumed", "2.0", "", forgiven, good, bad)
		forgiven.attempt("rolled-back", "2.0")
		s.do("campaign resume resumed")
		s.do("campaign pause resumed")

		s.upgrade()
		s.do("campaign resume resumed")
		good.attempt("confirmed", "2.0")
		same(t, "after a success", [2]string{s.stateOf("resumed"), forgiven.offered()}, [2]string{"running", ""})
		bad.attempt("rolled-back", "2.0")
		same(t, "after another failure", s.stateOf("resumed"), "halted")
	})
}

func TestAFrozenFleetStaysFrozenAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		ahead, behind, backup := s.enrol("ahead", "1.0"), s.enrol("behind", "1.0"), t.TempDir()
		s.roll("kept", "2.0", "", ahead, behind)
		s.operate("backup", backup, "--data", s.data)
		s.roll("lost", "3.0", "", ahead)
		ahead.attempt("confirmed", "3.0")
		s.stop()
		s.operate("restore", backup, "--data", s.data, "--replace")
		s.start()
		ahead.report()
		before := decode[map[string]any](t, s.operate("review"))

		s.upgrade()
		after := decode[map[string]any](t, s.operate("review"))
		for field, was := range before {
			same(t, "the review's "+field, after[field], was)
		}
		same(t, "offered in the freeze", behind.offered(), "")
		s.handOver(s.rootKey)
		s.do("campaign resume kept")
		for p, want := range map[*puppet]string{ahead: "", behind: "2.0"} {
			p.take(p.report())
			same(t, string(p.Status.Device)+" is offered", p.offered(), want)
		}
	})
}

// The release's recall also took back a device that had the bundle from an earlier recall, and was in no campaign for it.
func TestARecallKeepsItsDevicesAfterAnUpgrade(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		p := s.enrol("twice-recalled", "0.9")
		s.roll("second", "2.0", "", s.enrol("another", "1.0"))
		s.roll("third", "3.0", "", p)
		p.attempt("confirmed", "3.0")
		s.do("campaign recall third --fallback 2.0")
		p.attempt("confirmed", "2.0")
		s.do("campaign recall second --fallback 1.0")
		sent := p.report()

		s.upgrade()
		same(t, "the way back", p.report(), sent)
		p.attempt("confirmed", "1.0")
		same(t, "the device", s.progress("recall-second", p), "succeeded")
	})
}
