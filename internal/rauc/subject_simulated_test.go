package rauc_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

type simulatedSubject struct {
	t      *testing.T
	old    bool
	device *simulated.Background
}

func newSimulated(t *testing.T, with setup, old bool) simulatedSubject {
	program := func(path string) simulated.Program {
		if path == "" {
			return nil
		}
		return simulated.Exec(t.Context(), path, os.Environ(), t.Output())
	}
	running := simulated.Start(simulated.Config{
		Old: old, Variant: with.variant, SkipSame: with.skipSame, NoActivate: with.noActivate, MountPrefix: t.TempDir(),
		Backend: simulated.Backend(with.backend), PreventLateFallback: with.preventLateFallback, Rescue: map[rig.RescueSlot]simulated.RescueSlot{
			rig.RescueWithBootname: simulated.RescueWithBootname, rig.RescueWithoutBootname: simulated.RescueWithoutBootname,
		}[with.rescue],
		Mount: simulated.Bundle.Unpack, Hook: program(simulated.HookFile),
		PreInstall: program(writeScript(t, with.preInstall)), PostInstall: program(writeScript(t, with.postInstall)),
	}, 0)
	t.Cleanup(running.Close)
	return simulatedSubject{t, old, running}
}

func (s simulatedSubject) atLeast(minor int) bool { return minor <= 8 || !s.old && minor <= 14 }

func (s simulatedSubject) connect(onChange func()) rauc.Installer { return s.device.Connect(onChange) }

func (s simulatedSubject) build(bundle simulated.Bundle) (string, slot.Manifest) {
	if bundle.Files == nil {
		bundle.Files = map[string][]byte{simulated.HookFile: []byte("#!/bin/sh\n")}
	}
	content, err := bundle.Encode()
	path := filepath.Join(s.t.TempDir(), "update.raucb")
	rigtest.Must(s.t, errors.Join(err, os.WriteFile(path, content, 0o644)))
	return path, bundle.Manifest()
}

func (s simulatedSubject) holdAt(point rig.Point) (wait, release func()) {
	s.device.Do(func(d *simulated.Device) { d.HoldAt(simulated.Point(point)) })
	wait = func() {
		rigtest.Eventually(s.t, string(point), func() bool {
			var at simulated.Point
			s.device.Do(func(d *simulated.Device) { at, _ = d.At() })
			return at == simulated.Point(point)
		})
	}
	return wait, func() { s.device.Do(func(d *simulated.Device) { d.HoldAt("") }) }
}

func (s simulatedSubject) failAt(point rig.Point) {
	s.device.Do(func(d *simulated.Device) { d.FailAt(simulated.Point(point)) })
}

func (s simulatedSubject) startByHand(path string) {
	s.device.Do(func(d *simulated.Device) { rigtest.Must(s.t, d.StartByHand(path)) })
}

func (s simulatedSubject) content(name slot.Name) (content string) {
	s.device.Do(func(d *simulated.Device) { content = d.SlotContent(name) })
	return content
}

func (s simulatedSubject) started() (count int) {
	s.device.Do(func(d *simulated.Device) { count = d.InstallsStarted() })
	return count
}

func (s simulatedSubject) bootInto(name slot.Name) {
	s.device.Do(func(d *simulated.Device) { d.BootInto(name) })
}

func (s simulatedSubject) failReads(fail bool) {
	s.device.Do(func(d *simulated.Device) { d.FailReads(fail) })
}

func (s simulatedSubject) boot() (booted slot.Name) {
	s.device.Do(func(d *simulated.Device) {
		if d.Reboot() == nil {
			booted = d.Booted()
		}
	})
	return booted
}

func (s simulatedSubject) bootable() (names []slot.Name) {
	s.device.Do(func(d *simulated.Device) { names = d.Bootable() })
	return names
}

func (s simulatedSubject) do(what action) {
	s.device.Do(func(d *simulated.Device) {
		rigtest.Must(s.t, map[action]func() error{
			reboot: d.Reboot, fallBack: d.FallBack, restart: d.RestartService, stall: d.StallService, resume: d.ResumeService,
			emptyStatusFile: func() error { d.EmptyStatusFile(); return nil }, kill: func() error { d.KillService(); return nil },
			powerCut: func() error { d.PowerCut(); return nil },
		}[what]())
	})
}
