package rauc_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// subject is a device that the contract is checked on: real RAUC or the
// simulated one. Both have the same slots and points.
type subject interface {
	// atLeast tells which version's behaviour to expect.
	atLeast(minor int) bool
	connect(onChange func()) rauc.Installer
	// build gives a bundle's path and what it holds. Its hook is a shell script.
	build(bundle simulated.Bundle) (string, slot.Manifest)
	// holdAt returns a function that waits for an install to be there, and one to let it go.
	holdAt(point rig.Point) (wait, release func())
	failAt(point rig.Point)
	startByHand(path string)
	content(name slot.Name) string
	started() int
	do(action action)
	// boot reboots, and names the slot that came up. It is empty if none did.
	boot() slot.Name
	bootInto(name slot.Name)
	// bootable is what the bootloader would try, read without asking RAUC.
	bootable() []slot.Name
	failReads(fail bool)
}

type action int

const (
	reboot action = iota
	fallBack
	powerCut
	kill
	restart
	stall
	resume
	emptyStatusFile
)

// setup is what both kinds of subject can be configured with.
type setup struct {
	variant                 string
	skipSame, noActivate    bool
	preInstall, postInstall string
	backend                 rig.Backend
	rescue                  rig.RescueSlot
	preventLateFallback     bool
}

// onEach runs a test on real RAUC and on both simulated versions.
func onEach(t *testing.T, with setup, test func(*testing.T, device)) {
	t.Helper()
	t.Parallel()
	for name, create := range map[string]func(*testing.T) subject{
		"real":           func(t *testing.T) subject { return newReal(t, with) },
		"simulated 1.8":  func(t *testing.T) subject { return newSimulated(t, with, true) },
		"simulated 1.14": func(t *testing.T) subject { return newSimulated(t, with, false) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if with.preventLateFallback && (name == "simulated 1.8" || name == "real" && !rig.AtLeast(1, 14)) {
				return // That RAUC has no such setting.
			}
			made := create(t)
			test(t, device{subject: made, Installer: made.connect(nil), t: t})
		})
	}
}

// device is a subject with one client.
type device struct {
	subject
	rauc.Installer
	t *testing.T
}

func (d device) release(version string) string {
	path, _ := d.build(simulated.Bundle{Version: version})
	return path
}

func (d device) start(path string) (transaction string) {
	d.t.Helper()
	transaction = rig.NewUUID()
	rigtest.Must(d.t, d.Install(d.t.Context(), rauc.Request{Source: rauc.Source{Location: path}, Transaction: transaction}))
	return transaction
}

// idle waits until RAUC is not busy.
func (d device) idle() (snapshot slot.Snapshot) {
	d.t.Helper()
	rigtest.Eventually(d.t, "RAUC to be idle", func() bool {
		var err error
		if snapshot, err = d.Slots(d.t.Context()); !errors.Is(err, rauc.ErrBusy) {
			rigtest.Must(d.t, err)
		}
		return err == nil
	})
	return snapshot
}

// finish relies on the completion being final as soon as Slots succeeds.
func (d device) finish(transaction string) (rauc.Completion, slot.Snapshot) {
	d.t.Helper()
	snapshot := d.idle()
	completion, heard := d.Completion(transaction)
	if !heard {
		d.t.Fatal("RAUC is idle, and the completion is not known")
	}
	return completion, snapshot
}

func (d device) install(path string) slot.Snapshot {
	d.t.Helper()
	completion, snapshot := d.finish(d.start(path))
	if completion != (rauc.Completion{Succeeded: true}) {
		d.t.Fatalf("the install ended in %+v", completion)
	}
	return snapshot
}

func (d device) installFails(path, wantInError string) slot.Snapshot {
	d.t.Helper()
	completion, snapshot := d.finish(d.start(path))
	if completion.Succeeded || !strings.Contains(completion.Error, wantInError) || snapshot.LastError != completion.Error {
		d.t.Fatalf("the install ended in %+v with LastError %q; want a failure with %q", completion, snapshot.LastError, wantInError)
	}
	return snapshot
}

func writeScript(t *testing.T, body string) string {
	t.Helper()
	if body == "" {
		return ""
	}
	path := filepath.Join(t.TempDir(), "script")
	rigtest.Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o755))
	return path
}
