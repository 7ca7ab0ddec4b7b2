package effects_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/platform/durable"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestRetriesSlotsAndConflicts(t *testing.T) {
	d := provisioned(t, rig.Options{})
	plan := "release = '2'\n" + entry("per-slot", "hold", "slot") + entry("per-release", "hold", "release")
	for name := range contracts {
		plan += entry(name, name, "device")
	}
	bundle := build(t, plan)
	counted := func(perSlot, perRelease int) {
		t.Helper()
		for name := range contracts {
			d.acted(name, 1)
		}
		d.acted("per-slot", perSlot)
		d.acted("per-release", perRelease)
	}

	t.Log("The install fails after its effects, and two more attempts call the hook again.")
	rigtest.Must(t, d.FailAt(rig.InSecondHook))
	d.refuses(bundle, "code 1")
	counted(1, 1)
	d.installs(bundle)
	d.installs(bundle)
	counted(1, 1)
	if calls := d.rootfsHooksCalled(); calls != 3 {
		t.Fatalf("RAUC called the hook %d times", calls)
	}

	t.Log("After a reboot, a rebuild of the release goes into the other slot.")
	rigtest.Must(t, d.Reboot())
	rebuilt := describe(t, plan)
	rebuilt.Build = "again"
	d.installs(rigtest.Build(t, rebuilt).Path)
	counted(2, 1)

	t.Log("Other inputs under the same key are refused before a slot is touched, or else by the slot's hook.")
	changed := describe(t, plan+"inputs = { profile = 'b' }\n")
	changed.Version = "2.1"
	d.refuses(rigtest.Build(t, changed).Path, "conflicts with its record")
	if content, err := d.SlotContent(rig.RootfsA); content != "rootfs 2.0" {
		t.Fatalf("the other slot holds %q, %v", content, err)
	}
	changed.Version, changed.InstallCheck = "2.0", false
	d.refuses(rigtest.Build(t, changed).Path, "code 14")
	counted(2, 1)

	t.Log("The next release has its own event.")
	d.installs(build(t, strings.Replace(plan, "'2'", "'3'", 1)))
	counted(2, 2)
	for name := range contracts {
		d.lists(done(name))
	}
}

func TestALostReply(t *testing.T) {
	for contract := range contracts {
		t.Run(contract, func(t *testing.T) {
			d, bundle := provisioned(t, rig.Options{}), build(t, entry("e", contract, "device"))
			rigtest.Must(t, d.FailAt(afterAct))
			if contract == "hold" {
				d.refuses(bundle, "code 13")
				d.needsVerdict(bundle, 1)
				return
			}
			d.installs(bundle)
			d.acted("e", 1)
			d.lists(done("e"))
		})
	}
}

// needsVerdict checks that retries are refused until an operator, who looks at
// the target, resolves the effect.
func (d device) needsVerdict(bundle string, acts int) {
	d.t.Helper()
	d.refuses(bundle, "pawl effect resolve")
	d.lists(listed{Name: "e", State: effect.Unresolved})
	d.acted("e", acts)
	d.pawl("effect", "resolve", "e", []string{"--not-done", "--done"}[acts], "--reason", "counted at the target")
	d.installs(bundle)
	d.acted("e", 1)
}

// These cuts kill every process on the board. Package powercut also loses what
// was not synced.
func TestAPowerCut(t *testing.T) {
	for _, cut := range []struct {
		name string
		at   rig.Point
		acts int
		// replies lets the target answer, while the ledger cannot be written.
		replies bool
	}{{"before the dispatch", beforeAct, 0, false}, {"after the target", afterAct, 1, false}, {"before the receipt", afterAct, 1, true}} {
		for contract := range contracts {
			t.Run(cut.name+"/"+contract, func(t *testing.T) {
				d, bundle := provisioned(t, rig.Options{}), build(t, entry("e", contract, "device"))
				hold := rigtest.HoldAt(t, d.Board, cut.at)
				wait := d.begin(bundle)
				rigtest.Must(t, hold.Wait())
				ledger, err := durable.OS{}.Lock(t.Context(), d.Path("state/ledger.lock"))
				rigtest.Must(t, err)
				if cut.replies {
					rigtest.Must(t, hold.Release())
					rigtest.Eventually(t, "the reply", func() bool { return d.exists("replied") })
				}
				d.PowerCut()
				ledger.Release()
				if wait() == nil {
					t.Fatal("the install survived the cut")
				}

				rigtest.Must(t, d.Reboot())
				d.acted("e", cut.acts)
				d.lists(listed{Name: "e", State: effect.InFlight})
				if contract == "hold" {
					d.needsVerdict(bundle, cut.acts)
					return
				}
				d.installs(bundle)
				d.acted("e", 1)
				d.lists(done("e"))
			})
		}
	}
}

func (d device) exists(name string) bool {
	_, err := os.Stat(d.Path(name))
	return err == nil
}

