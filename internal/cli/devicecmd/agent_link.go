package devicecmd

import (
	"context"
	"net/http"
	"net/url"

	"pawl/internal/device"
	"pawl/internal/httpclient"
	"pawl/internal/rauc"
)

// link is the agent's way to the network.
type link struct {
	http.RoundTripper
	caFile string
}

func (e *environment) newLink(*device.Device) (*link, error) {
	transport, err := httpclient.NewTransport(httpclient.TLS{CAFile: e.config.Download.CAFile})
	return &link{RoundTripper: transport, caFile: e.config.Download.CAFile}, err
}

func (*link) run(context.Context)            {}
func (*link) flush(context.Context)          {}
func (*link) changed()                       {}
func (*link) authorize(*url.URL) http.Header { return nil }

func (l *link) stream(location string) rauc.Source {
	return rauc.Source{Location: location, TLSCA: l.caFile}
}
