package agent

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
	"pawl/internal/platform/durable"
	"pawl/internal/platform/httpclient"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// network is the agent's way to its fleet and to bundles. Only those that the
// fleet itself serves are fetched with the device's credential and certificate.
type network struct {
	config config.Config
	// fleet is nil on a device that has none.
	fleet  *uplink.Uplink
	others http.RoundTripper
}

func newNetwork(ctx context.Context, c config.Config, d *device.Device, version string) (n network, err error) {
	n.config = c
	if n.others, err = httpclient.NewTransport(httpclient.TLS{CAFile: c.Download.CAFile}); err != nil || !c.Fleet.Enabled() {
		return n, err
	}
	n.fleet, err = uplink.New(uplink.Options{
		Config: c.Fleet, StateDir: c.StateDir, Device: d, FS: durable.OS{}, Clock: d.Clock, Random: rand.Reader,
		Agent: version, Logger: slog.Default(), OnProblem: logOncePerCode(ctx, d),
	})
	return n, err
}

// logOncePerCode logs each kind of failed check-in once in a run of the agent,
// so that a link that comes and goes does not wear the flash.
func logOncePerCode(ctx context.Context, d *device.Device) func(*reason.Reason) {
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
func (n network) authorize(address *url.URL) http.Header {
	if n.fleet == nil {
		return nil
	}
	return n.fleet.Authorize(address)
}

// RoundTrip implements http.RoundTripper.
func (n network) RoundTrip(request *http.Request) (*http.Response, error) {
	if n.authorize(request.URL) != nil {
		return n.fleet.Client().Transport.RoundTrip(request)
	}
	return n.others.RoundTrip(request)
}

// stream tells RAUC what it needs to fetch a bundle by itself.
func (n network) stream(location string) rauc.Source {
	source := rauc.Source{Location: location, TLSCA: n.config.Download.CAFile}
	address, err := url.Parse(location)
	if err != nil {
		return source
	}
	if headers := n.authorize(address); headers != nil {
		fleet := n.config.Fleet
		source.TLSCA, source.TLSCert, source.TLSKey = fleet.CAFile, fleet.CertFile, cmp.Or(fleet.KeyFile, fleet.CertFile)
		for name := range headers {
			source.Headers = append(source.Headers, name+": "+headers.Get(name))
		}
	}
	return source
}
