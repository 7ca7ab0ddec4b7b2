//go:build powercut

package powercut

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// shortIdle only says when to cut. No check depends on what the agent got done by then.
const shortIdle = 150 * time.Millisecond

// board is a device with the agent and real RAUC. RAUC keeps its own record of the
// slots on the same disk, as on a data partition. Every reboot is a power cut.
type board struct {
	*device
	rauc     *rig.Board
	ordering *ordering
	effects  *effects
	// attempts is each attempt as it was last shown.
	attempts map[statement.AttemptID]protocol.Attempt
	// recalledAt is how many installs RAUC had begun when a recall was acknowledged, or -1.
	recalledAt int
}

func newBoard(d *device) *board {
	raucData := filepath.Join(d.disk.Dir, "rauc")
	rigtest.Must(d, os.Mkdir(raucData, 0o700))
	rigtest.Must(d, durable.OS{}.SyncDir(d.disk.Dir))
	b := &board{device: d, ordering: newOrdering(d), effects: newEffects(d), attempts: map[statement.AttemptID]protocol.Attempt{}, recalledAt: -1}
	dir := d.TempDir()
	rigtest.Must(d, os.Symlink(raucData, filepath.Join(dir, "rauc-data")))
	b.rauc = rigtest.NewBoard(d, rig.Options{Dir: dir, Env: []string{d.configVariable()}})
	d.configure(b.rauc.BootIDFile(), b.rauc.RebootCommand()...)
	return b
}

// offer submits a release whose hook has an effect of every contract.
func (b *board) offer(release string) {
	bundle := rigtest.Build(b, rig.Bundle{
		Version: release, Gated: true, Hook: fmt.Appendf(nil, "#!/bin/sh\nexec %q hook \"$1\"\n", rigtest.Pawl(b)),
		Files: map[string]string{"effects.toml": b.effects.plan(release, allContracts...)},
	})
	index := b.ordering.issue(statement.Artifact{SHA256: bundle.SHA256, Size: bundle.Size})
	b.ordering.answered(index, b.run("submit", b.ordering.files[index], "--bundle", bundle.Path))
	b.recalledAt = -1
}

func (b *board) recall() {
	index := b.ordering.issue(statement.Artifact{})
	b.ordering.answered(index, b.run("submit", b.ordering.files[index]))
	b.recalledAt = b.rauc.InstallsStarted()
}

// bootUntil runs the agent until the moment, or until it is time, and then cuts the power.
func (b *board) bootUntil(at moment, itIsTime func() bool) {
	log, err := os.Create(filepath.Join(b.dir, "agent.log"))
	rigtest.Must(b, err)
	defer log.Close()
	agent := exec.Command(rigtest.Pawl(b), "agent")
	agent.Stderr = log
	come := b.tap.arm(at)
	_, err = b.rauc.Start(agent)
	rigtest.Must(b, err)
	defer func() {
		b.tell("the agent on slot %s, until call %d + %v:\n%s", b.rauc.Booted(), at.call, at.delay, b.agentLog())
	}()
	rigtest.Eventually(b, "the time to cut", func() bool {
		select {
		case <-come:
			b.count("boots under real RAUC stopped part of the way")
			return true
		default:
			return itIsTime()
		}
	})
	b.usualCalls["agent"] = max(b.usualCalls["agent"], b.tap.calls())
	b.rauc.PowerCut()
	b.cut()
	b.count("power cuts under real RAUC")
	b.effects.settle(b)
}

func (b *board) agentLog() string {
	content, _ := os.ReadFile(filepath.Join(b.dir, "agent.log")) // It is made before the agent starts.
	return string(content)
}

// boot runs the agent until the moment, its reboot, or a time in which nothing is written.
func (b *board) boot(at moment, idle time.Duration) protocol.Status {
	calls, since := 0, time.Now()
	b.bootUntil(at, func() bool {
		if now := b.tap.calls(); now != calls || now == 0 {
			calls, since = now, time.Now()
		}
		return b.rauc.RebootRequested() || time.Since(since) > idle
	})
	return b.check()
}

func (b *board) powerOn() { rigtest.Must(b, b.rauc.Reboot()) }

