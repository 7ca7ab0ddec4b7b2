package sim

import (
	"fmt"
	"slices"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/slot"
	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// This file takes a board from one boot to the next, and is its owner at the boot menu.

const (
	// longestMisread is how long the bootloader's reads fail at a time.
	longestMisread = 4 * time.Second
	// longestRescue is how long an owner leaves a rescue system running.
	longestRescue = 2 * time.Minute
)

// booting is what a board keeps about its boots.
type booting struct {
	powered  bool
	bootID   clock.BootID
	bootedAt time.Duration
	hangs    int
	// chosen is what boots next whatever the bootloader's state, if anything does.
	chosen slot.Name
	// activated is whether RAUC has made a newly written side primary in this boot.
	activated bool
	// installed is whether it has begun an install in this boot.
	installed bool
	// readOnly is set while the state takes no writes.
	readOnly bool
	// stepped is whether the agent has finished a step, and so logged all that an earlier boot decided.
	stepped bool
	// failedCheck is whether the health check has failed in this boot.
	failedCheck   bool
	confirmedFlag bootFlag
}

func (b *board) uptime() time.Duration { return b.Now() - b.bootedAt }

func sidesOf(names []slot.Name) (sides []oracle.Side) {
	for _, name := range names {
		sides = append(sides, sideOf(name))
	}
	return sides
}

func (b *board) bootable() []oracle.Side { return sidesOf(b.rauc.Bootable()) }

func (b *board) wouldBoot() []oracle.Side {
	if b.backend() == simulated.EFIOrder {
		// It never leaves a side that hangs, whatever the agent does. It does pass over one that it cannot load.
		return b.bootable()
	}
	return sidesOf(b.rauc.WouldBoot())
}

func (b *board) cutPower(outage time.Duration) {
	if b.powered {
		if b.health() == scenario.NeedsColdStart && b.failedCheck {
			b.startedCold = true
			b.ignoreFallBack()
		}
		b.rauc.PowerCut()
		b.stop(outage)
	}
}

func (b *board) reboot() {
	if b.powered {
		b.stop(b.upTo(10 * time.Second))
	}
}

// stop ends everything at once, and boots again after a while.
func (b *board) stop(outage time.Duration) {
	b.powered = false
	b.truth.PoweredOff(b.wouldBoot())
	b.disk.PowerCut()
	b.killRAUC()
	for len(b.processes) > 0 {
		b.processes[0].kill()
	}
	b.After(outage, func() {
		// Such a clock goes on from the last time that it saved.
		if b.NoRTC {
			b.skew -= outage
		}
		b.boot()
	})
}

// bootFromMenu is an owner who starts a rescue system, or the other side if that has run before.
func (b *board) bootFromMenu(other bool) {
	b.chosen = simulated.External
	if spare := b.truth.Spare(); b.truth.Started(spare) && b.install == nil && other {
		b.chosen = rootSlots[spare]
	} else if b.Rescue != "" {
		b.chosen = simulated.Rescue
	}
	b.reboot()
}

func (b *board) boot() {
	if b.chosen != "" {
		b.rauc.BootInto(b.chosen)
	} else if b.rauc.Reboot() != nil || b.truth.MayBootTorn() && b.content(sideOf(b.rauc.Booted())) == oracle.Torn {
		// The checkers have had their say when the power failed.
		b.count("owner called to the boot menu")
		b.rauc.BootInto(b.lastResort())
	}
	b.chosen = ""
	b.start()
}

func (b *board) lastResort() slot.Name {
	for _, side := range []oracle.Side{1 - b.truth.Spare(), b.truth.Spare()} {
		if b.truth.Started(side) {
			return rootSlots[side]
		}
	}
	return simulated.External
}

func (b *board) start() {
	side := sideOf(b.rauc.Booted())
	b.logf("%s boots side %d, release %s; next are %v", b.id, side, b.content(side), b.rauc.Bootable())
	if b.stint.State == pairs.Written && side == b.truth.Spare() {
		b.stint.Enter(pairs.OnTrial)
	}
	b.truth.Booted(side, b.content(side))
	if b.health() == scenario.Hangs && b.hangs < bootTries {
		b.hangs++
		b.After(b.upTo(10*time.Second), b.boot)
		return
	}
	b.booting = booting{powered: true, bootedAt: b.Now(), bootID: clock.BootID(fmt.Sprint("boot-", b.rauc.Boots()))}
	b.truth.CameUp(b.wouldBoot())
	b.rauc.FailReads(false)
	b.reach(scenario.AtBoot, nil)
	if b.truth.InRescue() {
		b.later(longestRescue, b.reboot)
	}
	b.later(time.Minute, func() { b.skew = 0 })
	b.driver = b.spawn("rauc", b.drive)
	b.startAgent()
	if b.ExternalConfirm {
		b.spawn("service", b.confirmOnceHealthy)
	}
}

func (b *board) failReads() {
	b.rauc.FailReads(true)
	b.later(longestMisread, func() { b.rauc.FailReads(false) })
}

// freezeState is a data partition that is read-only until it is repaired. If it is so from the boot, the slot must be marked all the same.
func (b *board) freezeState(length time.Duration) {
	const ample = 30 * time.Second
	b.readOnly = true
	b.inThisBoot(length, func() {
		b.readOnly = false
		b.wakeAgent()
	})
	if blows := b.blows; b.uptime() == 0 && length >= ample {
		b.inThisBoot(ample, func() {
			if b.blows == blows && !b.failedCheck {
				b.truth.HadTimeToMark()
			}
		})
	}
}

// rebootOnRequest is what reboot_command sets off.
func (b *board) rebootOnRequest() {
	b.ignoreFallBack()
	b.reboot()
}

func (b *board) ignoreFallBack() {
	if b.IgnoresFallBack && b.health() != scenario.Sound && !b.installed {
		b.count("fall-back that does not take")
		b.chosen = b.rauc.Booted()
	}
}

// spareWaits reports whether the spare side was activated in this boot, and boots next.
func (b *board) spareWaits() bool {
	return b.activated && b.install == nil && slices.Index(b.bootable(), b.truth.Spare()) == 0
}
