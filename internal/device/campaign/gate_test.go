package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/window"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/memo"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// asking is a story whose remote bundle has come to a gate with a command.
func asking(t *testing.T, gate campaign.Gate, limit time.Duration) *story {
	s := newStory(t)
	s.settings.ReadyInterval, s.settings.Gates[gate] = 10*time.Second, campaign.GateRule{HasCommand: true, MaxDeferral: limit}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{Location: "https://bundles.example/2", Notes: &protocol.Notes{Bundle: newImage, Version: "2.0"}})
	return s
}

// answer has the product say yes or no to the question that must be due.
func (s *story) answer(yes bool) campaign.Question {
	s.t.Helper()
	step := s.next()
	if step.Do != campaign.AskProduct {
		s.t.Fatalf("the step is %q with hold %v, want a question", step.Do, step.Hold)
	}
	q, result := *step.Question, campaign.CommandResult{Intent: step.Intent, At: s.facts.Now}
	if !yes {
		code, subject := q.Refusal()
		result.Failure = code.Because("%s", subject)
		s.NoteRefusal(q)
	}
	s.facts.Answers[q.Gate] = campaign.Answer{CommandResult: result}
	return q
}

// cutPower starts the device again after it has been off for so long.
func (s *story) cutPower(off time.Duration, trusted bool) {
	now := s.facts.Now
	s.facts.Now = clock.Instant{Boot: now.Boot + "+", Wall: now.Wall.Add(off), Trusted: trusted}
	s.Observe(s.facts, s.settings)
	s.Confirm(s.facts.Now)
}

func TestADeferralEndsAtItsLimit(t *testing.T) {
	s := asking(t, campaign.InstallGate, 15*time.Second)
	if q := s.answer(false); q.Version != "2.0" || q.Size != 1 || q.Held != 0 {
		t.Errorf("it is told %+v", q)
	}
	s.pass(s.expectHold(reason.NotReady).Wait)
	s.answer(false)
	s.pass(s.expectHold(reason.NotReady).Wait)
	if q := s.answer(false); q.Held != 15*time.Second || !q.IsLast() {
		t.Errorf("at last it is told %+v", q)
	}
	s.dispatch()
}

func TestADeferralCountsAcrossPowerCuts(t *testing.T) {
	const limit = 72 * time.Hour
	for name, c := range map[string]struct {
		trustedFirst, trustedLater bool
		least, most                time.Duration
	}{
		"with a clock":         {true, true, 50 * time.Hour, 50 * time.Hour},
		"with a clock at last": {false, true, 40 * time.Hour, 50 * time.Hour},
		"without one":          {false, false, 5 * time.Hour, 10 * time.Hour},
	} {
		s := asking(t, campaign.InstallGate, limit)
		s.facts.Now.Trusted = c.trustedFirst
		writes := 0
		for range 5 {
			for range 120 {
				s.answer(false)
				saved := *s.Desired
				s.pass(time.Minute)
				if s.next(); !memo.Equal(&saved, s.Desired) {
					writes++
				}
			}
			s.cutPower(8*time.Hour, c.trustedLater)
		}
		if held := s.answer(false).Held; held < c.least || held > c.most {
			t.Errorf("%s: it has held for %v", name, held)
		}
		if writes > 5*8 || (c.trustedFirst && writes > 0) {
			t.Errorf("%s: waiting cost %d writes", name, writes)
		}
	}
}

func TestAPauseOrANewIntentStartsTheDeferralAnew(t *testing.T) {
	for name, interrupt := range map[string]func(*story){
		"pause":  func(s *story) { s.pause(); s.next(); s.LiftFleetHold("the fleet") },
		"intent": func(s *story) { s.accept(intent(2, statement.Policy{}), campaign.Delivery{}) },
	} {
		s := asking(t, campaign.InstallGate, time.Hour)
		s.answer(false)
		s.pass(2 * time.Hour)
		interrupt(s)
		if q := s.answer(false); q.Held != 0 {
			t.Errorf("after a %s, it has held for %v", name, q.Held)
		}
	}
}

func TestADownloadStopsAsItsWindowCloses(t *testing.T) {
	s := asking(t, campaign.DownloadGate, 0)
	lunch, err := window.Parse("12:00-12:01")
	if err != nil {
		t.Fatal(err)
	}
	s.settings.DownloadWindows, s.facts.Bundle = window.Schedule{Windows: []window.Window{lunch}, Zone: time.UTC}, campaign.Bundle{}
	s.pass(3 * time.Second)
	if !s.DownloadWaits(s.facts, s.settings) {
		t.Error("it starts before the product is asked")
	}
	for s.answer(true); !s.DownloadWaits(s.facts, s.settings); {
		if step := s.next(); step.Do == "" {
			s.pass(step.Wait)
		} else {
			s.answer(true)
		}
	}
	if s.expectHold(reason.AwaitingWindow); !s.facts.Now.Wall.Equal(noon.Add(time.Minute)) {
		t.Errorf("it stops at %v", s.facts.Now.Wall)
	}
}

func TestAStreamIsADownloadToo(t *testing.T) {
	s := asking(t, campaign.DownloadGate, 0)
	s.settings.Gates[campaign.InstallGate].HasCommand, s.facts.Bundle.Streamed = true, true
	s.answer(false)
	s.pass(s.expectHold(reason.DownloadDeferred).Wait)
	s.answer(true)
	s.pass(time.Minute) // A slow answer at one gate must not undo that at the other.
	if q := s.answer(true); q.Gate != campaign.InstallGate {
		t.Errorf("the second question is about the %s", q.Gate)
	}
	s.dispatch()
}

func TestAStreamNeedsWindowsThatOverlap(t *testing.T) {
	for install, want := range map[string]bool{"03:00-05:00": true, "04:00-05:00": false} {
		night, _ := window.Parse("22:00-04:00")
		other, _ := window.Parse(install)
		s := campaign.Settings{
			DownloadWindows: window.Schedule{Windows: []window.Window{night}, Zone: time.UTC},
			InstallWindows:  window.Schedule{Windows: []window.Window{other}, Zone: time.UTC},
		}
		if s.WindowsAllowStream() != want {
			t.Errorf("with installs at %s, a stream is allowed: %t", install, !want)
		}
	}
}
