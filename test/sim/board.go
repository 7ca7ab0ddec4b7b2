package sim

import (
	"context"
	"fmt"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/sched"
	"pawl/test/simdisk"
)

// traits are how a board is built and configured.
type traits struct {
	Mirrored, OldRAUC, SkipsSame, LeavesInactive, Handlers bool
	ManualReboot, ExternalConfirm, AsksReady, NoRTC        bool
}

// board is one simulated device.
type board struct {
	*world
	traits
	id    statement.DeviceID
	truth *oracle.Device
	disk  *simdisk.Disk
	installer
	targets
	// server and link are nil on a board that has no fleet.
	server *server
	link   *link
	// received are the statements that have reached the board.
	received []*signedStatement

	powered  bool
	bootID   clock.BootID
	bootedAt time.Duration
	hangs    int
	// skew is how wrong the clock is. The kernel vouches only for a right one.
	skew      time.Duration
	processes []*process
	agent     *process
	// backups are earlier contents of the state's files.
	backups map[string][]byte
	// wiped is whether all of the state was ever removed, after which a hook may find no log to write to.
	wiped bool
}

func (w *world) addBoard() *board {
	b := &board{world: w, id: statement.DeviceID(fmt.Sprintf("gw-%d", len(w.boards)+1)), disk: simdisk.New(w.random), truth: oracle.New(w.fail)}
	b.traits = traits{
		Mirrored: w.oneIn(2), OldRAUC: w.oneIn(4), LeavesInactive: w.oneIn(6), Handlers: w.oneIn(4),
		ManualReboot: w.oneIn(8), ExternalConfirm: w.oneIn(8), AsksReady: w.oneIn(4), NoRTC: w.oneIn(2),
	}
	// RAUC 1.8 itself activates a torn slot that it takes for the same.
	b.SkipsSame = !b.OldRAUC && w.oneIn(4)
	b.rauc = simulated.New(b.raucConfig())
	b.tagged = map[effect.Tag]bool{}
	b.cachedAbsent = map[string]bool{}
	b.remembered, b.pending, b.backups = map[string]time.Duration{}, map[oracle.Deed]int{}, map[string][]byte{}
	w.boards = append(w.boards, b)
	w.logf("%s is %+v", b.id, b.traits)
	return b
}

// provision starts the board after pawl init, or leaves that to its fleet.
func (b *board) provision(task *sched.Task) {
	enrols := b.server != nil && b.oneIn(2)
	if enrols {
		b.truth.OrderingLost()
		b.truth.LedgerLost()
	}
	b.spawn("factory", func(p *process) {
		if d := p.device(); enrols {
			must(0, d.Store.MakeDirs())
		} else {
			must(0, d.Init(context.Background(), b.id, &b.epochs[0]))
		}
	}).await(task, time.Hour)
	if b.start(); b.server != nil {
		task.Sleep(10 * time.Second)
	}
}

func (b *board) secondDir() string {
	if b.Mirrored {
		return mirrorDir
	}
	return stateDir
}

func (b *board) uptime() time.Duration { return b.Now() - b.bootedAt }

// powerOff stops everything at once, and boots again after a while.
func (b *board) powerOff(outage time.Duration) {
	if !b.powered {
		return
	}
	b.powered = false
	b.disk.PowerCut()
	b.killRAUC()
	for len(b.processes) > 0 {
		b.processes[0].kill()
	}
	b.afterPowerCut()
	b.After(outage, func() {
		// Such a clock goes on from the last time that it saved.
		if b.NoRTC {
			b.skew -= outage
		}
		b.boot()
	})
}

func (b *board) reboot() { b.powerOff(b.upTo(10 * time.Second)) }

func (b *board) boot() {
	if err := b.rauc.Reboot(); err != nil {
		b.truth.Require(false, oracle.LostFallback, "%v", err)
		return
	}
	b.start()
}

func (b *board) start() {
	side := sideOf(b.rauc.Booted())
	b.logf("%s boots side %d, release %s", b.id, side, b.content(side))
	b.truth.Booted(side, b.content(side))
	if r := b.running(); r != nil && r.health == hangs && b.hangs < bootTries {
		b.hangs++
		b.After(b.upTo(10*time.Second), b.boot)
		return
	}
	b.powered, b.hangs, b.bootedAt = true, 0, b.Now()
	b.bootID = clock.BootID(fmt.Sprint("boot-", b.rauc.Boots()))
	b.later(time.Minute, func() { b.skew = 0 })
	b.driver = b.spawn("rauc", b.drive)
	b.startAgent()
	if b.ExternalConfirm {
		b.spawn("service", b.confirmOnceHealthy)
	}
}

// later does something after a while, unless the boot has ended by then.
func (b *board) later(longest time.Duration, do func()) {
	boot := b.bootID
	b.After(b.upTo(longest), func() {
		if b.powered && b.bootID == boot {
			do()
		}
	})
}

// content is the version that a side really holds.
func (b *board) content(side oracle.Side) string {
	rootfs, appfs := b.rauc.SlotContent(rootSlots[side]), b.rauc.SlotContent(appSlots[side])
	if rootfs == factory && appfs == factory {
		return factory
	}
	for _, r := range b.releases {
		if rootfs == "rootfs "+r.version && appfs == "appfs "+r.version {
			return r.version
		}
	}
	return oracle.Torn
}

// running is nil for the factory image.
func (b *board) running() *release {
	version, _ := b.truth.Runs()
	return b.release(version)
}
