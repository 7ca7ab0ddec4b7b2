package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"net/url"
	"sync"

	"pawl/internal/device"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/httpclient"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// link is the agent's way to bundles. Only those that the fleet itself serves
// are fetched with the device's credential and certificate.
type link struct {
	config config.Config
	// fleet is nil on a device that has none.
	fleet  *uplink.Uplink
	others http.RoundTripper
}

func (e *environment) newLink(ctx context.Context, d *device.Device) (l link, err error) {
	l.config = e.config
	if l.others, err = httpclient.NewTransport(httpclient.TLS{CAFile: e.config.Download.CAFile}); err != nil || !e.config.Fleet.Enabled() {
		return l, err
	}
	l.fleet, err = uplink.New(uplink.Options{
		Config: e.config.Fleet, StateDir: e.config.StateDir, Device: d, FS: durable.OS{}, Clock: d.Clock, Random: rand.Reader,
		Agent: cmdline.Version(), Logger: slog.Default(), OnProblem: saveOnce(ctx, d),
	})
	return l, err
}

// saveOnce logs each kind of failed check-in once in a run of the agent, so
// that a link that comes and goes does not wear the flash.
func saveOnce(ctx context.Context, d *device.Device) func(*reason.Reason) {
	var saved sync.Map
	return func(problem *reason.Reason) {
		if problem == nil {
			return
		}
		if _, known := saved.LoadOrStore(problem.Code, true); !known && d.Store.Log(ctx, problem.Entry(reason.Noted)) != nil {
			saved.Delete(problem.Code)
		}
	}
}

// authorize returns nil for a URL that is not the fleet's.
func (l link) authorize(address *url.URL) http.Header {
	if l.fleet == nil {
		return nil
	}
	return l.fleet.Authorize(address)
}

// RoundTrip implements http.RoundTripper.
func (l link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.authorize(request.URL) != nil {
		return l.fleet.Client().Transport.RoundTrip(request)
	}
	return l.others.RoundTrip(request)
}

// stream tells RAUC what it needs to fetch a bundle by itself.
func (l link) stream(location string) rauc.Source {
	source := rauc.Source{Location: location, TLSCA: l.config.Download.CAFile}
	address, err := url.Parse(location)
	if err != nil {
		return source
	}
	if headers := l.authorize(address); headers != nil {
		fleet := l.config.Fleet
		source.TLSCA, source.TLSCert, source.TLSKey = fleet.CAFile, fleet.CertFile, cmp.Or(fleet.KeyFile, fleet.CertFile)
		for name := range headers {
			source.Headers = append(source.Headers, name+": "+headers.Get(name))
		}
	}
	return source
}
