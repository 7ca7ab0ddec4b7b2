// Package rauc is Pawl's view of the RAUC service: the Installer interface and
// its implementation over D-Bus.
package rauc

import (
	"context"
	"errors"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// Installer is what the agent needs from RAUC. Every call but Verify is bounded in time.
type Installer interface {
	// System describes the device. It answers during an install too.
	System(ctx context.Context) (System, error)

	// Slots reads all slots and the primary, or fails with ErrBusy.
	Slots(ctx context.Context) (slot.Snapshot, error)

	// Inspect reads the manifest of a bundle without installing it.
	Inspect(ctx context.Context, source Source) (slot.Manifest, error)

	// Install asks RAUC to start, and returns before RAUC opens the bundle.
	// After ErrBusy or ErrNotStarted nothing has started. After any other error
	// the request may have arrived, or may yet.
	Install(ctx context.Context, request Request) error

	// Completion returns how the install that this Installer last started for
	// the transaction ended, if RAUC said so in its hearing. Once Slots has
	// succeeded, an answer of false means that it never will. The end of an
	// install that somebody else started is never returned.
	Completion(transaction string) (Completion, bool)

	// Mark tells the bootloader about a slot, or fails with ErrBusy.
	Mark(ctx context.Context, mark Mark, name slot.Name) error

	// Verify fails with ErrNotWhole unless a slot holds the image that its status names,
	// as far as that can be told. It takes as long as reading the slot does.
	Verify(ctx context.Context, name slot.Name) error

	// Progress reports on the running install, whoever started it.
	Progress(ctx context.Context) (Progress, error)
}

// Connection is an Installer that its user closes.
type Connection interface {
	Installer
	Close()
}

// Connect makes a connection. Its onChange, which may be nil, is as in Options.
type Connect func(onChange func()) Connection

var (
	// ErrBusy means that RAUC is installing.
	ErrBusy = errors.New("RAUC is busy with an install")
	// ErrNotWhole means that a slot's content does not bear out its status.
	ErrNotWhole = errors.New("it may be half written")
	// ErrNotStarted means that an install request certainly started nothing.
	ErrNotStarted = errors.New("RAUC did not start the install")
)

// System is what RAUC says about the device and can do on it.
type System struct {
	Compatible string
	Variant    string
	// Streams is whether RAUC can pin a bundle by manifest hash (from 1.14).
	Streams bool
}

// Source is where RAUC finds a bundle.
type Source struct {
	// Location is an absolute path, or a URL to stream from.
	Location string
	// ManifestHash pins a streamed bundle. RAUC must enforce it or not start.
	ManifestHash digest.SHA256
	// Headers ("Name: value") and the TLS files apply to a URL.
	Headers                []string
	TLSCA, TLSCert, TLSKey string
}

// Request is one install.
type Request struct {
	Source
	// Transaction is a UUID. RAUC hands it to system handlers from 1.11.
	Transaction string
}

// Completion is RAUC's word on an install that has ended.
type Completion struct {
	Succeeded bool
	// Error is RAUC's text for a failure.
	Error string
}

// Mark is an instruction to the bootloader about a slot.
type Mark string

// The marks that RAUC knows.
const (
	MarkGood   Mark = "good"
	MarkBad    Mark = "bad"
	MarkActive Mark = "active"
)

// BootedSlot stands for the running slot in a mark. Only for this name does RAUC apply
// prevent-late-fallback, which marks the other slots bad, and from 1.16 start its poller.
const BootedSlot slot.Name = "booted"

// Progress is how far an install has come.
type Progress struct {
	Percent int    `json:"percent"`
	Step    string `json:"step"`
}
