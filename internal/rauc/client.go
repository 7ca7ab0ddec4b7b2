package rauc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/wire/slot"
)

const (
	defaultTimeout = 30 * time.Second
	// RAUC reads all of a plain bundle to check its signature.
	inspectTimeout = 15 * time.Minute
)

// Options configure a Client. The zero value suits a device.
type Options struct {
	// BusAddress replaces DBUS_SYSTEM_BUS_ADDRESS and the system bus.
	BusAddress string
	// Program is the rauc program, if it is not the one in PATH.
	Program string
	// Timeout bounds each request other than Inspect; the default is 30 seconds.
	Timeout time.Duration
	// OnChange is called when any install ends, when the service starts or
	// stops, and when the bus is lost. It must not block or call the Client.
	OnChange func()
}

// Client is the Installer that talks to the RAUC service over D-Bus. It is safe
// for concurrent use.
type Client struct {
	options     Options
	completions completionLog

	mu     sync.Mutex
	bus    *bus
	closed bool

	pinning struct {
		sync.Mutex
		service   string
		supported bool
	}
}

var _ Installer = (*Client)(nil)

// NewClient makes a client that connects when it is first used, and again
// whenever it has lost the bus.
func NewClient(options Options) *Client {
	options.Program = cmp.Or(options.Program, defaultProgram)
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	if options.OnChange == nil {
		options.OnChange = func() {}
	}
	return &Client{options: options}
}

// OverSystemBus is how a device connects.
func OverSystemBus(onChange func()) Connection { return NewClient(Options{OnChange: onChange}) }

// Close leaves the bus for good. A running install goes on.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.bus != nil {
		c.bus.close()
	}
}

// service finds the current run of RAUC, connecting first if need be.
func (c *Client) service(ctx context.Context) (service, error) {
	connected, err := c.connect(ctx)
	if err != nil {
		return service{}, err
	}
	return connected.findService(ctx)
}

func (c *Client) connect(ctx context.Context) (*bus, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the RAUC client is closed")
	}
	if c.bus == nil || !c.bus.conn.Connected() {
		fresh, err := dial(ctx, c.options, &c.completions)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the system bus: %w", err)
		}
		c.bus = fresh
	}
	return c.bus, nil
}

// System implements Installer.
func (c *Client) System(ctx context.Context) (System, error) {
	rauc, err := c.service(ctx)
	if err != nil {
		return System{}, err
	}
	properties, err := rauc.properties(ctx)
	if err != nil {
		return System{}, err
	}
	return System{
		Compatible: field[string](properties, "Compatible"),
		Variant:    field[string](properties, "Variant"),
		Streams:    c.pinsManifests(ctx, rauc),
	}, nil
}

// BootSlot is RAUC's word for the booted slot. Unlike the slots, it can be read during an install.
func (c *Client) BootSlot(ctx context.Context) (string, error) {
	rauc, err := c.service(ctx)
	if err != nil {
		return "", err
	}
	properties, err := rauc.properties(ctx)
	return field[string](properties, "BootSlot"), err
}

// pinsManifests asks the rauc program, which is also the service, because the
// bus shows neither a version nor the arguments that InstallBundle takes. A
// wrong yes is harmless: RAUC refuses an argument that it does not know.
func (c *Client) pinsManifests(ctx context.Context, rauc service) bool {
	c.pinning.Lock()
	defer c.pinning.Unlock()
	if c.pinning.service != rauc.id() {
		version, err := ProgramVersion(ctx, c.options.Program)
		if err != nil {
			return false
		}
		c.pinning.service, c.pinning.supported = rauc.id(), AtLeast(version, 1, 14)
	}
	return c.pinning.supported
}

// Install implements Installer.
func (c *Client) Install(ctx context.Context, request Request) error {
	rauc, err := c.service(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	arguments := request.httpArguments()
	if request.ManifestHash != "" {
		arguments["require-manifest-hash"] = dbus.MakeVariant(string(request.ManifestHash))
	}
	if request.Transaction != "" {
		arguments["transaction-id"] = dbus.MakeVariant(request.Transaction)
	}
	err = rauc.install(ctx, request, arguments)
	if text, refused := refusal(err); refused && text == "Unsupported key: transaction-id" {
		delete(arguments, "transaction-id")
		err = rauc.install(ctx, request, arguments)
	}
	if _, refused := refusal(err); refused || undelivered(err) {
		return fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	return err
}

// httpArguments holds the arguments that let RAUC fetch a URL.
func (s Source) httpArguments() dictionary {
	arguments := dictionary{}
	if s.isFile() {
		return arguments
	}
	for key, path := range map[string]string{"tls-ca": s.TLSCA, "tls-cert": s.TLSCert, "tls-key": s.TLSKey} {
		if path != "" {
			arguments[key] = dbus.MakeVariant(path)
		}
	}
	if len(s.Headers) > 0 {
		arguments["http-headers"] = dbus.MakeVariant(s.Headers)
	}
	return arguments
}

// Completion implements Installer.
func (c *Client) Completion(transaction string) (Completion, bool) {
	return c.completions.of(transaction)
}

// Mark implements Installer.
func (c *Client) Mark(ctx context.Context, mark Mark, name slot.Name) error {
	rauc, err := c.service(ctx)
	if err != nil {
		return err
	}
	return rauc.call(ctx, "Mark", string(mark), string(name)).Err
}

// Progress implements Installer. Between installs it repeats the last step.
func (c *Client) Progress(ctx context.Context) (Progress, error) {
	rauc, err := c.service(ctx)
	if err != nil {
		return Progress{}, err
	}
	properties, err := rauc.properties(ctx)
	if err != nil {
		return Progress{}, err
	}
	var percent, depth int32
	var step string
	if err := dbus.Store(field[[]any](properties, "Progress"), &percent, &step, &depth); err != nil {
		return Progress{}, fmt.Errorf("RAUC's progress: %w", err)
	}
	return Progress{Percent: int(percent), Step: step}, nil
}