func TestRAUCIsKilledAndItsHookLivesOn(t *testing.T) {
	for _, contract := range []string{"hold", "http-query"} {
		t.Run(contract, func(t *testing.T) {
			const next = "[[effect]]\nname = 'next'\nclass = 'repeat'\non = 'post-install'\nslot_class = 'rootfs'\nrun = ['./target', 'act', 'next']\n"
			d, bundle := provisioned(t, rig.Options{}), build(t, entry("e", contract, "device")+next)
			hold := rigtest.HoldAt(t, d.Board, beforeAct)
			d.begin(bundle)
			rigtest.Must(t, hold.Wait())
			rigtest.Must(t, d.RestartService())

			t.Log("The retry's hook runs beside the orphan, which has not acted yet.")
			wait := d.begin(bundle)
			rigtest.Eventually(t, "the second hook", func() bool { return d.rootfsHooksCalled() == 2 })
			d.acted("e", 0)
			rigtest.Must(t, hold.Release())
			rigtest.Must(t, wait())

			t.Log("The orphan saves its receipt, and sends nothing more.")
			rigtest.Eventually(t, "the orphan's refusal", func() bool { return d.logged("installer-gone") })
			d.acted("e", 1)
			d.acted("next", 1)
			d.lists(done("e"))
		})
	}
}

func TestTheHookIsKilledAndItsCommandLivesOn(t *testing.T) {
	killer := strings.Replace(entry("e", "query", "device"), "['./target', 'act', 'e']",
		`['sh', '-c', 'cp target "$BOARD" && cd "$BOARD" && kill -KILL $PPID && ./target act e']`, 1)
	d, bundle := provisioned(t, rig.Options{}), build(t, killer)
	hold := rigtest.HoldAt(t, d.Board, beforeAct)
	d.refuses(bundle, "code 137")
	rigtest.Must(t, hold.Wait())

	t.Log("A query now would find the effect absent. The retry waits for the command instead.")
	wait := d.begin(bundle)
	rigtest.Eventually(t, "the second hook", func() bool { return d.rootfsHooksCalled() == 2 })
	rigtest.Must(t, hold.Release())
	rigtest.Must(t, wait())
	d.acted("e", 1)
	d.lists(done("e"))
}

func TestASkippedSlotLeavesItsEffectsOwed(t *testing.T) {
	plan := entry("e", "query", "device") + "on_failure = 'continue'\n"
	d, bundle := provisioned(t, rig.Options{SkipSame: true}), build(t, plan)
	d.write("refuse", "")
	rigtest.Must(t, d.FailAt(rig.InSecondHook))
	d.refuses(bundle, "code 1")
	rigtest.Must(t, os.Remove(d.Path("refuse")))

	t.Log("The retry succeeds without the rootfs hook. So does a bundle that adds an effect to the same image.")
	d.installs(bundle)
	plan += entry("added", "hold", "device")
	d.installs(build(t, plan))
	if calls := d.rootfsHooksCalled(); calls != 1 {
		t.Fatalf("RAUC called the hook %d times", calls)
	}
	for _, name := range []string{"e", "added"} {
		d.acted(name, 0)
		d.lists(owed(name))
	}

	next := describe(t, plan)
	next.Version = "2.1"
	d.installs(rigtest.Build(t, next).Path)
	d.acted("e", 1)
	d.acted("added", 1)
}

func TestAFailedInstallUndoesNothing(t *testing.T) {
	d := provisioned(t, rig.Options{})
	bundle := describe(t, strings.Replace(entry("early", "hold", "device"), "post-install", "pre-install", 1)+
		"[[effect]]\nname = 'image-is-sound'\nclass = 'check'\non = 'post-install'\nrun = ['false']\n"+entry("late", "hold", "device"))
	bundle.Images = []rig.Image{{Class: "rootfs", Hooks: []string{"pre-install", "post-install"}}}
	d.refuses(rigtest.Build(t, bundle).Path, "code 10")
	d.acted("early", 1)
	d.acted("late", 0)
	d.lists(done("early"))
	d.lists(owed("late"))
	if loader, err := d.Bootloader(); err != nil || loader.Good(rig.RootfsB) {
		t.Errorf("the bootloader has %+v, %v", loader, err)
	}
}

func TestReconcilingWithAMountedBundle(t *testing.T) {
	d, bundle := provisioned(t, rig.Options{}), build(t, entry("e", "query", "device"))
	hold := rigtest.HoldAt(t, d.Board, afterAct)
	d.begin(bundle)
	rigtest.Must(t, hold.Wait())
	rigtest.Must(t, d.Reboot())

	var said strings.Builder
	operator := exec.Command("sh", "-ec", `rauc --conf "$BOARD/system.conf" mount "$1"; "$0" effect reconcile --bundle "$BOARD/mnt/bundle"`, rigtest.Pawl(t), bundle)
	operator.Stdout, operator.Stderr = &said, &said
	process, err := d.Start(operator)
	rigtest.Must(t, err)
	if err := process.Wait(); err != nil || !strings.Contains(said.String(), d.Path("mnt/bundle")) {
		t.Fatalf("%v: %s", err, &said)
	}
	d.acted("e", 1)
	d.lists(done("e"))
}
