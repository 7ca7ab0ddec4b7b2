// Package server runs a whole fleet server: the service, its API and its console on one port.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"pawl/internal/fleet/api"
	"pawl/internal/fleet/console"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/hawkbit"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// DefaultListen reaches no further than this machine.
const DefaultListen = "127.0.0.1:8470"

// shutdownGrace is for uploads and downloads. Waits end at once.
const shutdownGrace = 10 * time.Second

// keepAlive is longer than any poll, so that no device pays for one. A poll ends by itself if its device is gone.
const keepAlive = protocol.MaxWait + time.Minute

// Options configure a server. Only Data is required.
type Options struct {
	datadir.Options
	// Listen defaults to DefaultListen.
	Listen string
	// PublicURL is how browsers and devices reach the server. It defaults to the address that it listens on.
	PublicURL string
	Version   string

	// These are for the first start. It takes the trust file and the signing key from AuthorityDir, or else
	// makes keys: a root key too, unless RootPublicKey is the file of one.
	Name, AuthorityDir, RootPublicKey string
	// AdminTokenFile has the first admin token, or gets it.
	AdminTokenFile string
	// Announce is called once the server answers. Until it has returned, each start reports the first one again.
	Announce func(*Server)

	// Keyring is the file of the devices' keyring, and RAUCConf a copy of their system.conf.
	Keyring, RAUCConf string
	// OIDC is the file that names providers, and gives roles to their people and pipelines.
	OIDC string

	TLSCert, TLSKey  string
	ClientCA         string
	ClientCertHeader string
	TrustedProxies   []netip.Prefix
	// MaxConnections defaults to what the limit on open files allows.
	MaxConnections int
	// HawkbitTenant opens hawkBit's device API, with the options in Service.Hawkbit.
	HawkbitTenant string
}

// Server is a running server.
type Server struct {
	Service *service.Service
	// URL is the public one, and Address the one that it listens on.
	URL     *url.URL
	Address net.Addr
	// Bootstrapped is nil unless this start made the fleet.
	Bootstrapped *Bootstrapped
	// RootKeyFile is set for as long as the root key lies on the server.
	RootKeyFile string

	http   *http.Server
	served chan error
	// stopWatching ends the watch over the bundles' copies.
	stopWatching func()
}

// Start returns once the server answers.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	options.Service.Logger = cmp.Or(options.Service.Logger, slog.New(slog.DiscardHandler))
	security, err := options.security()
	if err != nil {
		return nil, err
	}
	forHawkbit, err := options.hawkbit()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(options.useKeyring(), options.useProviders()); err != nil {
		return nil, err
	}
	// The port comes first, so that a start which cannot serve makes no fleet.
	listener, err := (&net.ListenConfig{KeepAlive: keepAlive}).Listen(ctx, "tcp", cmp.Or(options.Listen, DefaultListen))
	if err != nil {
		return nil, reason.Failure.Because("%v", err).Then("choose another address with --listen")
	}
	s := &Server{Address: listener.Addr(), served: make(chan error, 1)}
	defer func() {
		if err != nil {
			_ = listener.Close()
		}
	}()
	if s.URL, err = options.publicURL(listener.Addr()); err != nil {
		return nil, err
	}
	if s.Service, err = datadir.Open(ctx, options.Options); err != nil {
		return nil, err
	}
	s.Service.Start()
	if s.Bootstrapped, err = bootstrap(ctx, s.Service, options); err != nil {
		return nil, errors.Join(err, s.Service.Close())
	}
	connections, bundles := shareFiles(options.MaxConnections)
	if connections < options.MaxConnections {
		options.Service.Logger.Warn("the limit on open files allows fewer connections than --max-connections", "allowed", connections)
	}
	bounded := limit(listener, connections, options.Service.Logger)
	s.http = &http.Server{
		Handler: api.New(s.Service, api.Options{
			Console: console.New(s.Service, s.URL), PublicURL: s.URL.String(), Version: options.Version, Logger: options.Service.Logger,
			TrustedProxies: options.TrustedProxies, ClientCAs: security.clientCAs, ClientCertHeader: options.ClientCertHeader,
			MaxConnections: connections, MaxOpenBundles: bundles, Hawkbit: forHawkbit,
		}),
		TLSConfig: security.tls, MaxHeaderBytes: 64 << 10, ConnState: bounded.track,
		ReadHeaderTimeout: 20 * time.Second, ReadTimeout: api.ReadTimeout, WriteTimeout: api.WriteTimeout, IdleTimeout: 2 * time.Minute,
		// Strangers can fail handshakes all day, but a panic must be seen.
		ErrorLog: slog.NewLogLogger(quietHandshakes{options.Service.Logger.Handler()}, slog.LevelWarn),
	}
	s.stopWatching = inBackground(s.Service.Bundles.Watch)
	go func() {
		if security.tls != nil {
			s.served <- s.http.ServeTLS(bounded, "", "")
		} else {
			s.served <- s.http.Serve(bounded)
		}
	}()
	s.announce(options)
	options.checkProviders()
	return s, nil
}

