package rig

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"pawl/internal/wire/slot"
)

const bootTries = 3

// side is 0 for A and 1 for B.
type side int

func (s side) bootname() string  { return string(rune('A' + s)) }
func (s side) rootfs() slot.Name { return [...]slot.Name{RootfsA, RootfsB}[s] }

// bootEnv is the file that scripts/bootloader keeps.
type bootEnv struct {
	order string
	tries [2]int
}

// bootable lists the good sides in the order that they would be tried.
func (e bootEnv) bootable() (sides []side) {
	for _, letter := range strings.TrimPrefix(e.order, "-") {
		if each := side(letter - 'A'); e.tries[each] > 0 {
			sides = append(sides, each)
		}
	}
	return sides
}

func (b *Board) loadBootEnv() (env bootEnv, err error) {
	content, err := os.ReadFile(b.Path("bootenv"))
	if err != nil {
		return env, err
	}
	_, err = fmt.Sscan(string(content), &env.order, &env.tries[0], &env.tries[1])
	return env, err
}

func (b *Board) saveBootEnv(env bootEnv) error {
	return replaceFile(b.Path("bootenv"), fmt.Sprintln(env.order, env.tries[0], env.tries[1]))
}

// chooseSide plays RAUC's sample boot script for U-Boot, which gives every slot
// its tries back once all have run out.
func (b *Board) chooseSide(primaryHangs bool) (side, error) {
	env, err := b.loadBootEnv()
	if err != nil {
		return 0, err
	}
	if sides := env.bootable(); primaryHangs {
		if len(sides) < 2 {
			return 0, errors.New("the bootloader has no slot to fall back to")
		}
		env.tries[sides[0]] = 0
	} else if len(sides) == 0 {
		env.tries = [2]int{bootTries, bootTries}
	}
	sides := env.bootable()
	if len(sides) == 0 {
		return 0, errors.New("the bootloader has no slot to boot")
	}
	env.tries[sides[0]]--
	return sides[0], b.saveBootEnv(env)
}

// Bootloader is what the bootloader would do, read without asking RAUC.
type Bootloader struct {
	// Primary boots next. It is empty if no slot is good.
	Primary slot.Name
	// Bootable lists the good slots in boot order.
	Bootable []slot.Name
	// Tries is what each rootfs slot has left. Marking it good restores all three.
	Tries map[slot.Name]int
}

// Good reports whether the bootloader would try the slot.
func (l Bootloader) Good(name slot.Name) bool { return slices.Contains(l.Bootable, name) }

// Bootloader reads the bootloader's state.
func (b *Board) Bootloader() (Bootloader, error) {
	env, err := b.loadBootEnv()
	state := Bootloader{Tries: map[slot.Name]int{RootfsA: env.tries[0], RootfsB: env.tries[1]}}
	for _, each := range env.bootable() {
		state.Bootable = append(state.Bootable, each.rootfs())
		state.Primary = state.Bootable[0]
	}
	return state, err
}

// Booted names the rootfs slot that the board last came up on.
func (b *Board) Booted() slot.Name {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.booted.rootfs()
}
