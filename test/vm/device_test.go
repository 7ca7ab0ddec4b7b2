//go:build vm

package vm

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// story is one device's life. Each chapter starts where the last one ended,
// since a boot takes too long to give each its own device.
type story struct {
	*machine
	fleet *fleetServer
	// factory is what every release's root filesystem is given.
	factory files
	// What the console and the valve had seen when the last chapter ended.
	boots, tries, calibrations int
}

func newStory(t *testing.T, makeLoader func(*testing.T) bootloader) *story {
	return newStoryWith(t, makeLoader, nil)
}

// newStoryWith adds files to every release.
func newStoryWith(t *testing.T, makeLoader func(*testing.T) bootloader, more files) *story {
	rigtest.Require(t)
	if _, err := exec.LookPath("qemu-system-x86_64"); err != nil || os.Getenv(baseSystemVariable) == "" {
		rigtest.Unavailable(t, "a whole device needs QEMU and a base system: run make test-vm")
	}
	keyring, err := rig.Keyring()
	rigtest.Must(t, err)
	s, loader := &story{fleet: startFleet(t)}, makeLoader(t)
	s.factory = s.fleet.provisioning(t).with(loader.inSystem).with(files{"etc/rauc/keyring.pem": string(keyring)}).with(more)
	s.machine = newMachine(t, loader, s.system(t, "1.0", nil), s.fleet.port)
	return s
}

type chapter struct {
	name string
	play func(*testing.T)
}

func play(t *testing.T, chapters []chapter) {
	for _, each := range chapters {
		if !t.Run(each.name, each.play) {
			return
		}
	}
}

func TestWholeDeviceOnUBoot(t *testing.T) {
	s := newStory(t, uBoot)
	play(t, []chapter{
		{"a blank device enrols", s.enrol},
		{"an update is confirmed", s.update},
		{"a release that fails its health check falls back", s.failHealthCheck},
		{"a release that does not boot falls back", s.failToBoot},
		{"power fails in the middle of a write", s.cutMidWrite},
		{"power fails between an effect and its receipt", s.cutBeforeReceipt},
		{"a recalled release never boots", s.recall},
		{"a stream with another manifest hash is refused", s.streamWrongBundle},
		{"a bundle that has no room is streamed", s.stream},
	})
}

func (s *story) enrol(t *testing.T) {
	s.powerOn(t)
	s.await(t, "the first enrolment", func() bool {
		status := s.fleet.status(t)
		return status.Device == deviceID && !status.Reconciling && status.Ledger.ID != "" && status.Observed.Health == protocol.HealthPassed
	})
	s.run(t, "pawl doctor")
	s.await(t, "the agent's name on the bus", func() bool { return strings.Contains(s.console(), "applications can reach the agent") })
	s.expect(t, seen{tries: "A", boots: []string{"1.0 in A"}})
}

func (s *story) update(t *testing.T) {
	s.fleet.rollOut(t, s.bundle(t, "2.0", s.system(t, "2.0", nil)))
	s.awaitAttempts(t, "2.0", protocol.Confirmed)
	s.expect(t, seen{tries: "B", boots: []string{"2.0 in B"}, calibrations: []string{"2.0"}})
	s.awaitVariables(t, "BOOT_ORDER=B A", "BOOT_B_LEFT=3")
	s.fleet.expectCampaign(t, "2.0", rollout.Completed)
}

func (s *story) failHealthCheck(t *testing.T) {
	s.fleet.rollOut(t, s.bundle(t, "3.0", s.system(t, "3.0", files{"etc/sick": ""})))
	s.expectFallback(t, "3.0", reason.HealthFailed)
	s.expect(t, seen{tries: "AB", boots: []string{"3.0 in A", "2.0 in B"}, calibrations: []string{"3.0"}})
}

func (s *story) failToBoot(t *testing.T) {
	s.fleet.rollOut(t, s.bundle(t, "4.0", emptySystem(t)))
	s.expectFallback(t, "4.0", reason.FellBack)
	s.expect(t, seen{tries: "AAAB", boots: []string{"2.0 in B"}, calibrations: []string{"4.0"}})
}

