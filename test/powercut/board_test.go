//go:build powercut

package powercut

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// factory is what the rig puts into the slots of a new board.
const factory = "factory"

// board is a device with the agent and real RAUC. RAUC keeps its own record of the
// slots on the same disk, as on a data partition. Every reboot is a power cut.
type board struct {
	*device
	rauc    *rig.Board
	effects *effects
	// settings end the config of every release.
	settings string
	// sick are the versions that fail their health check.
	sick map[string]bool
	// started are the versions that have ever booted.
	started map[string]bool
	// agent is nil until it is started in this boot.
	agent *rig.Process
	// proven is the slot that last passed its check.
	proven slot.Name

	// attempts is each attempt as it was last shown.
	attempts map[statement.AttemptID]protocol.Attempt
	// rules are the story's own checks, by name. They run after each cut.
	rules map[string]func(protocol.Status)
}

func newBoard(d *device, settings string) *board {
	raucData := filepath.Join(d.disk.Dir, "rauc")
	rigtest.Must(d, os.Mkdir(raucData, 0o700))
	rigtest.Must(d, durable.OS{}.SyncDir(d.disk.Dir))
	b := &board{
		device: d, effects: newEffects(d), settings: settings, sick: map[string]bool{}, started: map[string]bool{}, proven: rig.RootfsA,
		attempts: map[statement.AttemptID]protocol.Attempt{}, rules: map[string]func(protocol.Status){},
	}
	dir := d.TempDir()
	rigtest.Must(d, os.Symlink(raucData, filepath.Join(dir, "rauc-data")))
	b.rauc = rigtest.NewBoard(d, rig.Options{Dir: dir, Env: []string{d.configVariable()}})
	b.setReady(true)
	b.mountRoot()
	return b
}

// someRebootSetting leaves the reboot to the agent on half of the boards, and to the owner on the others.
func someRebootSetting(d *device) string {
	return fmt.Sprintf("reboot = %q\n", []string{"auto", "manual"}[d.random.IntN(2)])
}

// build makes a release whose hook has an effect of every contract.
func (b *board) build(version string) rig.BundleFile {
	return rigtest.Build(b, rig.Bundle{
		Version: version, Gated: true, Hook: fmt.Appendf(nil, "#!/bin/sh\nexec %q hook \"$1\"\n", rigtest.Pawl(b)),
		Files: map[string]string{"effects.toml": b.effects.plan(version, allContracts...)},
	})
}

// mountRoot gives the device the config and the confirmed stage of the release that has booted.
func (b *board) mountRoot() {
	version := b.running()
	b.require(version != "", somethingBoots, "slot %s boots, and holds no whole release", b.rauc.Booted())
	stages := "effect = []"
	if version != factory {
		stages = b.effects.plan(version, staged)
	}
	settings := fmt.Sprintf("effects_file = %q\nready_command = ['test', '-s', %q]\nready_interval = '50ms'\n", b.write("stages.toml", stages), filepath.Join(b.dir, "ready"))
	if b.sick[version] {
		settings += "health_command = ['false']\nhealth_deadline = '10ms'\n"
	}
	b.configure(b.rauc.BootIDFile(), b.rauc.RebootCommand(), settings+b.settings)
}

// setReady says whether the product agrees to an install.
func (b *board) setReady(ready bool) { b.write("ready", map[bool]string{true: "yes"}[ready]) }

func (b *board) powerOn() { b.cameUp(b.rauc.Reboot()) }

func (b *board) cameUp(err error) {
	b.require(err == nil, somethingBoots, "%v", err)
	b.tell("slot %s boots, with %q", b.rauc.Booted(), b.running())
	b.started[b.running()] = true
	b.mountRoot()
}

// versionIn reads a root slot and its child. It is empty unless both have the same release.
func (b *board) versionIn(root slot.Name) string {
	rootfs, _ := b.rauc.SlotContent(root) // A slot that is not there holds nothing.
	appfs, _ := b.rauc.SlotContent(slot.Name(strings.Replace(string(root), "rootfs", "appfs", 1)))
	if version := strings.TrimPrefix(rootfs, "rootfs "); version == strings.TrimPrefix(appfs, "appfs ") {
		return version
	}
	return ""
}

func (b *board) running() string { return b.versionIn(b.rauc.Booted()) }

func (b *board) bootloader() rig.Bootloader {
	state, err := b.rauc.Bootloader()
	rigtest.Must(b, err)
	return state
}

func (b *board) startAgent() {
	if b.agent != nil {
		return
	}
	log, err := os.Create(filepath.Join(b.dir, "agent.log"))
	rigtest.Must(b, err)
	defer log.Close()
	agent := exec.Command(rigtest.Pawl(b), "agent")
	agent.Stderr = log
	b.agent, err = b.rauc.Start(agent)
	rigtest.Must(b, err)
}

// await lets the agent work, with no cut, until the status says so.
func (b *board) await(what string, holds func(protocol.Status) bool) (status protocol.Status) {
	b.startAgent()
	rigtest.Eventually(b, what, func() bool { status = b.status(); return holds(status) })
	return status
}

// awaitWritten lets the agent install what it was given, and returns that attempt before any reboot.
func (b *board) awaitWritten(version string) protocol.Attempt {
	b.startAgent()
	rigtest.Eventually(b, "release "+version+" to be activated", func() bool { return b.versionIn(b.bootloader().Primary) == version })
	return lastAttempt(b.await("the attempt to be written", func(status protocol.Status) bool { return lastAttempt(status).State == protocol.Written }))
}

func lastAttempt(status protocol.Status) protocol.Attempt {
	if len(status.Attempts) == 0 {
		return protocol.Attempt{}
	}
	return status.Attempts[len(status.Attempts)-1]
}

// cutAt does what it is given, if anything, while the agent runs. It cuts the power at the
// moment or when it is time, whichever is first, and returns the tapped calls until then.
func (b *board) cutAt(at moment, do func(), itIsTime func() bool) (calls int, midway bool) {
	come := b.tap.arm(at)
	b.startAgent()
	defer func() {
		log, _ := os.ReadFile(filepath.Join(b.dir, "agent.log")) // It is made before the agent starts.
		b.tell("the agent had run until call %d + %v, of %d:\n%s", at.call, at.delay, calls, log)
	}()
	if do != nil {
		do()
	}
	for deadline := time.Now().Add(rigtest.Timeout); !midway && !itIsTime(); {
		if time.Now().After(deadline) {
			b.Fatalf("waited %v for the time to cut", rigtest.Timeout)
		}
		select {
		case <-come:
			midway = true
		case <-time.After(lookInterval):
		}
	}
	calls = b.tap.calls()
	b.rauc.PowerCut()
	b.agent = nil
	if b.cut(); midway {
		b.countMidway()
	}
	b.effects.settle(b)
	return calls, midway
}
