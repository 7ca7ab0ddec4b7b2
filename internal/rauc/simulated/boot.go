package simulated

import (
	"errors"
	"slices"

	"pawl/internal/wire/slot"
)

// PowerCut stops everything, and drops a hold. Reboot brings the device up.
func (d *Device) PowerCut() {
	d.stop()
	if volatile, is := d.bootloader.(*tryOnce); is {
		volatile.try = noSide
	}
}

func (d *Device) stop() {
	d.KillService()
	d.powered, d.holdAt, d.failAt = false, "", nil
}

// Reboot resets the device and boots the primary slot, which costs it one try. It
// fails with ErrNothingBoots if there is none.
func (d *Device) Reboot() error {
	d.stop()
	chosen := d.bootloader.boot()
	if chosen == noSide {
		return ErrNothingBoots
	}
	d.powerOn(chosen)
	return nil
}

// FallBack resets the device and boots as if the primary slot had hung on all of
// its tries.
func (d *Device) FallBack() error {
	d.stop()
	if queue, trial := d.bootloader.queue(), d.bootloader.clone(); len(queue) > 1 {
		for range bootTries {
			if trial.boot(); first(trial.queue()) != queue[0] {
				d.bootloader = trial
				return d.Reboot()
			}
		}
	}
	return errors.New("the bootloader has no slot to fall back to")
}

// BootInto resets the device and boots a rootfs slot, Rescue or External, as from the
// boot menu. GRUB's script has run by then, and has spent the primary's try.
func (d *Device) BootInto(name slot.Name) {
	d.stop()
	chosen := side(slices.Index(roots, name))
	switch loader := d.bootloader.(type) {
	case *grub:
		loader.boot()
	case *tryOnce:
		loader.started, loader.try = chosen, noSide
	}
	d.powerOn(chosen)
}

func (d *Device) powerOn(chosen side) {
	d.booted, d.powered = chosen, true
	d.boots++
	d.startService()
}

// FailReads makes every read of the bootloader fail, until it is called with false.
// Marks still work, except for those that RAUC begins with a read.
func (d *Device) FailReads(fail bool) { d.unreadable = fail }

// Booted names the slot that the device last came up on.
func (d *Device) Booted() slot.Name { return d.booted.root() }

// Boots counts the boots, the first included.
func (d *Device) Boots() int { return d.boots }

// Bootable lists the slots that have a try, in boot order, whatever RAUC reads.
func (d *Device) Bootable() (names []slot.Name) {
	for _, each := range d.bootloader.queue() {
		names = append(names, each.root())
	}
	return names
}

// WouldBoot lists the slots that reset after reset would start if none of them came
// up, until the bootloader finds nothing.
func (d *Device) WouldBoot() (names []slot.Name) {
	trial := d.bootloader.clone()
	for range len(roots) * bootTries {
		chosen := trial.boot()
		if chosen == noSide {
			break
		}
		if !slices.Contains(names, chosen.root()) {
			names = append(names, chosen.root())
		}
	}
	return names
}