func (s *story) expectFallback(t *testing.T, version string, why reason.Code) {
	t.Helper()
	status := s.awaitAttempts(t, version, protocol.RolledBack)
	if last := status.Attempts[len(status.Attempts)-1]; last.Code != why || status.Observed.Version != "2.0" {
		t.Errorf("the fleet shows version %q after %+v", status.Observed.Version, last)
	}
	s.awaitHold(t, reason.BudgetSpent)
	s.awaitVariables(t, "BOOT_ORDER=B", "BOOT_A_LEFT=0")
	s.fleet.expectCampaign(t, version, rollout.Halted)
}

func (s *story) cutMidWrite(t *testing.T) {
	image := s.system(t, "5.0", nil)
	// The wait for approval lets the download finish before the disk is slowed.
	s.fleet.rollOut(t, s.bundle(t, "5.0", image), "--approval")
	s.awaitHold(t, reason.AwaitingApproval)
	s.slowWrites(t)
	before := s.persist(t, slotA)
	s.fleet.operate(t, "campaign", "approve", "v5.0")
	s.cutOnceWriting(t, slotA, image, before)

	s.valve.stall() // The retry runs into the next chapter.
	s.powerOn(t)
	s.awaitAttempts(t, "5.0", protocol.Interrupted, protocol.Dispatched)
	s.await(t, "the retry's effect", s.valve.owesAnswer)
	s.expect(t, seen{tries: "B", boots: []string{"2.0 in B"}, calibrations: []string{"5.0"}})
}

// cutOnceWriting cuts the power when a slot is no longer as before, and not yet the image.
func (s *story) cutOnceWriting(t *testing.T, slot partition, image, before []byte) {
	s.await(t, "the write to begin", func() bool { return !bytes.Equal(s.persist(t, slot), before) })
	s.powerCut(t)
	if after := s.persist(t, slot); bytes.Equal(after, before) || bytes.Equal(after, image) {
		t.Fatal("the cut did not leave the slot half-written")
	}
}

func (s *story) cutBeforeReceipt(t *testing.T) {
	s.powerCut(t)
	s.powerOn(t)
	held := s.awaitHold(t, reason.EffectUnresolved)
	s.awaitAttempts(t, "5.0", protocol.Interrupted, protocol.Interrupted)
	s.expect(t, seen{tries: "B", boots: []string{"2.0 in B"}})

	s.fleet.operate(t, "queue", "resolve", deviceID, held.Ledger.Attention[0].Key, "--done", "--reason", "the valve shows a calibration")
	s.awaitAttempts(t, "5.0", protocol.Interrupted, protocol.Interrupted, protocol.Confirmed)
	s.expect(t, seen{tries: "A", boots: []string{"5.0 in A"}})
}

func (s *story) recall(t *testing.T) {
	s.valve.stall()
	s.fleet.rollOut(t, s.bundle(t, "6.0", emptySystem(t)))
	s.await(t, "the install to reach its hook", s.valve.owesAnswer)
	s.fleet.operate(t, "campaign", "recall", "v6.0")
	s.awaitHold(t, reason.AwaitingWriter)
	s.valve.answer() // RAUC now finishes, and makes the slot primary.
	s.awaitAttempts(t, "6.0", protocol.Withdrawn)
	s.awaitVariables(t, "BOOT_ORDER=A", "BOOT_B_LEFT=0")

	// Not even a fallback may lead there.
	s.run(t, "fw_setenv BOOT_A_LEFT 0")
	s.powerCut(t)
	s.powerOn(t)
	s.await(t, "the boot", func() bool { return len(s.machine.boots()) > s.boots })
	s.expect(t, seen{tries: "A", boots: []string{"5.0 in A"}, calibrations: []string{"6.0"}})
	if !strings.Contains(s.console(), "bootloader: no slot has a try left") {
		t.Error("U-Boot never ran out of tries")
	}
}

