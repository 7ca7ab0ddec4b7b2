//go:build powercut

package powercut

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
)

// listed is a line of pawl effect list.
type listed struct {
	Key   string       `json:"key"`
	Name  contract     `json:"name"`
	Scope effect.Scope `json:"scope"`
	State effect.State `json:"state"`
}

// effects compares a device's ledger with what its targets have counted.
type effects struct {
	*device
	*targets
	// release and asked describe the present plan.
	release string
	asked   []contract
	// acknowledged is all work that the device has ever called done.
	acknowledged map[work]bool
}

func newEffects(d *device) *effects {
	return &effects{device: d, targets: newTargets(d), acknowledged: map[work]bool{}}
}

// unpack lays out a new release as RAUC would mount it, and sets RAUC's variables.
func (e *effects) unpack(release string, asked ...contract) {
	e.release, e.asked = release, asked
	e.write("bundle/manifest.raucm", "[update]\ncompatible=board\n[hooks]\nfilename=pawl\n[image.rootfs]\nfilename=rootfs.img\nhooks=post-install\n")
	plan := e.write("bundle/effects.toml", e.plan(release, asked...))
	e.env = append(e.env, "RAUC_BUNDLE_MOUNT_POINT="+filepath.Dir(plan), "RAUC_SLOT_NAME=rootfs.1", "RAUC_SLOT_CLASS=rootfs")
}

var hook = []string{"hook", "slot-post-install"}

// ended checks the targets after a hook, and reports whether that succeeded.
func (e *effects) ended(said result) bool {
	e.settle(e)
	e.require(said.exit <= 0 || said.exit == int(reason.ExitUnresolved), nothingStuck, "the hook: %s", said)
	for _, each := range e.asked {
		times := e.times(each, e.release)
		e.require(times <= 1, nothingRepeated, "effect %s of release %s was done %d times", each, e.release, times)
		if said.exit == 0 {
			e.require(times > 0, nothingInvented, "the hook succeeded without effect %s", each)
			e.acknowledged[work{each, e.release}] = true
		}
	}
	return said.exit == 0
}

// checkLedger returns the effects that are in doubt.
func (e *effects) checkLedger() (inDoubt []listed) {
	done := map[work]bool{}
	for _, line := range ask[[]listed](e.device, "effect", "list") {
		times := e.times(line.Name, line.Scope.Name)
		e.require(times <= 1, nothingRepeated, "effect %s of release %s was done %d times", line.Name, line.Scope.Name, times)
		e.require(line.State != effect.Done || times > 0, nothingInvented, "%+v was never done", line)
		e.require(line.State != effect.Planned || times == 0, nothingInvented, "%+v was done", line)
		done[work{line.Name, line.Scope.Name}] = line.State == effect.Done
		if line.State == effect.Unresolved || line.State == effect.InFlight {
			inDoubt = append(inDoubt, line)
		}
	}
	for each := range e.acknowledged {
		e.require(done[each], nothingLost, "%+v is no longer done", each)
	}
	for each, isDone := range done {
		if isDone {
			e.acknowledged[each] = true
		}
	}
	return inDoubt
}

// verdict is the command of an operator who has looked at the target.
func (e *effects) verdict(on listed) []string {
	e.count("verdicts on an effect that only an operator could settle")
	found := "--not-done"
	if e.times(on.Name, on.Scope.Name) > 0 {
		found = "--done"
	}
	return []string{"effect", "resolve", on.Key, found, "--reason", "counted at the target"}
}

// finish runs the hook until it succeeds. Only a bare target may need an operator for that.
func (e *effects) finish(run func(...string) result) {
	for range 100 {
		said := run(hook...)
		if e.ended(said) {
			e.count("releases whose effects were each done exactly once")
			e.checkLedger()
			return
		}
		// Looking repairs the state, so half of the hooks must do that themselves.
		if said.exit < 0 && e.random.IntN(2) == 0 {
			continue
		}
		inDoubt := e.checkLedger()
		if said.exit > 0 {
			held := slices.IndexFunc(inDoubt, func(line listed) bool { return line.Name == bare })
			if e.require(held >= 0, nothingStuck, "a target could have settled this: %s", said); held >= 0 {
				run(e.verdict(inDoubt[held])...)
			}
		}
	}
	e.require(false, nothingStuck, "release %s does not finish", e.release)
}

func liveThroughReleases(d *device) {
	e := newEffects(d)
	for release := range 6 {
		order := slices.Clone(allContracts)
		d.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		e.unpack(fmt.Sprint(release), order...)
		e.finish(d.runRoughly)
		d.complete()
	}
}

func TestHookUnderRandomCuts(t *testing.T) { hookStory.play(t, liveThroughReleases) }

func TestHookCutAtEveryCall(t *testing.T) {
	e := newEffects(newDevice(t))
	for call, finished := 1, false; !finished; call++ {
		e.unpack(fmt.Sprint(call), allContracts...)
		finished = e.ended(e.runAndCut(moment{call: call}, hook...))
		e.checkLedger()
		e.finish(e.run)
	}
}

// cutAt runs the hook of a release with one effect, and cuts the power at the point.
func (e *effects) cutAt(at point, target contract) {
	e.unpack("1", target)
	e.stop(at)
	if said := e.runAndCut(moment{}, hook...); e.ended(said) != (at == "") {
		e.Fatalf("the hook, to be cut at %q: %s", at, said)
	}
}

func TestHookCutAtEachPointOfAnExchange(t *testing.T) {
	for _, c := range []struct {
		name   string
		at     point
		target contract
		// exit and times are how things stand after one more run of the hook.
		exit  reason.Exit
		times int
	}{
		{"before the dispatch", inQuery, queried, reason.ExitOK, 1},
		{"request lost", beforeWork, keyed, reason.ExitOK, 1},
		{"request lost", beforeWork, queried, reason.ExitOK, 1},
		{"request lost", beforeWork, bare, reason.ExitUnresolved, 0},
		{"receipt lost", afterWork, keyed, reason.ExitOK, 1},
		{"receipt lost", afterWork, queried, reason.ExitOK, 1},
		{"receipt lost", afterWork, bare, reason.ExitUnresolved, 1},
		{"after the receipt", "", bare, reason.ExitOK, 1},
	} {
		t.Run(c.name+", "+string(c.target), func(t *testing.T) {
			e := newEffects(newDevice(t))
			e.cutAt(c.at, c.target)
			if again := e.runAndCut(moment{}, hook...); again.exit != int(c.exit) || e.times(c.target, "1") != c.times {
				t.Fatalf("done %d times, want %d and exit %d after %s", e.times(c.target, "1"), c.times, c.exit, again)
			}
			e.finish(e.run)
		})
	}
}

func TestOtherInputsConflictAfterACut(t *testing.T) {
	for _, at := range []point{afterWork, ""} {
		e := newEffects(newDevice(t))
		e.cutAt(at, keyed)
		e.write("bundle/effects.toml", strings.Replace(e.plan("1", keyed), "profile = 'a'", "profile = 'b'", 1))
		if said := e.run(hook...); said.exit != int(reason.ExitConflict) || e.times(keyed, "1") != 1 {
			t.Errorf("cut at %q: done %d times after %s", at, e.times(keyed, "1"), said)
		}
	}
}
