package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"pawl/internal/device/effect"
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

	Backend simulated.Backend
	Rescue  simulated.RescueSlot
	// IgnoresFallBack is a bootloader that starts a failing side again, whatever RAUC has marked.
	IgnoresFallBack, PreventsLateFallback bool
}

// origin is how a board differs from the others of its fleet.
type origin struct {
	// Compatible is empty for the usual board, and Flashed for a factory image that is no release.
	Compatible, Flashed string
	// Late is switched on only during the storm. Unholdable says of itself what the first release of Pawl did.
	Late, Unholdable bool
}

// board is one simulated device.
type board struct {
	*world
	traits
	origin
	id    statement.DeviceID
	truth *oracle.Device
	disk  *simdisk.Disk
	installer
	targets
	// server and link are nil on a board that has no fleet.
	server *server
	link   *link
	// linkRepaired is whether a visitor has made every release reach the fleet.
	linkRepaired bool
	// wornOut is whether a release that wears out has done so here.
	wornOut bool
	// received are the statements that have reached the board.
	received []*signedStatement

	booting
	// skew is how wrong the clock is. The kernel vouches only for a right one.
	skew      time.Duration
	processes []*process
	agent     *process
	// backups are earlier contents of the state's files.
	backups map[string][]byte
	// unnamed are the releases that an operator has left out of a lost ledger's past.
	unnamed []*release
	// wiped is whether the board has ever been without state in the storm, when a hook may find no log to write to.
	wiped bool
}

func (w *world) addBoard(made origin) *board {
	b := &board{world: w, origin: made, id: statement.DeviceID(fmt.Sprintf("gw-%d", len(w.boards)+1)), disk: simdisk.New(w.random), truth: oracle.New(w.fail)}
	b.traits = traits{
		Mirrored: w.oneIn(2), OldRAUC: w.oneIn(4), LeavesInactive: w.oneIn(6), Handlers: w.oneIn(4),
		ManualReboot: w.oneIn(8), ExternalConfirm: w.oneIn(8), AsksReady: w.oneIn(4), NoRTC: w.oneIn(2),
		Backend: pick(w, simulated.Backends...), Rescue: pick(w, 0, simulated.RescueWithBootname, simulated.RescueWithoutBootname),
		IgnoresFallBack: w.oneIn(10),
	}
	// RAUC 1.8 itself activates a torn slot that it takes for the same.
	b.SkipsSame = !b.OldRAUC && w.oneIn(4)
	b.PreventsLateFallback = !b.OldRAUC && w.oneIn(4)
	w.tally["board with "+string(b.Backend)]++
	b.rauc = simulated.New(b.raucConfig())
	b.tagged = map[effect.Tag]bool{}
	b.cachedAbsent = map[string]bool{}
	b.remembered, b.pending, b.backups = map[string]time.Duration{}, map[oracle.Deed]int{}, map[string][]byte{}
	w.boards = append(w.boards, b)
	w.logf("%s is %+v %+v", b.id, b.traits, b.origin)
	return b
}

func (w *world) board(id statement.DeviceID) *board {
	return w.boards[slices.IndexFunc(w.boards, func(b *board) bool { return b.id == id })]
}

// provision starts the board after pawl init, or leaves that to its fleet.
func (b *board) provision(task *sched.Task) {
	enrols := b.server != nil && b.oneIn(2)
	if enrols {
		b.truth.OrderingLost()
		b.truth.LedgerLost()
		b.wiped = b.Late
	}
	b.spawn("factory", func(p *process) {
		p.sheltered = true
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

// later does something after a while, unless the boot has ended by then.
func (b *board) later(longest time.Duration, do func()) { b.inThisBoot(b.upTo(longest), do) }

func (b *board) inThisBoot(delay time.Duration, do func()) {
	boot := b.bootID
	b.After(delay, func() {
		if b.powered && b.bootID == boot {
			do()
		}
	})
}

// content is the version that a side really holds.
func (b *board) content(side oracle.Side) string {
	if side >= oracle.Rescue {
		return rescue
	}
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

// version is what the running system calls itself.
func (b *board) version() string {
	version, _ := b.truth.Runs()
	if version == factory {
		return cmp.Or(b.Flashed, factory)
	}
	return version
}

// running is nil for the factory image and for a rescue system.
func (b *board) running() *release {
	version, _ := b.truth.Runs()
	return b.release(version)
}
