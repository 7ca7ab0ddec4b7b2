package effects_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// release builds a bundle whose plan names its release otherwise than the manifest does.
func release(t *testing.T, version, effects string) string {
	t.Helper()
	bundle := describe(t, fmt.Sprintf("release = 'r%s'\n%s", version, effects))
	bundle.Version = version
	return rigtest.Build(t, bundle).Path
}

func (d device) loseLedger() {
	d.t.Helper()
	rigtest.Must(d.t, os.Remove(d.Path("state/ledger.a")))
	rigtest.Must(d.t, os.Remove(d.Path("state/ledger.b")))
}

// copyState returns what takes the state back to this moment.
func (d device) copyState() (goBack func()) {
	d.t.Helper()
	rigtest.Must(d.t, os.CopyFS(d.Path("earlier"), os.DirFS(d.Path("state"))))
	return func() {
		rigtest.Must(d.t, os.RemoveAll(d.Path("state")))
		rigtest.Must(d.t, os.Rename(d.Path("earlier"), d.Path("state")))
	}
}

func (d device) resolves(name, verdict string) {
	d.t.Helper()
	d.pawl("effect", "resolve", name, verdict, "--reason", "looked")
}

func TestDoubtSpreadsToACompensation(t *testing.T) {
	for verdict, closed := range map[string]int{"--not-done": 1, "--done": 0} {
		t.Run(verdict, func(t *testing.T) {
			d := provisioned(t, rig.Options{})
			d.installs(release(t, "2.0", entry("open", "hold", "release")))
			d.loseLedger()
			d.pawl("recover", "ledger")

			// The query says that the valve was never closed, and nothing about whether it is open.
			next := release(t, "3.0", entry("close", "query", "release")+"compensates = 'open'\n")
			d.refuses(next, "code 13")
			d.acted("close", 0)
			d.resolves("close", verdict)
			d.installs(next)
			d.installs(next)
			d.acted("close", closed)
		})
	}
}

func TestARecoveredLedgerDoubtsWhatTheSlotsShow(t *testing.T) {
	d, effects := provisioned(t, rig.Options{}), entry("e", "hold", "release")
	older, last := release(t, "2.9", effects), release(t, "2.10", effects)
	d.installs(older)
	d.installs(last)
	d.loseLedger()
	d.pawl("recover", "ledger")
	d.refuses(last, "before this ledger began")
	d.refuses(older, "before this ledger began")
	d.acted("e", 2)
	d.installs(release(t, "2.11", effects))
	d.acted("e", 3)
}

func TestAPastWithNoKnownEndAsksOnce(t *testing.T) {
	d := provisioned(t, rig.Options{})
	first, second := release(t, "2.0", entry("first", "hold", "release")), release(t, "3.0", entry("second", "hold", "release"))
	d.installs(first)
	d.loseLedger()
	rigtest.Must(t, d.EmptyStatusFile())
	rigtest.Must(t, d.RestartService())
	d.pawl("recover", "ledger")
	d.refuses(first, "before this ledger began")
	d.resolves("first", "--done")
	d.refuses(second, "before this ledger began")
	d.resolves("second", "--not-done")
	d.installs(release(t, "4.0", entry("third", "hold", "release")))
	d.acted("first", 1)
	d.acted("third", 1)
}

func TestVersionsWithNoOrderTakeAnOperatorsWord(t *testing.T) {
	d, effects := provisioned(t, rig.Options{}), entry("e", "hold", "release")
	old := release(t, "kirkstone", effects)
	d.installs(old)
	d.loseLedger()
	d.pawl("recover", "ledger")
	d.refuses(release(t, "mickledore", effects), "before this ledger began")
	d.pawl("recover", "past", "--only", "--release", "rkirkstone")
	d.refuses(old, "before this ledger began")
	d.installs(release(t, "scarthgap", effects))
	d.acted("e", 2)
}

