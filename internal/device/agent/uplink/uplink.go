package uplink

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"pawl/internal/device/config"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// linger is how long a connection is kept for which no timed poll is due. It ends before the first keep-alive.
const linger = 10 * time.Second

// Device is what an uplink needs of the device's state. *device.Device is one.
type Device interface {
	Status(ctx context.Context) (protocol.Status, error)
	LedgerDetail(ctx context.Context, id string) *protocol.LedgerDetail
	Proof(ctx context.Context) (protocol.Proof, error)
	Log(ctx context.Context, after uint64, limit int) (protocol.Log, error)
	Submit(ctx context.Context, content []byte, location string) (reason.Entry, error)
	SubmitWithNotes(ctx context.Context, content []byte, location string, notes *protocol.Notes) (reason.Entry, error)
	DropNotes(ctx context.Context) error
	Held(ctx context.Context) (bool, error)
	SetHold(ctx context.Context, hold *reason.Reason) error
}

// Options are all that an uplink touches.
type Options struct {
	Config   config.Fleet
	StateDir string
	Device   Device
	FS       durable.FS
	Clock    clock.Clock
	Random   io.Reader
	// Agent is the version of this Pawl.
	Agent string

	// The rest is optional.

	// LogChanges prints a line when the link fails in a new way, or works again.
	LogChanges bool
	// Transport replaces the one that Config's TLS files describe.
	Transport http.RoundTripper
	// OnDelivery is called when the fleet has said something, to wake the agent.
	OnDelivery func()
	// LastContact is when an earlier process last reached the fleet.
	LastContact time.Time
	// OnChange is called after the first check-in, and whenever one ends otherwise than the last or changes the word on the ledger.
	OnChange func(Contact)
}

// Uplink is one device's link to its fleet. It is safe for concurrent use.
type Uplink struct {
	options    Options
	server     *url.URL
	checkInURL string
	interval   time.Duration
	client     *http.Client
	file       credentialFile

	credential atomic.Pointer[protocol.Credential]
	state      atomic.Pointer[linkState]
	changed    chan struct{}
	// turned ends a pause of Run, when another's check-in has found that the link came or went, or that the fleet wants one sooner.
	turned chan struct{}

	// viewLock guards view and pace. It is a channel so that waiting for it can end.
	viewLock chan struct{}
	view     serverView
	pace     pace
}

// New makes an uplink. It reads, writes and sends nothing.
func New(options Options) (*Uplink, error) {
	fleet := options.Config
	server, err := fleet.Server()
	if err != nil {
		return nil, err
	}
	interval, err := fleet.Interval()
	if err != nil {
		return nil, err
	}
	if options.Transport == nil {
		transport := httpclient.NewReloading(tlsFiles(fleet))
		if reused := interval > 0 && interval < httpclient.IdleTimeout; !reused {
			transport.IdleTimeout = linger
		}
		options.Transport = transport
	}
	u := &Uplink{
		options: options, server: server, interval: interval, file: credentialFileOf(fleet, options.FS, options.StateDir),
		changed: make(chan struct{}, 1), turned: make(chan struct{}, 1), viewLock: make(chan struct{}, 1),
		// A redirect would take the credential and the enrolment token along.
		client: &http.Client{Transport: options.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	u.checkInURL = u.route(protocol.CheckInPath).String()
	u.state.Store(&linkState{lastContact: options.LastContact})
	return u, nil
}

func tlsFiles(fleet config.Fleet) httpclient.TLS {
	return httpclient.TLS{CAFile: fleet.CAFile, CertFile: fleet.CertFile, KeyFile: fleet.KeyFile}
}

// Changed says that the device's state may have changed. It never waits.
func (u *Uplink) Changed() { raise(u.changed) }

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Client has the fleet's TLS settings, for the URLs that Authorize has headers for.
// It adds no credential and follows no redirect.
func (u *Uplink) Client() *http.Client { return u.client }

// Authorize gives the device's pass for a bundle that the fleet itself
// serves, and nil for any other URL.
func (u *Uplink) Authorize(address *url.URL) http.Header {
	bundle, served := strings.CutPrefix(address.Path, strings.TrimSuffix(u.server.Path, "/")+protocol.BundlePath)
	if !served || httpclient.Origin(address) != httpclient.Origin(u.server) {
		return nil
	}
	credential := u.credential.Load()
	if credential == nil {
		// A download can resume before the first check-in of this boot, which reports any fault of the file.
		if credential, _ = u.file.read(); credential == nil {
			return http.Header{}
		}
	}
	pass := protocol.Credential{Device: credential.Device, Secret: protocol.Pass(credential.Hash(), digest.SHA256(bundle))}
	return http.Header{"Authorization": {pass.Authorization()}}
}

// randomBetween draws a time from shortest up to longest, so that devices which lost
// their server together do not come back together.
func (u *Uplink) randomBetween(shortest, longest time.Duration) time.Duration {
	var drawn [8]byte
	_, _ = io.ReadFull(u.options.Random, drawn[:]) // crypto/rand never fails.
	return shortest + time.Duration(binary.BigEndian.Uint64(drawn[:])%uint64(longest-shortest+1))
}

// withView calls use with the view locked.
func (u *Uplink) withView(ctx context.Context, use func(*serverView) error) error {
	select {
	case u.viewLock <- struct{}{}:
		defer func() { <-u.viewLock }()
		return use(&u.view)
	case <-ctx.Done():
		return ctx.Err()
	}
}
