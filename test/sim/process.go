package sim

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/sim/scenario"
	"pawl/test/sim/sched"
	"pawl/test/simdisk"
)

const stateDir, mirrorDir = "/data/pawl", "/mirror/pawl"

// process is a program on a board. It is also that program's clock.
type process struct {
	*sched.Task
	board *board
	name  string
	files *simdisk.Process
	// onExit is called however it ends.
	onExit []func()
	ended  bool
	// wrote is whether it has changed the disk since it last woke the agent.
	wrote bool
	// mending is set from a failed sync until the write that follows has ended.
	mending bool
	// sheltered is set if no fault strikes it.
	sheltered bool
	// stall is how long it is held up at its next place.
	stall time.Duration
}

// spawn starts a process on a board that has power.
func (b *board) spawn(name string, run func(*process)) *process {
	p := &process{board: b, name: name, files: b.disk.Start()}
	p.files.Before, p.files.Descriptor = p.beforeChange, new(os.File)
	p.files.Wait = func(string) error {
		p.pause(100 * time.Millisecond)
		return nil
	}
	p.Task = b.Go(func(*sched.Task) {
		run(p)
		p.exit()
	})
	b.processes = append(b.processes, p)
	return p
}

func (p *process) kill() {
	if !p.ended {
		p.exit()
		p.Kill()
	}
}

func (p *process) exit() {
	p.ended = true
	p.files.Exit()
	p.board.processes = slices.DeleteFunc(p.board.processes, func(other *process) bool { return other == p })
	p.notify()
	for _, then := range p.onExit {
		then()
	}
}

// notify stands for the agent's watch on the state directory.
func (p *process) notify() {
	if p.wrote && p != p.board.agent {
		p.board.wakeAgent()
	}
	p.wrote = false
}

// await makes a task wait for the process to end, and reports whether it did so in time.
func (p *process) await(waiter *sched.Task, limit time.Duration) bool {
	p.onExit = append(p.onExit, waiter.Wake)
	for deadline := p.board.Now() + limit; !p.ended && p.board.Now() < deadline; {
		waiter.Wait(deadline - p.board.Now())
	}
	return p.ended
}

func (p *process) pause(longest time.Duration) { p.Task.Sleep(p.board.upTo(longest)) }

func (p *process) beforeChange(op simdisk.Op, path string) error {
	// Only a kill in this instant could hide a failed sync from the next reader.
	if p.mending = p.mending && op == simdisk.Write; p.mending {
		return nil
	}
	if p.board.readOnly {
		return syscall.EROFS
	}
	if op == simdisk.Sync && p.board.oneIn(32) {
		p.notify()
	}
	failed := p.point(scenario.AtDisk).How != scenario.None
	p.wrote = p.wrote || op != simdisk.Sync
	if failed {
		p.mending = op == simdisk.Sync
		p.logf("%s of %s fails", op, path)
		return syscall.EIO
	}
	return nil
}

// Now implements clock.Clock.
func (p *process) Now() (clock.Instant, error) {
	b := p.board
	return clock.Instant{
		Boot: b.bootID, UptimeMillis: b.uptime().Milliseconds(), Wall: b.wall().Add(b.skew).Truncate(time.Millisecond), Trusted: b.skew == 0,
	}, nil
}

// Sleep implements clock.Clock.
func (p *process) Sleep(_ context.Context, d time.Duration) error {
	p.Task.Sleep(d)
	return nil
}

// device opens the state as each of Pawl's programs does.
func (p *process) device() *device.Device {
	b := p.board
	options := state.Options{
		Dir: stateDir, MirrorDir: b.secondDir(), Device: b.id, FS: p.files, Clock: p, Random: b.noise,
		Trust:     func() (*statement.Trust, error) { return &b.epochs[0], nil },
		StillRuns: func(tag effect.Tag) bool { return b.tagged[tag] },
		OnLog: func(entry reason.Entry) {
			p.logf("%s: %s", entry.Decision, entry.Text)
			b.hear(entry)
		},
	}
	return &device.Device{
		Store: state.Open(options), Clock: p, RequireHeardIntent: b.server != nil && !b.Mirrored,
		Slots:      func(context.Context) []slot.Slot { return append(b.slots(), b.rauc.ReadStatusFile()...) },
		Compatible: func(context.Context) string { return "" },
	}
}

func (p *process) logf(format string, args ...any) {
	if p.board.Trace != nil {
		p.board.logf("%s %s: "+format, append([]any{p.board.id, p.name}, args...)...)
	}
}
