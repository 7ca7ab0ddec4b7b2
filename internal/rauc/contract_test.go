package rauc_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func same[T any](t *testing.T, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func requestFor(path string) rauc.Request {
	return rauc.Request{Source: rauc.Source{Location: path}, Transaction: rig.NewUUID()}
}

func TestInstallWritesTheOtherSide(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		want := []slot.Slot{
			{Name: rig.AppfsA, Class: "appfs", State: slot.Active, Parent: rig.RootfsA},
			{Name: rig.AppfsB, Class: "appfs", State: slot.Inactive, Parent: rig.RootfsB},
			{Name: rig.RootfsA, Class: "rootfs", State: slot.Booted, Bootname: "A", Good: true},
			{Name: rig.RootfsB, Class: "rootfs", State: slot.Inactive, Bootname: "B", Good: true},
		}
		anyDevice := cmpopts.IgnoreFields(slot.Slot{}, "Device")
		before := d.idle()
		same(t, "a new device", before, slot.Snapshot{Slots: want, Primary: rig.RootfsA, Service: before.Service}, anyDevice)

		path, manifest := d.build(simulated.Bundle{Version: "2"})
		for index, image := range map[int]slot.Image{3: manifest.Images[0], 1: manifest.Images[1]} {
			want[index].Status, want[index].Image, want[index].Version, want[index].Installs = slot.OK, image.Digest, "2", 1
		}
		want[3].Activations = 1
		same(t, "after the install", d.install(path), slot.Snapshot{Slots: want, Primary: rig.RootfsB, Service: before.Service}, anyDevice)
		same(t, "content", []string{d.content(rig.RootfsA), d.content(rig.RootfsB)}, []string{"factory", "rootfs 2"})

		d.do(reboot)
		after := d.idle()
		want[0].State, want[1].State, want[2].State, want[3].State = slot.Inactive, slot.Active, slot.Inactive, slot.Booted
		same(t, "after the reboot", after.Slots, want, anyDevice)
		if after.Service == before.Service {
			t.Errorf("two boots share the service %q", after.Service)
		}
	})
}

func TestOnlyPropertiesAnswerDuringAnInstall(t *testing.T) {
	onEach(t, setup{variant: "big"}, func(t *testing.T, d device) {
		path := d.release("2")
		wait, release := d.holdAt(rig.InFirstHook)
		transaction := d.start(path)
		wait()

		// A refused request also sets RAUC's Operation to "idle", wrongly.
		second := requestFor(path)
		installErr := d.Install(t.Context(), second)
		_, slotsErr := d.Slots(t.Context())
		for what, err := range map[string]error{"Install": installErr, "Slots": slotsErr, "Mark": d.Mark(t.Context(), rauc.MarkGood, rig.RootfsA)} {
			if !errors.Is(err, rauc.ErrBusy) {
				t.Errorf("%s gave %v, not ErrBusy", what, err)
			}
		}
		_, err := d.Inspect(t.Context(), rauc.Source{Location: path})
		same(t, "Inspect is busy", errors.Is(err, rauc.ErrBusy), d.atLeast(9))
		system, err := d.System(t.Context())
		rigtest.Must(t, err)
		same(t, "System", system, rauc.System{Compatible: rig.Compatible, Variant: "big", Streams: d.atLeast(14)})
		if progress, err := d.Progress(t.Context()); err != nil || progress.Percent <= 0 || progress.Percent >= 100 || progress.Step == "" {
			t.Errorf("Progress gave %+v, %v", progress, err)
		}
		if _, heard := d.Completion(transaction); heard {
			t.Error("a running install has a completion")
		}

		release()
		completion, _ := d.finish(transaction)
		_, secondHeard := d.Completion(second.Transaction)
		if !completion.Succeeded || secondHeard || d.started() != 1 {
			t.Errorf("%d installs, the first %+v, the second heard: %v", d.started(), completion, secondHeard)
		}
	})
}

func TestCompletionBelongsToItsOwnInstall(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		path := d.release("2")
		d.failAt(rig.InFirstHook)
		failed := d.start(path)
		first, _ := d.finish(failed)
		d.startByHand(path)
		same(t, "LastError after the install by hand", d.idle().LastError, "")
		if again, _ := d.Completion(failed); again != first || first.Succeeded || first.Error == "" {
			t.Errorf("the failure %+v became %+v", first, again)
		}

		wait, _ := d.holdAt(rig.BeforeActivation)
		killed := d.start(path)
		wait()
		d.do(reboot)
		d.idle()
		d.startByHand(path)
		same(t, "the primary after the install by hand", d.idle().Primary, rig.RootfsB)
		if completion, heard := d.Completion(killed); heard {
			t.Errorf("a killed install took another's %+v", completion)
		}
		if _, heard := d.connect(nil).Completion(failed); heard {
			t.Error("a new client knows an old completion")
		}
	})
}

func TestRepeatedTransactionGetsTheLatestCompletion(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		request := requestFor(d.release("2"))
		d.failAt(rig.InFirstHook)
		rigtest.Must(t, d.Install(t.Context(), request))
		d.finish(request.Transaction)
		wait, release := d.holdAt(rig.InSecondHook)
		rigtest.Must(t, d.Install(t.Context(), request))
		wait()
		if stale, heard := d.Completion(request.Transaction); heard {
			t.Errorf("the second install has the first one's %+v", stale)
		}
		release()
		completion, _ := d.finish(request.Transaction)
		same(t, "completion", completion, rauc.Completion{Succeeded: true})
	})
}

