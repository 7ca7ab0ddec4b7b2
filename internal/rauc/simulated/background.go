package simulated

import (
	"context"
	"sync"
	"time"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// Background is a Device whose installs advance by themselves. It is safe for
// concurrent use.
type Background struct {
	mu     sync.Mutex
	device *Device

	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

// Start makes a device that takes one step of an install each pace. Its programs
// run while others use the device, so they too reach it only through Do.
func Start(config Config, pace time.Duration) *Background {
	ctx, stop := context.WithCancel(context.Background())
	b := &Background{wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{})}
	config.Hook, config.PreInstall, config.PostInstall = b.unlocked(config.Hook), b.unlocked(config.PreInstall), b.unlocked(config.PostInstall)
	b.device = New(config)
	go b.drive(ctx, pace)
	return b
}

func (b *Background) unlocked(program Program) Program {
	if program == nil {
		return nil
	}
	return func(call Call) Exit {
		orphaned := call.Orphaned
		call.Orphaned = func() (gone bool) {
			b.Do(func(*Device) { gone = orphaned() })
			return gone
		}
		b.mu.Unlock()
		defer b.mu.Lock()
		return program(call)
	}
}

func (b *Background) drive(ctx context.Context, pace time.Duration) {
	defer close(b.stopped)
	for ctx.Err() == nil {
		b.mu.Lock()
		stepped := b.device.Step()
		b.mu.Unlock()
		wake, due := b.wake, (<-chan time.Time)(nil)
		if stepped {
			wake, due = nil, time.After(pace)
		}
		select {
		case <-wake:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// Do gives use sole use of the device. It must not call Step or Run.
func (b *Background) Do(use func(*Device)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	use(b.device)
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Close waits for a program that is running, and stops the device.
func (b *Background) Close() {
	b.stop()
	<-b.stopped
}

// Connect is Device.Connect, for concurrent use.
func (b *Background) Connect(onChange func()) *SharedClient {
	shared := &SharedClient{background: b}
	b.Do(func(device *Device) { shared.client = device.Connect(onChange) })
	return shared
}

// SharedClient is a Client of a Background.
type SharedClient struct {
	background *Background
	client     *Client
}

var _ rauc.Installer = (*SharedClient)(nil)

// Close is Client.Close.
func (s *SharedClient) Close() { s.background.Do(func(*Device) { s.client.Close() }) }

// System implements rauc.Installer.
func (s *SharedClient) System(ctx context.Context) (system rauc.System, err error) {
	s.background.Do(func(*Device) { system, err = s.client.System(ctx) })
	return system, err
}

// Slots implements rauc.Installer.
func (s *SharedClient) Slots(ctx context.Context) (snapshot slot.Snapshot, err error) {
	s.background.Do(func(*Device) { snapshot, err = s.client.Slots(ctx) })
	return snapshot, err
}

// Inspect implements rauc.Installer.
func (s *SharedClient) Inspect(ctx context.Context, source rauc.Source) (manifest slot.Manifest, err error) {
	s.background.Do(func(*Device) { manifest, err = s.client.Inspect(ctx, source) })
	return manifest, err
}

// Install implements rauc.Installer.
func (s *SharedClient) Install(ctx context.Context, request rauc.Request) (err error) {
	s.background.Do(func(*Device) { err = s.client.Install(ctx, request) })
	return err
}

// Completion implements rauc.Installer.
func (s *SharedClient) Completion(transaction string) (completion rauc.Completion, heard bool) {
	s.background.Do(func(*Device) { completion, heard = s.client.Completion(transaction) })
	return completion, heard
}

// Mark implements rauc.Installer.
func (s *SharedClient) Mark(ctx context.Context, mark rauc.Mark, name slot.Name) (err error) {
	s.background.Do(func(*Device) { err = s.client.Mark(ctx, mark, name) })
	return err
}

// Verify implements rauc.Installer.
func (s *SharedClient) Verify(ctx context.Context, name slot.Name) (err error) {
	s.background.Do(func(*Device) { err = s.client.Verify(ctx, name) })
	return err
}

// Progress implements rauc.Installer.
func (s *SharedClient) Progress(ctx context.Context) (progress rauc.Progress, err error) {
	s.background.Do(func(*Device) { progress, err = s.client.Progress(ctx) })
	return progress, err
}