func (s *Server) announce(options Options) {
	if s.RootKeyFile = options.rootKeyOnServer(); s.RootKeyFile != "" {
		options.Service.Logger.Warn("the root key still lies on the server, and whoever reads it can take the fleet over",
			"file", s.RootKeyFile, "next", "copy it offline, since a restore needs it, and remove it here")
	}
	if options.Announce != nil {
		options.Announce(s)
	}
	if s.Bootstrapped == nil {
		return
	}
	if err := os.Remove(options.inData(firstStartFile)); err != nil {
		options.Service.Logger.Warn("the next start will report the first one again", "error", err)
	}
}

// Wait serves until the context ends or the listener fails, and then closes the server.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return s.Close()
	case err := <-s.served:
		return errors.Join(err, s.Close())
	}
}

// Close answers the devices that wait, lets requests finish, and closes the database.
func (s *Server) Close() error {
	s.Service.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // Downloads resume, and uploads are safe to repeat.
	}
	s.stopWatching()
	return s.Service.Close()
}

// inBackground starts some work. stop waits for its end.
func inBackground(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}

// hawkbit fills in the service's options for hawkBit clients, and returns those of their API.
func (o *Options) hawkbit() (hawkbit.Options, error) {
	given := o.Service.Hawkbit
	if o.Service.Hawkbit = (service.HawkbitOptions{}); o.HawkbitTenant == "" {
		return hawkbit.Options{}, nil
	}
	o.Service.Hawkbit = service.HawkbitOptions{
		Poll:                cmp.Or(given.Poll, hawkbit.DefaultPoll),
		VersionAttribute:    cmp.Or(rollout.AttributeKey(given.VersionAttribute), protocol.KeyVersion),
		CompatibleAttribute: cmp.Or(rollout.AttributeKey(given.CompatibleAttribute), protocol.KeyCompatible),
	}
	options := hawkbit.Options{Tenant: o.HawkbitTenant, Poll: o.Service.Hawkbit.Poll, Origin: strings.TrimSuffix(o.PublicURL, "/")}
	return options, options.Check()
}

func (o Options) publicURL(listening net.Addr) (*url.URL, error) {
	if o.PublicURL == "" {
		address := &url.URL{Scheme: "http", Host: listening.String()}
		if o.TLSCert != "" {
			address.Scheme = "https"
		}
		if tcp, ok := listening.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
			address.Host = net.JoinHostPort("localhost", strconv.Itoa(tcp.Port))
		}
		return address, nil
	}
	address, err := url.Parse(strings.TrimSuffix(o.PublicURL, "/"))
	if err != nil || address.Host == "" || !httpclient.IsHTTP(address) || *address != (url.URL{Scheme: address.Scheme, Host: address.Host}) {
		return nil, reason.Usage.Because("the public URL is %q: it must be like https://fleet.example.com, with no path", o.PublicURL)
	}
	return address, nil
}

type quietHandshakes struct{ slog.Handler }

func (q quietHandshakes) Handle(ctx context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "TLS handshake error") && !q.Enabled(ctx, slog.LevelDebug) {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}