func TestRequestToAStalledServiceIsInDoubt(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		path := d.release("2")
		sendWhileStalled := func() string {
			d.idle()
			d.do(stall)
			// Long enough for the bus to name the service, however busy the machine.
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			request := requestFor(path)
			if err := d.Install(ctx, request); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rauc.ErrNotStarted) {
				t.Fatalf("Install gave %v", err)
			}
			return request.Transaction
		}
		lost := sendWhileStalled()
		d.do(restart)
		d.idle()
		if _, heard := d.Completion(lost); heard || d.started() != 0 {
			t.Errorf("a request to a killed service started %d installs", d.started())
		}

		late := sendWhileStalled()
		d.do(resume)
		d.idle()
		// Before 1.10 the late request is refused for its transaction id.
		completion, heard := d.Completion(late)
		same(t, "the late install", []bool{heard, completion.Succeeded, d.started() == 1}, slices.Repeat([]bool{d.atLeast(10)}, 3))
	})
}

func TestMissingServiceStartsNothingAndChangesAreAnnounced(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		var changes atomic.Int32
		d.Installer = d.connect(func() { changes.Add(1) })
		announced := func(what string, act func()) {
			before := changes.Load()
			act()
			rigtest.Eventually(t, "word of "+what, func() bool { return changes.Load() > before })
		}
		path := d.release("2")
		first := d.idle().Service
		announced("an install by hand", func() { d.startByHand(path) })
		announced("the kill", func() { d.do(kill) })
		if err := d.Install(t.Context(), requestFor(path)); !errors.Is(err, rauc.ErrNotStarted) {
			t.Errorf("Install gave %v", err)
		}
		if _, err := d.Slots(t.Context()); err == nil || errors.Is(err, rauc.ErrBusy) {
			t.Errorf("Slots gave %v", err)
		}
		announced("the restart", func() { d.do(restart) })
		if d.idle().Service == first {
			t.Errorf("two runs share the service %q", first)
		}
		announced("the power cut", func() { d.do(reboot) })
	})
}

func TestManifestHashIsNeverDropped(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		path, _ := d.build(simulated.Bundle{Version: "2", Verity: true})
		request := requestFor(path)
		request.ManifestHash = digest.Of([]byte("another manifest"))
		if _, err := d.Inspect(t.Context(), request.Source); err == nil {
			t.Error("Inspect accepted another manifest hash")
		}
		if err := d.Install(t.Context(), request); !d.atLeast(14) {
			same(t, "ErrNotStarted", errors.Is(err, rauc.ErrNotStarted), true)
			same(t, "installs", d.started(), 0)
		} else if completion, _ := d.finish(request.Transaction); !containsAll(completion.Error, "unexpected hash") {
			t.Errorf("the install ended in %+v", completion)
		}
		same(t, "content", d.content(rig.RootfsB), "factory")
	})
}

func TestInspectShowsEveryImage(t *testing.T) {
	onEach(t, setup{variant: "big"}, func(t *testing.T, d device) {
		path, want := d.build(simulated.Bundle{Version: "2 – β", Build: "20270101", Images: []simulated.Image{
			{Class: "rootfs"}, {Class: "rootfs", Variant: "big", Content: "for big"}, {Class: "rootfs", Variant: "small"},
			{Class: "appfs", Absent: true, Hooks: []string{"install"}},
		}})
		got, err := d.Inspect(t.Context(), rauc.Source{Location: path})
		rigtest.Must(t, err)
		same(t, "manifest", got, want)
		after := d.install(path)
		for _, image := range want.For("big").Images {
			if written := after.Find(slot.Name(image.Class + ".1")); !written.Holds(image) {
				t.Errorf("%+v does not hold %+v", written, image)
			}
		}
		same(t, "content", d.content(rig.RootfsB), "for big")

		notBundle := filepath.Join(t.TempDir(), "page.raucb")
		rigtest.Must(t, os.WriteFile(notBundle, []byte("<html>Please log in</html>"), 0o644))
		_, first := d.Inspect(t.Context(), rauc.Source{Location: notBundle})
		_, second := d.Inspect(t.Context(), rauc.Source{Location: notBundle})
		if first == nil || second == nil || first.Error() != second.Error() {
			t.Errorf("one bad file gave %v and then %v", first, second)
		}
		d.installFails(notBundle, "")
	})
}

func TestMarksFollowUBoot(t *testing.T) {
	onEach(t, setup{noActivate: true}, func(t *testing.T, d device) {
		mark := func(mark rauc.Mark, name slot.Name) string {
			rigtest.Must(t, d.Mark(t.Context(), mark, name))
			return bootState(d.idle())
		}
		same(t, "written, not activated", bootState(d.install(d.release("2"))), "primary rootfs.0, good A")
		same(t, "good is not enough", mark(rauc.MarkGood, rig.RootfsB), "primary rootfs.0, good A")
		same(t, "active", mark(rauc.MarkActive, rig.RootfsB), "primary rootfs.1, good AB")
		same(t, "B stays second", mark(rauc.MarkActive, rig.RootfsA), "primary rootfs.0, good AB")
		same(t, "activations", d.idle().Find(rig.RootfsB).Activations, 1)

		d.do(fallBack)
		same(t, "after a fallback", bootState(d.idle()), "primary rootfs.1, good B")
		d.do(reboot)
		d.do(reboot)
		same(t, "out of tries", bootState(d.idle()), "primary , good ")
		same(t, "marked good", mark(rauc.MarkGood, rig.RootfsB), "primary rootfs.1, good B")
		same(t, "no primary is no error", mark(rauc.MarkBad, rig.RootfsB), "primary , good ")
		if err := d.Mark(t.Context(), rauc.MarkGood, "nowhere.0"); err == nil {
			t.Error("an unknown slot was marked")
		}
	})
}

func bootState(snapshot slot.Snapshot) string {
	state := "primary " + string(snapshot.Primary) + ", good "
	for _, each := range snapshot.Slots {
		if each.Good {
			state += each.Bootname
		}
	}
	return state
}
