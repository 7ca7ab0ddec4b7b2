package simulated

import (
	"errors"
	"slices"
	"strconv"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// Backend is one of RAUC's bootloader backends, with a bootloader to match.
type Backend string

// The backends that package rig has too, under the same names.
const (
	UBoot Backend = "uboot"
	GRUB  Backend = "grub"
	EFI   Backend = "efi"
	// EFIOrder is EFI with efi-use-bootnext=false.
	EFIOrder Backend = "efi-order"
	Barebox  Backend = "barebox"
	TryOnce  Backend = "try-once"
)

// Backends lists them all.
var Backends = []Backend{UBoot, GRUB, EFI, EFIOrder, Barebox, TryOnce}

// ErrNothingBoots means that the bootloader found no slot, and the device stays off.
var ErrNothingBoots = errors.New("the bootloader has no slot to boot")

var errUnreadable = errors.New("the bootloader's tool failed with exit code 1")

const bootTries = 3

// side is a system that can run.
type side int

const (
	sideA side = iota
	sideB
	sideRescue
	// sideExternal is outside the slots, and no bootloader knows it.
	sideExternal
	noSide side = -1
)

func (s side) other() side      { return sideB - s }
func (s side) bootname() string { return [...]string{"A", "B", "E", string(External)}[s] }

func (s side) slot(class slot.Class) slot.Name {
	return slot.Name(string(class) + "." + strconv.Itoa(int(s)))
}

var roots = []slot.Name{RootfsA, RootfsB, Rescue, External}

func (s side) root() slot.Name { return roots[s] }

// classes are those of sides A and B, in order of name as the slots of a snapshot are.
var classes = []slot.Class{"appfs", "rootfs"}

// bootloader is a backend of RAUC together with the firmware that acts on it.
type bootloader interface {
	// good and primary are what RAUC reads.
	good(side) bool
	primary() side
	// mark is what RAUC writes. Some marks begin with a read.
	mark(mark rauc.Mark, marked side, readable bool) error

	// queue lists the sides that have a try, in the order that they would get it.
	queue() []side
	// boot chooses a side, or noSide, and records what it has to.
	boot() side
	clone() bootloader
}

// newBootloader makes one that starts side A, and has B as well where it can.
func newBootloader(backend Backend, named []side) bootloader {
	order, tries := []side{sideA, sideB}, perSide{bootTries, bootTries}
	switch backend {
	case GRUB:
		return &grub{order: order, named: named, ok: perSide{1, 1}}
	case EFI, EFIOrder:
		return &efi{order: order, next: noSide, useBootNext: backend == EFI}
	case Barebox:
		return &barebox{priority: perSide{primaryPriority, otherPriority}, tries: tries}
	case TryOnce:
		return &tryOnce{try: noSide}
	default:
		return &uboot{order: order, named: named, tries: tries}
	}
}

// perSide has a number for each side that a bootloader can know.
type perSide [sideExternal]int

// The orders are never changed in place, so that a clone can share them.

func only(order []side, wanted func(side) bool) []side {
	return slices.DeleteFunc(slices.Clone(order), func(each side) bool { return !wanted(each) })
}

func without(order []side, unwanted side) []side {
	return only(order, func(each side) bool { return each != unwanted })
}

func ledBy(leader side, order []side) []side {
	return append([]side{leader}, without(order, leader)...)
}

func first(order []side) side {
	if len(order) == 0 {
		return noSide
	}
	return order[0]
}
