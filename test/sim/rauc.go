package sim

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
	"pawl/test/sim/sched"
)

const (
	factory   = "factory"
	rescue    = "rescue"
	bootTries = 3
	// lastPoint is where an install stands once RAUC has done all its own work.
	lastPoint simulated.Point = "post-install-handler"
)

var (
	rootSlots = []slot.Name{simulated.RootfsA, simulated.RootfsB, simulated.Rescue, simulated.External}
	appSlots  = [2]slot.Name{simulated.AppfsA, simulated.AppfsB}

	rescueSlots = map[scenario.Rescue]simulated.RescueSlot{scenario.Named: simulated.RescueWithBootname, scenario.Unnamed: simulated.RescueWithoutBootname}
)

func sideOf(root slot.Name) oracle.Side { return oracle.Side(slices.Index(rootSlots, root)) }

// install is one request to RAUC.
type install struct {
	// attempt is empty for an install by hand.
	attempt string
	release *release
	target  slot.Name
	// orphanedAt is when its RAUC died.
	orphanedAt oracle.Tick
}

// installer is a board's RAUC.
type installer struct {
	rauc   *simulated.Device
	driver *process
	// install is under way. queued are the calls that a stalled RAUC has yet to read.
	install *install
	queued  []func()
	stalled bool
	// written is the last install, if it got through all its images.
	written *install
	// latest is the last that began.
	latest          *install
	installedByHand bool
}

func (b *board) raucConfig() simulated.Config {
	config := simulated.Config{
		Compatible: b.compatible(), Old: b.OldRAUC, SkipSame: b.SkipsSame, NoActivate: b.LeavesInactive, Hook: b.runHook,
		Backend: b.backend(), Rescue: rescueSlots[b.Rescue], PreventLateFallback: b.PreventsLateFallback,
		Open: func(location string) (simulated.Bundle, error) { return b.releaseAt(location).bundle, nil },
	}
	if b.Handlers {
		config.PreInstall, config.PostInstall = b.runPreInstall, b.runPostInstall
	}
	return config
}

func (b *board) releaseAt(location string) *release {
	return b.releaseOf(digest.SHA256(path.Base(location)))
}

// drive is the RAUC service. It tells the oracle how far each install really gets.
func (b *board) drive(p *process) {
	for {
		from, _ := b.rauc.At()
		if !b.rauc.Step() {
			p.Wait(sched.Forever)
			continue
		}
		running := b.install
		to, goesOn := b.rauc.At()
		switch {
		case !goesOn:
			p.logf("the install ends after %s", from)
			b.truth.Ended(running.attempt)
			b.install = nil
		case from == simulated.BeforeFirstImage:
			b.written = nil
			b.activated = false
			b.truth.Overwriting(running.attempt)
		case from == simulated.AfterActivation:
			b.activated = true
			b.truth.Activated(running.attempt)
		case to == simulated.BeforeActivation || to == lastPoint:
			b.written = running
			b.truth.Wrote(running.attempt, running.release.version)
		}
		if p.point(scenario.AtInstall).How != scenario.None && b.install == running {
			b.rauc.FailAt(to)
		}
	}
}

// began notes an install that RAUC has taken on.
func (b *board) began(started *install) {
	b.logf("%s rauc: installs release %s for attempt %q", b.id, started.release.version, started.attempt)
	b.install, b.latest, b.installed = started, started, true
	started.target = b.rauc.Target()
	b.truth.HooksAwaited()
	b.truth.Began(started.attempt, sideOf(started.target))
	b.driver.Wake()
}

// installByHand starts an install, unless that would overwrite the only side that boots,
// or the one that BootNext names. Whoever does that is beyond any agent's help.
func (b *board) installByHand(r *release) (began bool) {
	r = b.own(r)
	place := slices.Index(b.rauc.Bootable(), b.rauc.Booted())
	safe := place == 0 || place > 0 && b.backend() != simulated.EFI
	if began = safe && !b.stalled && b.rauc.StartByHand(string(r.artifact.SHA256)) == nil; began {
		b.installedByHand = true
		b.began(&install{release: r})
	}
	return began
}

// activateByHand makes the spare side primary.
func (b *board) activateByHand() {
	hand := b.rauc.Connect(nil)
	defer hand.Close()
	b.rauc.FailReads(false)
	must(0, hand.Mark(context.Background(), rauc.MarkActive, rootSlots[b.truth.Spare()]))
}

