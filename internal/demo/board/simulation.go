package board

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"pawl/internal/device/agent"
	"pawl/internal/device/config"
	"pawl/internal/device/host"
	"pawl/internal/device/watch"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/test/rig"
)

// simulation is a board with a SIMULATED RAUC. Its agent runs in this process,
// and logs to slog's default logger; its hooks are processes.
type simulation struct {
	board  *Board
	device *simulated.Background

	// The agent and the hooks of one boot end with its context.
	mu        sync.Mutex
	bootCtx   context.Context
	switchOff context.CancelFunc
	running   sync.WaitGroup
}

func newSimulation(b *Board) *simulation {
	s := &simulation{board: b}
	s.switchOn()
	s.device = simulated.Start(simulated.Config{
		Compatible: Compatible, MountPrefix: b.Path("mnt"), Mount: simulated.Bundle.Unpack, Hook: s.runHook,
	}, b.options.Pace)
	return s
}

func (s *simulation) switchOn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bootCtx, s.switchOff = context.WithCancel(context.Background())
}

// start runs work in the present boot, unless that has ended, and says when it is done.
func (s *simulation) start(work func(context.Context)) (done <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, finished := s.bootCtx, make(chan struct{})
	if ctx.Err() != nil {
		close(finished)
		return finished
	}
	s.running.Go(func() {
		defer close(finished)
		work(ctx)
	})
	return finished
}

func (s *simulation) runHook(call simulated.Call) simulated.Exit {
	exit := simulated.Exit{Code: 1}
	<-s.start(func(ctx context.Context) { exit = simulated.Exec(ctx, simulated.HookFile, s.env(), s.board.log)(call) })
	return exit
}

func (s *simulation) connect(onChange func()) rauc.Connection { return s.device.Connect(onChange) }

func (s *simulation) startAgent() error {
	// config.Load would let this process's PAWL_STATE_DIR lead to a real device's state.
	content, readErr := os.ReadFile(s.board.Path(configFile))
	settings, err := config.Parse(s.board.Path(configFile), content)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	s.start(func(ctx context.Context) {
		options := agent.RunOptions{Version: cmdline.Version(), Stderr: s.board.log}
		if err := agent.Run(ctx, &host.Host{Config: settings, Connect: s.connect}, options); err != nil {
			fmt.Fprintln(s.board.log, "the agent has stopped:", err)
		}
	})
	return nil
}

func (s *simulation) installByHand(ctx context.Context, bundle string) error {
	changed, request := watch.NewSignal(), rauc.Request{Source: rauc.Source{Location: bundle}, Transaction: rig.NewUUID()}
	client := s.connect(changed.Raise)
	defer client.Close()
	if err := client.Install(ctx, request); err != nil {
		return err
	}
	select {
	case <-changed:
	case <-ctx.Done():
	}
	if completion, _ := client.Completion(request.Transaction); !completion.Succeeded {
		return fmt.Errorf("the install did not succeed: %s", completion.Error)
	}
	return nil
}

func (s *simulation) powerCut() {
	// In one step, so that neither RAUC nor the agent sees the other go.
	s.device.Do(func(device *simulated.Device) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.switchOff()
		device.PowerCut()
	})
	s.running.Wait()
}

func (s *simulation) boot(hangs bool) (err error) {
	s.switchOn()
	boot := (*simulated.Device).Reboot
	if hangs {
		boot = (*simulated.Device).FallBack
	}
	s.device.Do(func(device *simulated.Device) { err = boot(device) })
	return err
}

func (s *simulation) bootedImage() (image string, _ error) {
	s.device.Do(func(device *simulated.Device) { image = device.SlotContent(device.Booted()) })
	return image, nil
}

func (s *simulation) primaryImage() (image string, err error) {
	s.device.Do(func(device *simulated.Device) {
		if order := device.WouldBoot(); len(order) > 0 {
			image = device.SlotContent(order[0])
		} else {
			err = simulated.ErrNothingBoots
		}
	})
	return image, err
}

func (s *simulation) installsStarted() (count int) {
	s.device.Do(func(device *simulated.Device) { count = device.InstallsStarted() })
	return count
}

// env names a bus that does not exist, to keep commands from this machine's own RAUC.
func (s *simulation) env() []string {
	return slices.Concat(os.Environ(), s.board.variables(), []string{"DBUS_SYSTEM_BUS_ADDRESS=unix:abstract=pawl-no-bus-" + rig.NewUUID()})
}

func (s *simulation) close() {
	s.powerCut()
	s.device.Close()
}
