package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"sync"

	"pawl/internal/device"
	"pawl/internal/device/agent/contact"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/httpclient"
	"pawl/internal/platform/logline"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// network is the agent's way to its fleet and to bundles. Only those that the
// fleet itself serves are fetched with the device's credential and certificate.
type network struct {
	config config.Config
	// fleet is nil on a device that has none.
	fleet  *uplink.Uplink
	others *httpclient.Reloading
	// plain serves http URLs while the CA file, which they do not need, is unusable.
	plain *httpclient.Reloading
}

// newNetwork never fails: a file that is missing or bad fails only the requests that need it.
// onChange is called when the link to the fleet comes or goes.
func newNetwork(ctx context.Context, c config.Config, d *device.Device, version string, onChange func()) network {
	n := network{config: c, others: httpclient.NewReloading(httpclient.TLS{CAFile: c.Download.CAFile}), plain: httpclient.NewReloading(httpclient.TLS{})}
	if !c.Fleet.Enabled() {
		return n
	}
	var err error
	if n.fleet, err = newUplink(ctx, c, d, version, true, onChange); err != nil {
		logline.Error("the device has no link to its fleet", "error", err)
	}
	return n
}

func newUplink(ctx context.Context, c config.Config, d *device.Device, version string, logChanges bool, onChange func()) (*uplink.Uplink, error) {
	note, log := &contact.Note{StateDir: c.StateDir}, logOncePerCode(ctx, d)
	return uplink.New(uplink.Options{
		Config: c.Fleet, StateDir: c.StateDir, Device: d, FS: durable.OS{}, Clock: d.Clock, Random: rand.Reader,
		Agent: version, LogChanges: logChanges, LastContact: contact.ReadNote(c.StateDir).Last,
		OnChange: func(now uplink.Contact) {
			note.Save(now)
			log(now.Failure)
			onChange()
		},
	})
}

// attach gives an agent its link to the fleet, if it has one.
func (n network) attach(options *Options) {
	if n.fleet != nil {
		options.AfterStep, options.CheckIn, options.Link = n.fleet.Changed, n.fleet.Flush, n.fleet.Link
	}
}

// run keeps the link to the fleet, and answers for it, until the context ends.
func (n network) run(ctx context.Context) {
	if n.fleet == nil {
		return
	}
	var link sync.WaitGroup
	link.Go(func() { n.fleet.Run(ctx) })
	if err := contact.Serve(ctx, n.config.StateDir, n.fleet); err != nil {
		logline.Warn("pawl status cannot ask the agent for its last contact", "error", err)
	}
	link.Wait()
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
	if request.URL.Scheme == "http" && !n.others.Usable() {
		return n.plain.RoundTrip(request)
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
