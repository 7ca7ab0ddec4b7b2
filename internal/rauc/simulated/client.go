package simulated

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// Client is one process's connection to a Device. Like the real one, it knows
// how an install ended only if it started that install and was still there.
type Client struct {
	device      *Device
	onChange    func()
	completions map[string]rauc.Completion
	closed      bool
}

var _ rauc.Installer = (*Client)(nil)

// Connect makes a client. Its onChange, which may be nil, is as in rauc.Options.
func (d *Device) Connect(onChange func()) *Client {
	if onChange == nil {
		onChange = func() {}
	}
	client := &Client{device: d, onChange: onChange, completions: map[string]rauc.Completion{}}
	d.clients = append(d.clients, client)
	return client
}

// Close stops the client from hearing anything more.
func (c *Client) Close() {
	c.closed = true
	c.device.clients = slices.DeleteFunc(c.device.clients, func(other *Client) bool { return other == c })
}

// System implements rauc.Installer.
func (c *Client) System(context.Context) (rauc.System, error) {
	if _, err := c.device.responsive(); err != nil {
		return rauc.System{}, err
	}
	config := c.device.config
	return rauc.System{Compatible: config.Compatible, Variant: config.Variant, Streams: !config.Old}, nil
}

// Slots implements rauc.Installer.
func (c *Client) Slots(context.Context) (slot.Snapshot, error) {
	running, err := c.device.idle()
	if err != nil {
		return slot.Snapshot{}, err
	}
	running.readBootStates()
	return running.snapshot(), nil
}

// Inspect implements rauc.Installer.
func (c *Client) Inspect(_ context.Context, source rauc.Source) (slot.Manifest, error) {
	old := c.device.config.Old
	_, err := c.device.idle()
	inspectsWhileBusy := old && errors.Is(err, rauc.ErrBusy)
	if err != nil && !inspectsWhileBusy {
		return slot.Manifest{}, err
	}
	bundle, err := c.device.config.Open(source.Location)
	if err != nil {
		return slot.Manifest{}, err
	}
	if source.ManifestHash == "" {
		return bundle.Manifest(), nil
	}
	if old || source.ManifestHash != bundle.ManifestHash() {
		return slot.Manifest{}, errors.New("the bundle cannot be shown to have this manifest hash")
	}
	return bundle.Manifest(), nil
}

// Install implements rauc.Installer.
func (c *Client) Install(_ context.Context, request rauc.Request) error {
	return c.device.request(c, request)
}

// Completion implements rauc.Installer.
func (c *Client) Completion(transaction string) (rauc.Completion, bool) {
	completion, heard := c.completions[transaction]
	return completion, heard
}

// Mark implements rauc.Installer.
func (c *Client) Mark(_ context.Context, mark rauc.Mark, name slot.Name) error {
	return c.device.deliver(func(s *service) error { return s.mark(mark, name) })
}

// Verify implements rauc.Installer.
func (c *Client) Verify(_ context.Context, name slot.Name) error {
	running, err := c.device.idle()
	if err != nil {
		return err
	}
	if recorded := running.records[name].image; c.device.config.Old && recorded != "" && recorded != digest.Of([]byte(c.device.content[name])) {
		return fmt.Errorf("slot %s does not have the hash of its image, so %w", name, rauc.ErrNotWhole)
	}
	return nil
}

// Progress implements rauc.Installer.
func (c *Client) Progress(context.Context) (rauc.Progress, error) {
	running, err := c.device.responsive()
	if err != nil {
		return rauc.Progress{}, err
	}
	return running.progress, nil
}
