package rauc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	systemBusAddress = "unix:path=/var/run/dbus/system_bus_socket"

	serviceName         = "de.pengutronix.rauc"
	installerInterface  = "de.pengutronix.rauc.Installer"
	busName             = "org.freedesktop.DBus"
	propertiesInterface = "org.freedesktop.DBus.Properties"
	standardError       = "org.freedesktop.DBus.Error."
)

// SystemBusAddress is where this process finds the system bus.
func SystemBusAddress() string { return cmp.Or(os.Getenv("DBUS_SYSTEM_BUS_ADDRESS"), systemBusAddress) }

// bus is one connection to the message bus.
type bus struct {
	conn     *dbus.Conn
	listener *listener
	// id differs for every run of the bus, whose unique names start over.
	id      string
	timeout time.Duration
	// unwatch keeps a deliberate close from counting as a loss.
	unwatch func() bool
}

func dial(ctx context.Context, options Options, completions *completionLog) (*bus, error) {
	listening := newListener(completions, options.OnChange)
	conn, err := dbus.Dial(cmp.Or(options.BusAddress, SystemBusAddress()),
		dbus.WithOutgoingInterceptor(listening.sending), dbus.WithIncomingInterceptor(listening.received))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	// The handshake takes no context; closing the socket is what ends it.
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	id, err := handshake(conn)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &bus{
		conn: conn, listener: listening, id: id, timeout: options.Timeout,
		unwatch: context.AfterFunc(conn.Context(), options.OnChange),
	}, nil
}

func handshake(conn *dbus.Conn) (busID string, err error) {
	if err := conn.Auth(nil); err != nil {
		return "", err
	}
	if err := conn.Hello(); err != nil {
		return "", err
	}
	if err := conn.AddMatchSignal(dbus.WithMatchSender(serviceName)); err != nil {
		return "", err
	}
	err = conn.AddMatchSignal(dbus.WithMatchSender(busName), dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, serviceName))
	if err != nil {
		return "", err
	}
	err = conn.BusObject().Call(busName+".GetId", 0).Store(&busID)
	return busID, err
}

func (b *bus) close() {
	b.unwatch()
	_ = b.conn.Close()
}

// findService returns the running RAUC, which the bus starts on demand.
func (b *bus) findService(ctx context.Context) (service, error) {
	bounded, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	found := service{bus: b}
	askOwner := func() error {
		return b.conn.BusObject().CallWithContext(bounded, busName+".GetNameOwner", 0, serviceName).Store(&found.name)
	}
	err := askOwner()
	switch {
	case errorName(err) == standardError+"NameHasNoOwner":
		if err = b.conn.BusObject().CallWithContext(bounded, busName+".StartServiceByName", 0, serviceName, uint32(0)).Err; err == nil {
			err = askOwner()
		}
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		// A bus that has stopped reading would in time block our writes.
		_ = b.conn.Close()
	}
	if err != nil {
		return service{}, fmt.Errorf("the RAUC service is not on the bus: %w", err)
	}
	return found, nil
}

// service is one run of RAUC. Calls go to its unique name, so none of them can
// reach a later run.
type service struct {
	*bus
	name string
}

func (s service) id() string { return s.bus.id + "/" + s.name }

func (s service) call(ctx context.Context, method string, arguments ...any) *dbus.Call {
	return s.send(ctx, s.timeout, s.message(installerInterface, method, arguments...))
}

func (s service) properties(ctx context.Context) (properties dictionary, err error) {
	err = s.send(ctx, s.timeout, s.message(propertiesInterface, "GetAll", installerInterface)).Store(&properties)
	return properties, err
}

func (s service) install(ctx context.Context, request Request, arguments dictionary) error {
	message := s.message(installerInterface, "InstallBundle", request.Location, arguments)
	defer s.listener.expect(message, request.Transaction)()
	return s.send(ctx, s.timeout, message).Err
}

func (s service) message(iface, method string, arguments ...any) *dbus.Message {
	message := &dbus.Message{Type: dbus.TypeMethodCall, Body: arguments, Headers: map[dbus.HeaderField]dbus.Variant{
		dbus.FieldDestination: dbus.MakeVariant(s.name),
		dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath("/")),
		dbus.FieldInterface:   dbus.MakeVariant(iface),
		dbus.FieldMember:      dbus.MakeVariant(method),
	}}
	if len(arguments) > 0 {
		message.Headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(arguments...))
	}
	return message
}

func (s service) send(ctx context.Context, timeout time.Duration, message *dbus.Message) *dbus.Call {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	call := <-s.conn.SendWithContext(ctx, message, nil).Done
	err := call.Err
	// All of RAUC's errors share one name, and this text varies in case.
	if text, refused := refusal(err); refused && strings.EqualFold(text, "already processing a different method") {
		err = ErrBusy
	} else if err != nil {
		err = fmt.Errorf("RAUC's %s: %w", header[string](message, dbus.FieldMember), err)
	}
	return &dbus.Call{Body: call.Body, Err: err}
}

func errorName(err error) string {
	reply, _ := errors.AsType[dbus.Error](err)
	return reply.Name
}

// refusal returns the text of an error that RAUC itself replied with, as
// opposed to one from the bus, such as NoReply, or from this side.
func refusal(err error) (text string, refused bool) {
	reply, replied := errors.AsType[dbus.Error](err)
	if !replied || strings.HasPrefix(reply.Name, standardError) {
		return "", false
	}
	return strings.TrimSpace(reply.Error()), true
}

// undelivered reports whether a call certainly never reached a method of RAUC's.
func undelivered(err error) bool {
	switch strings.TrimPrefix(errorName(err), standardError) {
	case "ServiceUnknown", "NameHasNoOwner", "AccessDenied", "UnknownMethod", "InvalidArgs":
		return true
	}
	return false
}

// dictionary is D-Bus's a{sv}.
type dictionary = map[string]dbus.Variant

// field reads an entry, or gives the zero value: RAUC leaves out what it does
// not know. InspectBundle wraps its groups in a second variant.
func field[T any](from dictionary, key string) T {
	value := from[key].Value()
	if inner, wrapped := value.(dbus.Variant); wrapped {
		value = inner.Value()
	}
	typed, _ := value.(T)
	return typed
}

func header[T any](message *dbus.Message, name dbus.HeaderField) T {
	typed, _ := message.Headers[name].Value().(T)
	return typed
}