func TestInitOnASystemThatRAUCHasInstalledTo(t *testing.T) {
	for _, past := range []string{"", "none"} {
		t.Run("past="+past, func(t *testing.T) {
			d := newDevice(t, rig.Options{})
			d.installs(rigtest.Build(t, rig.Bundle{Version: "1.0"}).Path)
			d.pawl("init", "--device", "gw-1", "--past="+past)
			next := release(t, "2.0", entry("register", "hold", "device")+entry("e", "hold", "release"))
			if past == "" {
				d.refuses(next, "effect register is unresolved")
				d.acted("register", 0)
				d.resolves("register", "--not-done")
			}
			d.installs(next)
			d.acted("register", 1)
			d.acted("e", 1)
		})
	}
}

func TestALedgerThatAPlanMadeDoubtsWhatTheSlotsShow(t *testing.T) {
	d := newDevice(t, rig.Options{})
	d.write("serial-number", "SN-0042\n")
	where := fmt.Sprintf("device_id_file = %q\n", d.Path("serial-number"))
	first := release(t, "2.0", where+"create_ledger = true\n"+entry("valve", "query", "device"))
	second := release(t, "3.0", where+entry("e", "hold", "release"))
	d.installs(first)
	d.installs(second)
	rigtest.Must(t, os.RemoveAll(d.Path("state")))
	d.installs(first)
	d.refuses(second, "before this ledger began")
	d.acted("e", 1)
}

func TestRAUCsCountsShowThatTheLedgerWentBack(t *testing.T) {
	t.Run("to before any hook", func(t *testing.T) {
		d := provisioned(t, rig.Options{})
		goBack, bundle := d.copyState(), release(t, "2.0", entry("e", "hold", "release"))
		d.installs(bundle)
		goBack()
		d.refuses(bundle, "effect e is unresolved")
		d.acted("e", 1)
	})
	t.Run("before a stage", func(t *testing.T) {
		d, event := provisioned(t, rig.Options{}), entry("event", "hold", "release")
		d.configure("allow_volatile_state = true\nstate_dir = 'state'\neffects_file = 'stages.toml'\nimage_version = '3.0'")
		d.write("stages.toml", "[[effect]]\nname = 'fuse'\nclass = 'external'\non = 'confirmed'\nonce_per = 'device'\non_unknown = 'hold'\n"+
			"run = ['sh', '-c', 'echo fuse burnt >>$BOARD/acts']\n")
		d.installs(release(t, "2.0", event))
		goBack := d.copyState()
		d.installs(release(t, "3.0", event))
		d.pawl("hook", "confirmed")
		goBack()
		if _, err := d.tryPawl("hook", "confirmed"); err == nil {
			t.Error("the stage asked for no verdict")
		}
		d.acted("fuse", 1)
	})
	t.Run("by one release", func(t *testing.T) {
		d, event := provisioned(t, rig.Options{}), entry("event", "hold", "release")
		d.installs(release(t, "2.0", event))
		d.installs(release(t, "2.1", "[[effect]]\nname = 'look'\nclass = 'check'\non = 'install-check'\nrun = ['true']\n"))
		goBack, fuse := d.copyState(), entry("fuse", "hold", "device")
		d.installs(release(t, "3.0", fuse))
		goBack()
		next := release(t, "4.0", fuse+event)
		d.refuses(next, "effect fuse is unresolved")
		d.resolves("fuse", "--done")
		d.installs(next)
		d.acted("fuse", 1)
		d.acted("event", 2)
	})
}

func TestTheImagesBeforeABundlesOnlyHookAreNoMissedInstall(t *testing.T) {
	d, effects := provisioned(t, rig.Options{}), strings.Replace(entry("e", "hold", "release"), "'rootfs'", "'appfs'", 1)
	for i, version := range []string{"2.0", "3.0"} {
		bundle := describe(t, fmt.Sprintf("release = %q\n%s", version, effects))
		bundle.Version, bundle.InstallCheck = version, false
		bundle.Images = []rig.Image{{Class: "rootfs"}, {Class: "appfs", Hooks: []string{"post-install"}}}
		d.installs(rigtest.Build(t, bundle).Path)
		d.acted("e", i+1)
	}
}
