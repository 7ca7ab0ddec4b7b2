package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
	"pawl/test/sim/sched"
	"pawl/test/simdisk"
)

// secondBoard is the compatible of some devices in a fleet.
const secondBoard = "pawl-rig-2"

// board is one simulated device.
type board struct {
	*world
	scenario.Device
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
	// startedCold is whether the power has failed under one that needs that.
	startedCold bool
	// received are the statements that have reached the board.
	received []*signedStatement

	booting
	// skew is how wrong the clock is. The kernel vouches only for a right one.
	skew      time.Duration
	processes []*process
	agent     *process
	// steppedAt and blowsAtStep are from the start of the agent's present step.
	steppedAt   time.Duration
	blowsAtStep int
	// troubles are what is to go wrong next at each place.
	troubles map[scenario.Place][]scenario.Fail
	// blows counts the faults that have struck it, so that a checker can tell a quiet spell.
	blows int
	// stint is the state of its latest attempt, and what has happened in it.
	stint pairs.Stint
	// oldData is what the data partition goes back to.
	oldData map[string][]byte
	// unnamed are the releases that an operator has left out of a lost ledger's past.
	unnamed []*release
	// wiped is whether the board has ever been without state in the storm, when a hook may find no log to write to.
	wiped bool
	// logLost is whether a new log may be told again of the last commit.
	logLost bool
}

func (w *world) addBoard(made scenario.Device) {
	b := &board{world: w, Device: made, id: statement.DeviceID(made.ID), disk: simdisk.New(w.sectors), truth: oracle.New(w.fail)}
	// RAUC 1.8 has no prevent-late-fallback, and itself activates a torn slot that it takes for the same.
	b.SkipsSame, b.PreventsLateFallback = b.SkipsSame && !b.OldRAUC, b.PreventsLateFallback && !b.OldRAUC
	b.Bootloader = cmp.Or(b.Bootloader, string(simulated.UBoot))
	w.tally("board with " + b.Bootloader)
	b.rauc = simulated.New(b.raucConfig())
	b.tagged, b.cachedAbsent = map[effect.Tag]bool{}, map[string]bool{}
	b.remembered, b.pending, b.troubles = map[string]time.Duration{}, map[oracle.Deed]int{}, map[scenario.Place][]scenario.Fail{}
	w.boards = append(w.boards, b)
}

// board is nil if there is none with this id.
func (w *world) board(id string) *board {
	if i := slices.IndexFunc(w.boards, func(b *board) bool { return b.ID == id }); i >= 0 {
		return w.boards[i]
	}
	return nil
}

func (b *board) backend() simulated.Backend { return simulated.Backend(b.Bootloader) }

// compatible is empty for the usual board.
func (b *board) compatible() string {
	if b.SecondBoard {
		return secondBoard
	}
	return ""
}

// switchOn reports whether the board was still off.
func (b *board) switchOn() (wasOff bool) {
	if wasOff, b.Off = b.Off, false; wasOff {
		b.wiped = b.Enrols
		b.Go(b.provision)
	}
	return wasOff
}

// provision starts the board after pawl init, or leaves that to its fleet.
func (b *board) provision(task *sched.Task) {
	enrols := b.server != nil && b.Enrols
	if enrols {
		b.truth.OrderingLost()
		b.truth.LedgerLost()
	}
	b.spawn("factory", func(p *process) {
		p.sheltered = true
		if d := p.device(); enrols {
			must(0, d.Store.MakeDirs())
		} else {
			must(0, d.Init(context.Background(), b.id, &b.epochs[0]))
		}
	}).await(task, time.Hour)
	b.start()
	task.Sleep(10 * time.Second)
	b.copyData()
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

// health is what is wrong with the release that runs.
func (b *board) health() scenario.Health { return cmp.Or(b.running(), new(release)).health }
