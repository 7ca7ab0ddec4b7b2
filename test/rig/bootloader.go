package rig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"pawl/internal/wire/slot"
)

// ErrNothingBoots means that the bootloader found no slot, and the board stays off.
// GRUB's script would start a rescue system then: BootInto does that.
var ErrNothingBoots = errors.New("the bootloader has no slot to boot")

// External is a system outside the slots, such as one on a USB stick, for BootInto.
const External slot.Name = "_external_"

const (
	grubenv = "grubenv"
	// rescueBootname is a hexadecimal digit, like the others, for the sake of scripts/tools/efibootmgr.
	rescueBootname = "E"
)

// bootnames are those of the rootfs slots.
var bootnames = []string{"A", "B", "C"}

var slotOf = map[string]slot.Name{"A": RootfsA, "B": RootfsB, "C": RootfsC, rescueBootname: Rescue}

// bootnameOf is what the kernel's command line would tell RAUC.
func (b *Board) bootnameOf(name slot.Name) string {
	for bootname, each := range slotOf {
		if each == name && (name != Rescue || b.options.Rescue == RescueWithBootname) {
			return bootname
		}
	}
	return string(name)
}

func (b *Board) firmware() firmware { return firmwares[b.options.Backend] }

// installBootloader writes the bootloader's tools and its first state.
func (b *Board) installBootloader() error {
	tools, err := scripts.ReadDir("scripts/tools")
	for _, tool := range tools {
		err = errors.Join(err, os.WriteFile(b.Path("bin/"+tool.Name()), script("tools/"+tool.Name()), 0o755))
	}
	if b.options.Backend == GRUB {
		program, lookErr := exec.LookPath("grub-editenv")
		if lookErr != nil {
			return lookErr
		}
		err = errors.Join(err, os.Symlink(program, b.Path("bin/real-grub-editenv")), os.WriteFile(b.Path("bootenv"), nil, 0o644))
	}
	return errors.Join(err, b.saveVariables(b.firmware().factory(bootnames[:b.sides()])))
}

func (b *Board) loadVariables() (variables, error) {
	file := "bootenv"
	if b.options.Backend == GRUB {
		file = grubenv
	}
	content, err := os.ReadFile(b.Path(file))
	loaded := variables{}
	for line := range strings.Lines(string(content)) {
		if name, value, found := strings.Cut(line, "="); found {
			loaded[name] = strings.Trim(value, "'\n")
		}
	}
	return loaded, err
}

func (b *Board) saveVariables(v variables) error {
	var quoted strings.Builder
	arguments := []string{b.Path(grubenv), "set"}
	for name, value := range v {
		fmt.Fprintf(&quoted, "%s='%s'\n", name, value)
		arguments = append(arguments, name+"="+value)
	}
	if b.options.Backend == GRUB {
		return run(exec.Command("grub-editenv", arguments...))
	}
	return replaceFile(b.Path("bootenv"), quoted.String())
}

// choice is what happens in the bootloader during one start of the board.
type choice func(variables) (slot.Name, error)

func (b *Board) choose(how choice) (slot.Name, error) {
	v, err := b.loadVariables()
	if err != nil {
		return "", err
	}
	chosen, err := how(v)
	return chosen, errors.Join(err, b.saveVariables(v))
}

func (b *Board) primary(v variables) (slot.Name, error) {
	if chosen := b.firmware().boot(v); chosen != "" {
		return slotOf[chosen], nil
	}
	return "", ErrNothingBoots
}

func (b *Board) afterPrimaryHangs(v variables) (slot.Name, error) {
	if queue := b.firmware().queue(v); len(queue) > 1 {
		for range b.firmware().tries(v, queue[0]) {
			b.firmware().boot(v)
		}
		if b.firmware().queue(v)[0] != queue[0] {
			return b.primary(v)
		}
	}
	return "", errors.New("the bootloader has no slot to fall back to")
}

// fromMenu spends the primary's try where the menu comes after the choice.
func (b *Board) fromMenu(name slot.Name) choice {
	return func(v variables) (slot.Name, error) {
		if b.options.Backend == GRUB {
			b.firmware().boot(v)
		}
		if b.options.Backend == TryOnce {
			v["STARTED"], v["TRY"] = b.bootnameOf(name), ""
		}
		return name, nil
	}
}

// loseVolatile clears what the bootloader keeps only while it has power.
func (b *Board) loseVolatile() {
	if b.options.Backend != TryOnce {
		return
	}
	// Both fail only if the board's directory is gone.
	if v, err := b.loadVariables(); err == nil {
		v["TRY"] = ""
		_ = b.saveVariables(v)
	}
}

// FailReads makes the bootloader's tool fail whenever it is asked to read, until it
// is called with false. That lasts through reboots. Writes still work, except for
// those that RAUC begins with a read.
func (b *Board) FailReads(fail bool) error {
	if fail {
		return os.WriteFile(b.Path("reads-fail"), nil, 0o644)
	}
	return os.RemoveAll(b.Path("reads-fail"))
}

// FailedReads counts the reads that FailReads has made fail.
func (b *Board) FailedReads() int { return strings.Count(b.read("failed-reads"), "\n") }

// Bootloader is what the bootloader would do, read without asking RAUC.
type Bootloader struct {
	// Primary boots next. It is empty if no slot has a try.
	Primary slot.Name
	// Bootable lists the slots that have a try, in boot order.
	Bootable []slot.Name
	// Tries is what each of those has left. It is 1 if the bootloader does not count.
	Tries map[slot.Name]int
}

// Good reports whether the bootloader would try the slot.
func (l Bootloader) Good(name slot.Name) bool { return slices.Contains(l.Bootable, name) }

// Bootloader reads the bootloader's state.
func (b *Board) Bootloader() (Bootloader, error) {
	v, err := b.loadVariables()
	state := Bootloader{Tries: map[slot.Name]int{}}
	for _, bootname := range b.firmware().queue(v) {
		name := slotOf[bootname]
		state.Primary, state.Bootable = cmp.Or(state.Primary, name), append(state.Bootable, name)
		state.Tries[name] = b.firmware().tries(v, bootname)
	}
	return state, err
}

// Booted names the slot that the board last came up on.
func (b *Board) Booted() slot.Name {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.booted
}
