package sim

import (
	"context"
	"errors"
	"path"
	"time"

	"pawl/internal/device/agent"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/config"
	"pawl/internal/device/state"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
	"pawl/test/sim/sched"
)

const healthDeadline, linkDeadline = 45 * time.Second, time.Minute

// surroundings are the commands and the bundle cache of one agent.
type surroundings struct {
	*process
	// stepBegan is when the agent's present step did.
	stepBegan oracle.Tick
	// checkedIn is when its last wait for the fleet ended.
	checkedIn oracle.Tick
	// passedBeside is set once this step's health check has passed while the spare side waited to boot.
	passedBeside bool
	// arrivals are when each wanted bundle is in the cache.
	arrivals map[digest.SHA256]time.Duration
}

func (b *board) newAgent(p *process) (*agent.Agent, *surroundings) {
	settings := config.Default()
	settings.RebootCommand, settings.HealthCommand = config.Command{"reboot"}, config.Command{"health"}
	settings.HealthInterval.Duration, settings.HealthDeadline.Duration = 20*time.Second, healthDeadline
	settings.LinkDeadline.Duration, settings.EffectsFile = linkDeadline, ""
	if b.server != nil {
		settings.ImageVersion = b.version() // Stepping stones go by it.
	}
	settings.TimeZone, settings.InstallSchedule, settings.RebootSchedule = "UTC", schedule(b.InstallWindow), schedule(b.RebootWindow)
	if b.Mirrored {
		settings.MirrorDir = mirrorDir
	}
	if b.AsksReady {
		settings.ReadyCommand = config.Command{"ready"}
	}
	if b.AsksAtEveryGate {
		settings.DownloadReadyCommand, settings.RebootReadyCommand = config.Command{"ready"}, config.Command{"ready"}
		settings.MaxDeferral.Duration = 25 * time.Second
	}
	if b.ManualReboot {
		settings.Reboot = config.Manual
	}
	if b.ExternalConfirm {
		settings.Confirm = config.External
	}
	if b.health() == scenario.Misconfigured {
		settings.Mistakes = []config.Mistake{{Why: reason.BadConfig.Because("a setting is misspelt")}}
	}
	var unwritable []slot.Name
	if b.Rescue == scenario.Named {
		unwritable = append(unwritable, simulated.Rescue)
	}
	d, around := p.device(), &surroundings{process: p, arrivals: map[digest.SHA256]time.Duration{}}
	return agent.New(agent.Options{
		Config: settings, Device: d, Installer: b.connect(p), Bundles: around, Received: around.received, Commands: around,
		Stages: stages{p, d.Store, around}, Random: b.noise, NoActivate: b.LeavesInactive, Meanwhile: around.meanwhile,
		ReadOnly: unwritable, BootNext: b.backend() == simulated.EFI || b.backend() == simulated.EFIOrder,
		MarksSparesBad: b.PreventsLateFallback, StatusLasts: !b.LosesStatus,
		CheckSlots: func(slot.Snapshot) error { b.beginDispatch(); return nil },
	}), around
}

// startAgent stands for the service manager and for the loop of agent.Run.
func (b *board) startAgent() {
	b.agent = b.spawn("agent", func(p *process) {
		loop, around := b.newAgent(p)
		standby := b.standbyFor(loop)
		if b.server != nil {
			b.startUplink(p)
			loop.CheckIn = func(context.Context) {
				b.link.flush(p)
				around.checkedIn = b.truth.Now()
			}
			loop.Link = b.link.state
		}
		for {
			p.point(scenario.AtStep)
			around.stepBegan, b.steppedAt, b.blowsAtStep = b.truth.Now(), b.Now(), b.blows
			spare := b.truth.Spare()
			around.passedBeside = false
			wait, err := loop.Step(context.Background())
			if around.passedBeside && err == nil && b.blows == b.blowsAtStep {
				b.truth.Checked(spare, b.wouldBoot())
			}
			b.stepped = b.stepped || err == nil
			wait = standby.After(context.Background(), wait, err)
			if b.link.changed(); err != nil {
				p.logf("the step failed: %v", err)
				p.Task.Sleep(time.Second)
			}
			if wait == 0 {
				wait = sched.Forever
			}
			p.Wait(wait)
		}
	})
	b.agent.onExit = append(b.agent.onExit, func() { b.later(5*time.Second, b.startAgent) })
}

func (b *board) standbyFor(a *agent.Agent) *agent.Standby {
	return &agent.Standby{Agent: a, StatusLasts: func() bool { return !b.LosesStatus }, Confirmed: &b.confirmedFlag}
}

// bootFlag implements agent.BootFlag.
type bootFlag bool

func (f *bootFlag) Raise() error   { *f = true; return nil }
func (f *bootFlag) IsRaised() bool { return bool(*f) }

