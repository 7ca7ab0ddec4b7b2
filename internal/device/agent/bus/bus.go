// Package bus shows the agent to the product's application, on the system bus.
//
// It is a view: its properties are read from the saved status, and its methods are
// the functions behind pawl approve, confirm and check-in. Who may use it is for the
// bus's policy to say. Nothing in the agent depends on it.
package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/device/watch"
	"pawl/internal/platform/logline"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// Name is the agent's name on the bus, and that of its interface.
	Name = "org.pawl.Agent1"
	// Path is its one object.
	Path = "/org/pawl/Agent1"

	daemon = "org.freedesktop.DBus"

	// busTimeout is how long the bus may take to answer before it counts as lost.
	busTimeout = 30 * time.Second
	// rebootTimeout is the most that a bus can delay a reboot.
	rebootTimeout = 2 * time.Second
	// The pause before the next try at the bus doubles between these.
	minRetry, maxRetry = 250 * time.Millisecond, 32 * time.Second
)

// Device is what the bus shows and does. Its functions must be safe for concurrent use.
type Device struct {
	Status func(context.Context) (protocol.Status, error)
	// CachedBytes is how much of a bundle has been downloaded.
	CachedBytes func(digest.SHA256) int64
	// Writing asks RAUC how far its install has come.
	Writing func(context.Context) (rauc.Progress, error)

	Approve func(ctx context.Context, generation statement.Generation, by string) (reason.Entry, error)
	Confirm func(context.Context) (reason.Entry, error)
	CheckIn func(context.Context) error
}

// Service is the agent's object on the bus. It is safe for concurrent use.
type Service struct {
	device  Device
	changed watch.Signal
	reboots chan rebootNotice

	// calls is held for reading by each call that changes the device, so that Run can wait for them.
	calls sync.RWMutex

	// reading orders the readings of the device, and so the signals. It guards what the last of them left.
	reading   sync.Mutex
	conn      *dbus.Conn
	status    *protocol.Status
	failed    bool
	installed rauc.Progress
	signalled time.Time

	// mu guards the rest. shown is written under both locks.
	mu        sync.Mutex
	shown     properties
	inspected inspection
}

// rebootNotice has its channel closed once the bus has passed it on.
type rebootNotice struct {
	purpose string
	passed  chan struct{}
}

// New makes a service. It touches nothing.
func New(device Device) *Service {
	return &Service{device: device, changed: watch.NewSignal(), reboots: make(chan rebootNotice)}
}

// Changed says that the status may have changed. It never blocks.
func (s *Service) Changed() { s.changed.Raise() }

// Inspected tells the version in a bundle's manifest, which no record has before the install.
func (s *Service) Inspected(bundle digest.SHA256, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inspected = inspection{bundle, version}
}

// BeforeReboot returns once the bus has the signal Rebooting, or has had its time.
func (s *Service) BeforeReboot(fallBack bool) {
	notice, late := rebootNotice{"update", make(chan struct{})}, time.After(rebootTimeout)
	if fallBack {
		notice.purpose = "fall-back"
	}
	select {
	case s.reboots <- notice:
	case <-late:
		return
	}
	select {
	case <-notice.passed:
	case <-late:
	}
}

// Run serves on the bus at address until the context ends, and comes back whenever it has lost it.
func (s *Service) Run(ctx context.Context, address string) {
	var said string
	for pause := minRetry; ctx.Err() == nil; pause = min(2*pause, maxRetry) {
		conn, err := s.connect(ctx, address)
		if err == nil {
			logline.Info("applications can reach the agent", "name", Name)
			said, pause = "", minRetry
			err = s.serve(conn)
			_ = conn.Close()
		}
		// The words of one fault can differ from try to try, but its remedy does not.
		if cause := reason.Of(err); ctx.Err() == nil && cause.Next != said {
			said = cause.Next
			logline.Warn("no application can reach the agent", "cause", cause.Text, "next", cause.Next)
		}
		s.wait(ctx, pause)
	}
	s.calls.Lock() // Waits for the calls that have begun.
	defer s.calls.Unlock()
}

// wait lets a reboot pass at once, since there is nobody to tell.
func (s *Service) wait(ctx context.Context, pause time.Duration) {
	for over := time.After(pause); ; {
		select {
		case notice := <-s.reboots:
			close(notice.passed)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}

// connect returns a connection that owns the name, and ends with the context.
func (s *Service) connect(ctx context.Context, address string) (*dbus.Conn, error) {
	target := &object{service: s, ctx: ctx}
	conn, err := dbus.Dial(address, dbus.WithContext(ctx), dbus.WithHandler(target))
	if err != nil {
		return nil, unreachable(err)
	}
	target.conn = conn
	if err := inTime(conn, func() error { return s.claimName(conn) }); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *Service) claimName(conn *dbus.Conn) error {
	err := conn.Auth(nil)
	if err == nil {
		err = conn.Hello()
	}
	if err != nil {
		return unreachable(err)
	}
	s.show(conn.Context(), true) // The first caller must find the properties.
	s.reading.Lock()
	s.conn = conn
	s.reading.Unlock()
	reply, err := conn.RequestName(Name, dbus.NameFlagDoNotQueue)
	if _, refused := errors.AsType[dbus.Error](err); refused {
		return reason.BusUnavailable.Because("the system bus refuses the name %s: %v", Name, err)
	} else if err != nil {
		return unreachable(err)
	}
	if reply != dbus.RequestNameReplyPrimaryOwner {
		return reason.BusUnavailable.Because("another process has the name %s on the system bus", Name).Then("stop that process")
	}
	return nil
}

func unreachable(cause error) error {
	return reason.BusUnavailable.Because("the system bus cannot be reached: %v", cause).Then("start the system bus")
}

// inTime closes a connection whose bus does not answer, which is what ends an exchange.
func inTime(conn *dbus.Conn, exchange func() error) error {
	defer time.AfterFunc(busTimeout, func() { _ = conn.Close() }).Stop()
	return exchange()
}

// emit waits until the bus has taken the signal. One that has stopped reading would in time block every write.
func emit(conn *dbus.Conn, signal string, values ...any) error {
	return inTime(conn, func() error {
		if err := conn.Emit(Path, signal, values...); err != nil {
			return err
		}
		return conn.BusObject().Call(daemon+".GetId", 0).Err
	})
}

// serve signals what changes, until the connection ends.
func (s *Service) serve(conn *dbus.Conn) error {
	ctx := conn.Context()
	for now := s.show(ctx, false); ; {
		var due <-chan time.Time
		if now.recheck > 0 {
			due = time.After(now.recheck)
		}
		select {
		case <-ctx.Done():
			return unreachable(dbus.ErrClosed)
		case <-s.changed:
			now = s.show(ctx, true)
		case <-due:
			now = s.show(ctx, now.failed)
		case notice := <-s.reboots:
			now = s.show(ctx, true)
			_ = emit(conn, Name+".Rebooting", notice.purpose) // A lost bus ends the loop.
			close(notice.passed)
		}
	}
}

// Owned reports whether anybody has the agent's name on the bus at address.
func Owned(ctx context.Context, address string) (owned bool, err error) {
	conn, err := dbus.Connect(address, dbus.WithContext(ctx))
	if err != nil {
		return false, fmt.Errorf("cannot reach the system bus: %w", err)
	}
	defer conn.Close()
	err = conn.BusObject().Call(daemon+".NameHasOwner", 0, Name).Store(&owned)
	return owned, err
}