func (b *board) killRAUC() {
	if b.install != nil {
		b.install.orphanedAt = b.truth.Now()
	}
	b.truth.InstallerDied()
	b.rauc.KillService()
	b.driver.kill()
	b.install, b.queued, b.stalled = nil, nil, false
}

func (b *board) restartRAUC() {
	if !b.rauc.ServiceRunning() {
		must(0, b.rauc.RestartService())
		b.driver = b.spawn("rauc", b.drive)
	}
}

func (b *board) resumeRAUC() {
	if !b.stalled {
		return
	}
	queued := b.queued
	b.queued, b.stalled = nil, false
	must(0, b.rauc.ResumeService())
	for _, call := range queued {
		call()
	}
	b.driver.Wake()
}

// connection is one process's client of RAUC. Faults can fall between its calls.
type connection struct {
	*simulated.Client
	process *process
}

func (b *board) connect(p *process) connection {
	client := b.rauc.Connect(p.Wake)
	p.onExit = append(p.onExit, client.Close)
	return connection{client, p}
}

// Slots implements rauc.Installer.
func (c connection) Slots(ctx context.Context) (slot.Snapshot, error) {
	snapshot, err := c.Client.Slots(ctx)
	c.process.point(scenario.AtSlots)
	return snapshot, err
}

// beginDispatch notes that the agent may now save an attempt, whether or not RAUC ever hears of it.
func (b *board) beginDispatch() {
	b.stint.Enter(pairs.Dispatched)
	b.truth.MayDispatch()
}

// Install implements rauc.Installer.
func (c connection) Install(ctx context.Context, request rauc.Request) error {
	b := c.process.board
	c.process.point(scenario.AtDispatch)
	asked := &install{attempt: request.Transaction, release: b.releaseAt(request.Location)}
	b.truth.Dispatched(asked.attempt, asked.release.version, b.uptime() >= healthDeadline, b.bootable())
	b.truth.DispatchedInTime(asked.release.version, b.thisStep(), shutIn(b.InstallWindow))
	err := c.call(func() error { return c.Client.Install(ctx, request) }, func(carriedOut bool) {
		// RAUC 1.8 turns down a request that was queued.
		if _, installing := b.rauc.At(); carriedOut && installing {
			b.began(asked)
		} else {
			b.truth.Ended(asked.attempt)
		}
	})
	c.process.point(scenario.AtDispatched)
	return err
}

// Mark implements rauc.Installer.
func (c connection) Mark(ctx context.Context, mark rauc.Mark, name slot.Name) error {
	b := c.process.board
	c.process.point(scenario.AtMark)
	if r := b.running(); name == rauc.BootedSlot && b.isCutOff() {
		b.truth.KeptCutOff(b.bootable())
	} else if name == rauc.BootedSlot && isMisconfigured(r) && !isMisconfigured(b.release(b.content(b.truth.Spare()))) {
		b.truth.KeptMisconfigured(b.bootable())
	}
	err := c.call(func() error { return c.Client.Mark(ctx, mark, name) }, func(carriedOut bool) {
		c.process.logf("marks %s %s: %t; next are %v", name, mark, carriedOut, b.rauc.Bootable())
		if carriedOut {
			b.marked(mark, name)
		}
	})
	c.process.point(scenario.AtMarked)
	return err
}

func isMisconfigured(r *release) bool { return r != nil && r.health == scenario.Misconfigured }

// marked tells the oracle of a mark that RAUC has carried out for the agent.
func (b *board) marked(mark rauc.Mark, name slot.Name) {
	side, asBooted := sideOf(name), name == rauc.BootedSlot
	if asBooted {
		side = sideOf(b.rauc.Booted())
	}
	if mark == rauc.MarkBad {
		b.truth.MarkedBad(side)
		return
	}
	if b.truth.Marked(side); mark == rauc.MarkActive {
		// The agent may take back a fall-back of its own.
		b.activated = side == b.truth.Spare() && !b.truth.Started(side)
		return
	}
	if b.truth.MarkedGood(side, asBooted); asBooted && b.PreventsLateFallback {
		b.truth.MarkedBad(b.truth.Spare())
	}
}

// call makes a call that changes something, and says how it went once RAUC has read it.
func (c connection) call(send func() error, read func(carriedOut bool)) error {
	b := c.process.board
	err := send()
	if !errors.Is(err, context.DeadlineExceeded) {
		read(err == nil)
		return err
	}
	b.queued = append(b.queued, func() { read(b.install == nil) })
	c.process.pause(10 * time.Second)
	return err
}