func (b *board) wakeAgent() {
	if b.agent != nil {
		b.agent.Wake()
	}
}

// Run implements agent.Commands.
func (s *surroundings) Run(_ context.Context, command config.Command, _ ...string) error {
	b := s.board
	if command[0] == "health" {
		err := b.checkHealth(s.process)
		s.passedBeside = err == nil && b.spareWaits() && !b.truth.SpareIsSuperseded()
		return err
	}
	trouble := s.point(scenario.Place(command[0])).How
	if trouble == scenario.Error {
		return errors.New("exit status 1")
	}
	if command[0] == "reboot" {
		if b.truth.Rebooting(b.bootable(), max(s.stepBegan, s.checkedIn), b.thisStep(), shutIn(b.RebootWindow)); b.link.flawless() {
			b.truth.FleetAnswered()
		}
		if trouble == scenario.Slow {
			s.rebootSlowly()
		}
		b.later(2*time.Second, b.rebootOnRequest)
	}
	return nil
}

// rebootSlowly is a reboot_command that takes its time, while the campaign may change.
// If its slot is withdrawn meanwhile, the bootloader may start it all the same.
func (s *surroundings) rebootSlowly() {
	const half = 15 * time.Second
	b := s.board
	blows, troubled := b.blows, b.disk.Full || b.stalled || b.install != nil || !b.rauc.ServiceRunning()
	s.Task.Sleep(half)
	halfway := b.truth.Now()
	s.Task.Sleep(half)
	if troubled || b.blows != blows {
		return
	}
	if b.truth.Undisturbed(halfway); b.truth.SpareIsWithdrawn() && b.BootsWithdrawn {
		b.count("withdrawn slot booted")
		b.activateByHand()
		b.After(0, b.reboot)
		s.Task.Sleep(time.Second)
	}
}

// meanwhile stands for the goroutine that withdraws a slot while the agent waits.
func (s *surroundings) meanwhile(ctx context.Context) (stop func()) {
	const interval = 2 * time.Second
	stopped := false
	beside := s.board.spawn("withdraw", func(p *process) {
		for p.Wait(interval); !stopped; p.Wait(interval) {
			same, _ := s.board.newAgent(p)
			_ = same.Withdraw(ctx) // The next round tries again.
		}
	})
	s.onExit = append(s.onExit, beside.kill)
	return func() {
		if stopped = true; !s.ended && !beside.ended {
			beside.Wake()
			beside.await(s.Task, time.Hour)
		}
	}
}

func (b *board) checkHealth(p *process) error {
	trouble, works := p.point(scenario.AtHealth).How, b.health()
	failsNow := works == scenario.WearsOut && b.wornOut || works == scenario.NeedsColdStart && !b.startedCold
	if works == scenario.Sick || works == scenario.Hangs || failsNow || trouble != scenario.None {
		b.failedCheck = true
		return errors.New("the product does not work")
	}
	if works == scenario.WearsOut {
		b.inThisBoot(10*time.Second+b.upTo(time.Minute), func() {
			b.count("release wears out")
			b.wornOut = true
			b.reboot()
		})
	}
	b.truth.Healthy()
	return nil
}

// confirmOnceHealthy is the product's own service, which runs pawl confirm.
func (b *board) confirmOnceHealthy(service *process) {
	for confirmed := false; !confirmed && (b.storming || b.uptime() < time.Hour); service.pause(20 * time.Second) {
		if b.checkHealth(service) == nil {
			b.spawn("confirm", func(p *process) {
				command, _ := b.newAgent(p)
				_, err := command.Confirm(context.Background())
				if state.IsUnusable(err) {
					_, err = b.standbyFor(command).Confirm(context.Background())
				}
				confirmed = err == nil || reason.Is(err, reason.HealthFailed) || reason.Is(err, reason.RescueSystem)
			}).await(service.Task, time.Hour)
		}
	}
}

// Want implements agent.Bundles.
func (s *surroundings) Want(request download.Request) download.State {
	b := s.board
	if _, wanted := s.arrivals[request.SHA256]; !wanted {
		b.fetches(request.SHA256)
		transfer := b.upTo(b.Download)
		s.arrivals[request.SHA256] = b.Now() + transfer
		b.After(transfer, s.Wake)
	}
	if b.Now() < s.arrivals[request.SHA256] {
		return download.State{}
	}
	return download.State{Path: path.Join("/cache", string(request.SHA256))}
}

// received knows of no part of a bundle, so that a simulated device meets the download's gate every time.
func (*surroundings) received(digest.SHA256) int64 { return 0 }

// Stop implements agent.Bundles. Nothing judges what a simulated transfer costs.
func (*surroundings) Stop() {}

// Keep implements agent.Bundles. The simulated cache has room for everything.
func (*surroundings) Keep(...digest.SHA256) {}
