//go:build vm

package vm

import (
	"strings"
	"testing"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const pawlConfig = "etc/pawl/config.toml"

// GRUB gives a slot one try, so every cut falls while some slot has none.
func TestWholeDeviceOnGRUB(t *testing.T) {
	s := newStory(t, grub)
	play(t, []chapter{
		{"a blank device enrols", s.enrol},
		{"power fails in an install that began before the application was up", s.cutWhileStarting},
		{"power fails in the first boot", s.cutFirstBoot},
		{"power fails twice in a fall-back", s.cutFallback},
		{"an update is confirmed, and outlasts a cut", s.updateAndCut},
		{"init keeps the agent running", s.loseAgent},
		{"the clock is trusted from a sign until it jumps", s.setClock},
	})
}

func (s *story) cutWhileStarting(t *testing.T) {
	// This release is never up, and has all the time for it that the next chapter needs.
	image := s.system(t, "2.0", guestFile(t, pawlConfig, `"5s"`, `"1h"`).with(files{"etc/sick": ""}))
	s.fleet.rollOut(t, s.bundle(t, "2.0", image), "--approval")
	s.awaitHold(t, reason.AwaitingApproval)
	s.run(t, "touch /data/starting && sync")
	before := s.persist(t, slotB)
	s.powerCut(t)
	s.fleet.operate(t, "campaign", "approve", "v2.0")
	s.powerOn(t)
	s.slowWrites(t)
	s.cutOnceWriting(t, slotB, image, before)

	s.valve.stall() // The retry runs into the next chapter.
	s.powerOn(t)
	s.await(t, "the retry's effect", s.valve.owesAnswer)
	s.expect(t, seen{tries: "AA", boots: []string{"1.0 in A", "1.0 in A"}, calibrations: []string{"2.0"}})
	s.expectRescues(t, 0)
	if health := s.fleet.status(t).Observed.Health; health == protocol.HealthPassed {
		t.Fatal("the slot passed its check, so the install did not begin before the application was up")
	}
}

func (s *story) cutFirstBoot(t *testing.T) {
	s.run(t, "rm /data/starting && sync")
	s.valve.answer()
	s.await(t, "the new slot's agent", func() bool { return s.fleet.status(t).Observed.Version == "2.0" })
	s.powerCut(t)
	s.powerOn(t)
	s.awaitAttempts(t, "2.0", protocol.Interrupted, protocol.RolledBack)
	s.awaitVariables(t, "A_OK=1", "A_TRY=0", "B_OK=0")
	s.expect(t, seen{tries: "BA", boots: []string{"2.0 in B", "1.0 in A"}})
	s.expectRescues(t, 0)
}

func (s *story) cutFallback(t *testing.T) {
	const neverReboots = `["sh", "-c", "touch /data/hang-once; sync; echo system: asked to reboot >/dev/console"]`
	s.fleet.rollOut(t, s.bundle(t, "3.0", s.system(t, "3.0", guestFile(t, pawlConfig, `["reboot"]`, neverReboots).with(files{"etc/sick": ""}))))
	for _, line := range []string{"system: asked to reboot\n", "system: hangs\n"} {
		s.await(t, line, func() bool { return strings.Contains(s.console(), line) })
		s.persist(t, data) // The file that makes the next boot hang is not what is tested.
		s.powerCut(t)
		s.powerOn(t)
	}
	status := s.awaitAttempts(t, "3.0", protocol.RolledBack)
	if last := status.Attempts[len(status.Attempts)-1]; last.Code != reason.HealthFailed {
		t.Errorf("the fleet shows %+v", last)
	}
	s.awaitVariables(t, "A_OK=1", "A_TRY=0", "B_OK=0")
	// The second cut took the old slot's try before any program ran. GRUB gives it back, and not the sick slot's.
	s.expect(t, seen{tries: "BAA", boots: []string{"3.0 in B", "1.0 in A"}, calibrations: []string{"3.0"}})
	s.expectRescues(t, 1)
}

func (s *story) updateAndCut(t *testing.T) {
	s.fleet.rollOut(t, s.bundle(t, "4.0", s.system(t, "4.0", nil)))
	s.awaitAttempts(t, "4.0", protocol.Confirmed)
	s.fleet.expectCampaign(t, "4.0", rollout.Completed)
	s.expect(t, seen{tries: "B", boots: []string{"4.0 in B"}, calibrations: []string{"4.0"}})
	s.powerCut(t)
	s.powerOn(t)
	s.await(t, "the boot", func() bool { return len(s.machine.boots()) > s.boots })
	s.awaitVariables(t, "ORDER=B A", "B_OK=1", "B_TRY=0")
	s.expect(t, seen{tries: "B", boots: []string{"4.0 in B"}})
}

func (s *story) loseAgent(t *testing.T) {
	agents := func() []string {
		return strings.Fields(s.run(t, "ps -o pid,args | awk '/[p]awl agent$/ { print $1 }'"))
	}
	s.run(t, "/etc/init.d/pawl start && /etc/init.d/pawl status")
	first := agents()
	if len(first) != 1 {
		t.Fatalf("after a second start, the agents are %v", first)
	}
	s.run(t, "kill -KILL "+first[0])
	s.await(t, "another agent", func() bool { now := agents(); return len(now) == 1 && now[0] != first[0] })
	s.run(t, "/etc/init.d/pawl stop && ! /etc/init.d/pawl status")
	if left := agents(); len(left) > 0 {
		t.Errorf("after a stop, the agents are %v", left)
	}
}

func (s *story) setClock(t *testing.T) {
	for _, step := range []struct{ command, grade string }{
		{"true", "warn"},
		{"mkdir -p /run/pawl && touch /run/pawl/clock-set", "ok"},
		{"date -s 2001-01-01", "warn"},
	} {
		if got := s.run(t, step.command+` >/dev/null; pawl doctor | awk '$2 == "clock" { print $1 }'`); got != step.grade {
			t.Errorf("after %s, doctor says %q of the clock", step.command, got)
		}
	}
}

// expectRescues checks how often GRUB has had no slot to boot.
func (s *story) expectRescues(t *testing.T, want int) {
	t.Helper()
	if got := strings.Count(s.console(), "bootloader: no slot has a try left"); got != want {
		t.Fatalf("GRUB had nothing to boot %d times, want %d", got, want)
	}
}