func (s *story) streamWrongBundle(t *testing.T) {
	s.run(t, "rm -f /data/pawl/cache/*") // The agent would make room by deleting a bundle that it had kept.
	s.run(t, "fallocate -l $(( $(df -k /data | awk 'END { print $4 }') - 4096 ))K /data/ballast")
	s.fleet.rollOut(t, s.bundle(t, "7.0", s.system(t, "7.0", nil)).pinnedBy(digest.Of([]byte("another manifest"))))
	if hold := *s.awaitHold(t, reason.StreamFailed).Hold; !strings.Contains(hold, "manifest hash") || !strings.Contains(hold, "no room") {
		t.Errorf("the hold does not name both causes: %s", hold)
	}
	s.awaitAttempts(t, "7.0")
	s.expect(t, seen{})
}

func (s *story) stream(t *testing.T) {
	release := s.bundle(t, "8.0", s.system(t, "8.0", nil))
	if freeKiB, err := strconv.ParseInt(s.run(t, "df -k /data | awk 'END { print $4 }'"), 10, 64); err != nil || freeKiB<<10 > release.Size/10 {
		t.Fatalf("the data partition has %d KiB free (%v), for a bundle of %d bytes", freeKiB, err, release.Size)
	}
	release.streamed = true
	s.fleet.rollOut(t, release)
	s.awaitAttempts(t, "8.0", protocol.Confirmed)
	s.expect(t, seen{tries: "B", boots: []string{"8.0 in B"}, calibrations: []string{"8.0"}})

	// RAUC prints the headers of a stream.
	credential := strings.Fields(s.run(t, "cat /data/pawl/fleet-credential"))
	if secret := credential[0]; len(secret) != 2*protocol.SecretBytes || strings.Contains(s.console(), secret) {
		t.Errorf("the device's secret, %q, is in RAUC's log", secret)
	}
}

// seen is what has happened since the last look, by witnesses other than Pawl.
type seen struct {
	tries               string
	boots, calibrations []string
}

func (s *story) expect(t *testing.T, want seen) {
	t.Helper()
	got := seen{s.machine.tries()[s.tries:], s.machine.boots()[s.boots:], s.valve.counted()[s.calibrations:]}
	if got.tries != want.tries || !slices.Equal(got.boots, want.boots) || !slices.Equal(got.calibrations, want.calibrations) {
		t.Fatalf("seen %+v, want %+v", got, want)
	}
	s.tries, s.boots, s.calibrations = s.tries+len(got.tries), s.boots+len(got.boots), s.calibrations+len(got.calibrations)
}

// awaitVariables waits until the bootloader has these variables, among others.
func (s *story) awaitVariables(t *testing.T, want ...string) {
	t.Helper()
	s.await(t, strings.Join(want, ", "), func() bool {
		got := strings.Split(s.run(t, s.loader.listVariables), "\n")
		return !slices.ContainsFunc(want, func(variable string) bool { return !slices.Contains(got, variable) })
	})
}

// awaitAttempts waits until the fleet shows these attempts at a version, and no others.
func (s *story) awaitAttempts(t *testing.T, version string, want ...protocol.AttemptState) (status protocol.Status) {
	t.Helper()
	s.await(t, "the attempts at "+version, func() bool {
		status = s.fleet.status(t)
		var got []protocol.AttemptState
		for _, attempt := range status.Attempts {
			if attempt.Version != version {
				continue
			}
			if got = append(got, attempt.State); len(got) > len(want) || attempt.State.Ended() && attempt.State != want[len(got)-1] {
				t.Fatalf("the attempts at %s are %v, want %v: %s", version, got, want, attempt.Text)
			}
		}
		return slices.Equal(got, want)
	})
	return status
}

func (s *story) awaitHold(t *testing.T, code reason.Code) (status protocol.Status) {
	t.Helper()
	s.await(t, "the hold "+string(code), func() bool {
		status = s.fleet.status(t)
		return status.HoldCode == code
	})
	return status
}
