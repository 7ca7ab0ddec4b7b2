package simulated

import (
	"fmt"
	"slices"

	"pawl/internal/wire/slot"
)

const bootTries = 3

type side int

const (
	sideA side = iota
	sideB
)

func (s side) other() side      { return sideB - s }
func (s side) bootname() string { return string(rune('A' + s)) }

func (s side) slot(class slot.Class) slot.Name { return slot.Name(fmt.Sprintf("%s.%d", class, s)) }

// classes are in order of name, as the slots of a snapshot are.
var classes = []slot.Class{"appfs", "rootfs"}

// bootloader keeps U-Boot's books: an order, and the tries each side has left.
type bootloader struct {
	order []side
	tries [2]int
}

func (b *bootloader) bootable() []side {
	return slices.DeleteFunc(slices.Clone(b.order), func(each side) bool { return b.tries[each] == 0 })
}

// boot gives every side its tries back once all have run out.
func (b *bootloader) boot() (chosen side, found bool) {
	if len(b.bootable()) == 0 {
		b.tries = [2]int{bootTries, bootTries}
	}
	sides := b.bootable()
	if len(sides) == 0 {
		return 0, false
	}
	b.tries[sides[0]]--
	return sides[0], true
}

// markGood does not bring back a side that markBad took out of the order.
func (b *bootloader) markGood(marked side) { b.tries[marked] = bootTries }

func (b *bootloader) markBad(marked side) {
	b.tries[marked] = 0
	b.order = slices.DeleteFunc(b.order, func(each side) bool { return each == marked })
}

func (b *bootloader) setPrimary(marked side) {
	b.markBad(marked)
	b.markGood(marked)
	b.order = slices.Insert(b.order, 0, marked)
}