// check compares the records with RAUC's log, the slots and the targets.
func (b *board) check() protocol.Status {
	status := b.status()
	b.ordering.shown(status)
	b.effects.checkLedger()
	installs := b.rauc.InstallsStarted()
	b.require(installs <= len(status.Attempts), nothingLost, "RAUC began %d installs, and %d attempts are on record", installs, len(status.Attempts))
	b.require(b.recalledAt < 0 || installs == b.recalledAt, nothingStale, "RAUC began an install after the recall")
	b.require(len(status.Attempts) >= len(b.attempts), nothingLost, "%d attempts are left of %d", len(status.Attempts), len(b.attempts))
	for _, attempt := range status.Attempts {
		before := b.attempts[attempt.ID]
		b.attempts[attempt.ID] = attempt
		if before.State != attempt.State {
			b.require(!before.State.Ended(), nothingLost, "attempt %s was %s, and is %s", attempt.ID, before.State, attempt.State)
			b.checkNews(attempt)
		}
	}
	if seen := status.Observed; seen.Booted == b.rauc.Booted() && seen.Version != "" {
		b.require(b.holds(seen.Booted, seen.Version), nothingInvented, "version %s is shown, and does not run", seen.Version)
	}
	return status
}

func (b *board) checkNews(attempt protocol.Attempt) {
	if attempt.State.Ended() || attempt.State == protocol.Unknown {
		b.count("attempts " + string(attempt.State))
	}
	if attempt.State.Succeeded() {
		b.require(b.holds(b.rauc.Booted(), attempt.Version), nothingInvented, "version %s is %s, and does not run", attempt.Version, attempt.State)
		for _, each := range allContracts {
			b.require(b.effects.times(each, attempt.Version) == 1, nothingInvented, "version %s is %s without effect %s", attempt.Version, attempt.State, each)
		}
	}
	if attempt.State == protocol.Written {
		b.require(b.holds(attempt.Slot, attempt.Version), nothingInvented, "version %s is not written to slot %s", attempt.Version, attempt.Slot)
	}
}

// holds reads a root slot and its child, to see whether both have the version.
func (b *board) holds(root slot.Name, version string) bool {
	rootfs, _ := b.rauc.SlotContent(root) // A slot that is not there holds nothing.
	appfs, _ := b.rauc.SlotContent(slot.Name(strings.Replace(string(root), "rootfs", "appfs", 1)))
	return rootfs == "rootfs "+version && appfs == "appfs "+version
}

func (b *board) finished(status protocol.Status) bool {
	if len(status.Attempts) == 0 {
		return b.recalledAt >= 0
	}
	last := status.Attempts[len(status.Attempts)-1]
	return last.State.Succeeded() && last.Generation == status.Desired.Generation || b.recalledAt >= 0 && last.State.Ended()
}

// converge leaves the agent ever more time, and does for each hold what its reason says.
func (b *board) converge() {
	for idle := shortIdle; idle < rigtest.Timeout/2; idle += idle / 2 {
		status := b.boot(moment{}, idle)
		b.operate(status)
		if b.powerOn(); b.finished(status) {
			return
		}
	}
	b.require(false, nothingStuck, "the release was neither confirmed nor withdrawn")
}

func (b *board) operate(status protocol.Status) {
	switch status.HoldCode {
	case reason.EffectUnresolved:
		for _, held := range b.effects.checkLedger() {
			b.run(b.effects.verdict(held)...)
		}
	case reason.EvidenceConflict:
		b.run("attempt", "resolve", string(status.Attempts[len(status.Attempts)-1].ID), "--not-done", "--reason", "always safe")
	case reason.BudgetSpent:
		b.run("retry")
	default:
	}
}

func TestAgentUnderRandomCuts(t *testing.T) {
	inLives(t, 10, func(d *device) {
		b := newBoard(d)
		for release := range 3 {
			b.offer(fmt.Sprint(release + 2))
			for range 1 + d.random.IntN(4) {
				b.boot(b.someMoment("agent"), shortIdle)
				b.powerOn()
				if b.recalledAt < 0 && d.random.IntN(8) == 0 {
					b.recall()
				}
			}
			b.converge()
		}
	})
}

func TestAgentCutAtEachPointOfAnInstall(t *testing.T) {
	for _, at := range []rig.Point{rig.BeforeFirstImage, rig.MidWrite, rig.InFirstHook, rig.InSecondHook, rig.BeforeActivation, rig.AfterActivation} {
		t.Run(string(at), func(t *testing.T) {
			b := newBoard(newDevice(t))
			b.offer("2")
			hold := rigtest.HoldAt(t, b.rauc, at)
			b.bootUntil(moment{}, func() bool { rigtest.Must(t, hold.Wait()); return true })
			b.check()
			b.powerOn()
			b.converge()
		})
	}
}
