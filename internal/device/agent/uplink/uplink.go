package uplink

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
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

// Device is what an uplink needs of the device's state. *device.Device is one.
type Device interface {
	Status(ctx context.Context) (protocol.Status, error)
	LedgerDetail(ctx context.Context, id string) *protocol.LedgerDetail
	Proof(ctx context.Context) (protocol.Proof, error)
	Log(ctx context.Context, after uint64, limit int) (protocol.Log, error)
	Submit(ctx context.Context, content []byte, location string) (reason.Entry, error)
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

	Logger *slog.Logger
	// Transport replaces the one that Config's TLS files describe.
	Transport http.RoundTripper
	// OnDelivery is called when the fleet has said something, to wake the agent.
	OnDelivery func()
	// OnProblem is called when Problem changes, with nil for its end.
	OnProblem func(*reason.Reason)
}

// Uplink is one device's link to its fleet. It is safe for concurrent use.
type Uplink struct {
	options  Options
	server   *url.URL
	interval time.Duration
	client   *http.Client
	file     credentialFile

	credential atomic.Pointer[protocol.Credential]
	problem    atomic.Pointer[reason.Reason]
	changed    chan struct{}

	// viewLock guards view. It is a channel so that waiting for it can end.
	viewLock chan struct{}
	view     serverView
}

// New makes an uplink. It writes nothing and sends nothing.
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
		files := httpclient.TLS{CAFile: fleet.CAFile, CertFile: fleet.CertFile, KeyFile: fleet.KeyFile}
		if options.Transport, err = httpclient.NewTransport(files); err != nil {
			return nil, err
		}
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	return &Uplink{
		options: options, server: server, interval: interval, file: credentialFileOf(fleet, options.FS, options.StateDir),
		changed: make(chan struct{}, 1), viewLock: make(chan struct{}, 1),
		// A redirect would take the credential and the enrolment token along.
		client: &http.Client{Transport: options.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// Changed says that the device's state may have changed. It never waits.
func (u *Uplink) Changed() {
	select {
	case u.changed <- struct{}{}:
	default:
	}
}

// Problem is why the last check-in failed, or nil if it did not.
func (u *Uplink) Problem() *reason.Reason { return u.problem.Load() }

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

// setProblem tells of a lasting fault once.
func (u *Uplink) setProblem(err error) {
	var problem *reason.Reason
	if err != nil {
		problem = reason.Of(err)
	}
	switch before := u.problem.Swap(problem); {
	case reason.Equal(before, problem):
		return
	case problem == nil:
		u.options.Logger.Info("the fleet is answering again")
	default:
		u.options.Logger.Warn(problem.Text, "code", problem.Code, "next", problem.Next)
	}
	if u.options.OnProblem != nil {
		u.options.OnProblem(problem)
	}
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
