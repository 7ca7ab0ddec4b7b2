package rauc_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

var bootSlots = map[string]slot.Name{"A": rig.RootfsA, "B": rig.RootfsB, "E": rig.Rescue, "external": rig.External, "booted": rauc.BootedSlot}

func letters(names ...slot.Name) (joined string) {
	for _, name := range names {
		for letter, each := range bootSlots {
			if each == name {
				joined += letter
			}
		}
	}
	return cmp.Or(joined, "-")
}

// player carries out the steps of testdata/boot.txt, which explains them.
type player struct {
	device
	bundle string
	off    bool
}

func (p *player) play(step string) (state string) {
	verb, object, _ := strings.Cut(step, " ")
	failed := false
	switch verb {
	case "look":
	case "good", "bad", "active":
		failed = p.Mark(p.t.Context(), rauc.Mark(verb), bootSlots[object]) != nil
	case "install", "abort":
		if verb == "abort" {
			p.failAt(rig.InFirstHook)
		}
		if p.bundle == "" {
			p.bundle = p.release("2")
		}
		completion, _ := p.finish(p.start(p.bundle))
		failed = !completion.Succeeded && verb == "install"
	case "reads":
		p.failReads(object == "fail")
	case "menu":
		p.bootInto(bootSlots[object])
		p.off = false
	case "cut":
		p.do(powerCut)
		p.off = p.boot() == ""
	case "reboot":
		p.off = p.boot() == ""
	default:
		p.t.Fatalf("there is no step %q", step)
	}
	if p.off {
		return "off"
	}
	snapshot := p.idle()
	var good []slot.Name
	for _, each := range snapshot.Slots {
		if each.Good {
			good = append(good, each.Name)
		}
	}
	state = strings.Join([]string{letters(snapshot.Booted().Name), letters(snapshot.Primary), letters(good...), letters(p.bootable()...)}, "/")
	if failed {
		state += "!"
	}
	return state
}

func TestBootloaders(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(filepath.Join("testdata", "boot.txt"))
	rigtest.Must(t, err)
	for _, story := range strings.Split(string(content), "\n== ")[1:] {
		lines := strings.Split(strings.TrimSpace(story), "\n")
		title, setting, _ := strings.Cut(lines[0], ", with ")
		with := map[string]setup{
			"prevent-late-fallback": {preventLateFallback: true}, "activate-installed=false": {noActivate: true},
			"a bootname": {rescue: rig.RescueWithBootname}, "no bootname": {rescue: rig.RescueWithoutBootname},
		}[setting]
		for column, backend := range rig.Backends {
			with := with
			with.backend = backend
			t.Run(title+"/"+string(backend), func(t *testing.T) {
				onEach(t, with, func(t *testing.T, d device) {
					board := player{device: d}
					for _, line := range lines[1:] {
						words := strings.Fields(line)
						step, want := strings.Join(words[:len(words)-len(rig.Backends)], " "), words[len(words)-len(rig.Backends)+column]
						if got := board.play(step); got != want {
							t.Fatalf("got %s in column %d of\n%s", got, column+1, line)
						}
					}
				})
			})
		}
	}
}

// TestModelsKeepUpWithRAUC looks for a difference in the states that nobody wrote a story for.
func TestModelsKeepUpWithRAUC(t *testing.T) {
	t.Parallel()
	steps := []string{
		"good A", "good B", "good booted", "bad A", "bad B", "bad booted", "active A", "active B", "active booted",
		"install", "reboot", "reboot", "reboot", "cut", "menu A", "menu B", "reads fail", "reads work", "reads work",
	}
	for seed, backend := range rig.Backends {
		t.Run(string(backend), func(t *testing.T) {
			t.Parallel()
			random, with := rand.New(rand.NewPCG(uint64(seed), 0)), setup{backend: backend, preventLateFallback: rig.AtLeast(1, 14)}
			board, model := newReal(t, with), newSimulated(t, with, !rig.AtLeast(1, 14))
			onBoard, onModel := player{device: device{board, board.connect(nil), t}}, player{device: device{model, model.connect(nil), t}}
			var story strings.Builder
			for range 60 {
				step := steps[random.IntN(len(steps))]
				if onBoard.off {
					step = "menu A"
				}
				want, got := onBoard.play(step), onModel.play(step)
				if fmt.Fprintf(&story, "%-14s%s\n", step, want); got != want {
					t.Fatalf("the model is at %s after\n%s", got, &story)
				}
			}
		})
	}
}

func TestInstallFromARescueSystem(t *testing.T) {
	t.Parallel()
	for name, rescue := range map[string]rig.RescueSlot{"bootname": rig.RescueWithBootname, "no bootname": rig.RescueWithoutBootname, "external": ""} {
		t.Run(name, func(t *testing.T) {
			onEach(t, setup{rescue: rescue}, func(t *testing.T, d device) {
				if rescue == "" {
					d.bootInto(rig.External)
				} else {
					d.bootInto(rig.Rescue)
				}
				first := d.install(d.release("2")).Primary
				second := d.install(d.release("3")).Primary
				if !slices.Contains([]slot.Name{rig.RootfsA, rig.RootfsB}, first) || d.content(second) != "rootfs 3" {
					t.Errorf("the installs activated %s and then %s", first, second)
				}
				if !d.atLeast(9) || d.atLeast(14) {
					same(t, "the second install spares the first", first != second, d.atLeast(14))
				}
			})
		})
	}
}
