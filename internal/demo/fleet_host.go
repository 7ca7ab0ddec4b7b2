package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"pawl/internal/fleet/client"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/platform/cmdline"
)

// host is the fleet's server, with its admin's connection.
type host struct {
	server                           *server.Server
	client                           *client.Client
	url, token, tokenFile, trustFile string
}

func startHost(ctx context.Context, dir, listen string) (*host, error) {
	started, err := server.Start(ctx, server.Options{
		Options: datadir.Options{Data: filepath.Join(dir, "fleet")}, Listen: listen, Name: "simulated-fleet", Version: cmdline.Version(),
	})
	if err != nil {
		return nil, err
	}
	h := &host{
		server: started, url: started.URL.String(), token: started.Bootstrapped.AdminToken,
		tokenFile: filepath.Join(dir, "admin-token"), trustFile: started.Bootstrapped.TrustFile,
	}
	h.client, err = client.New(client.Options{URL: h.url, Token: h.token})
	if err := errors.Join(err, os.WriteFile(h.tokenFile, []byte(h.token), 0o600)); err != nil {
		return nil, errors.Join(err, started.Close())
	}
	return h, nil
}

func (h *host) signInLink() string { return h.url + "/sign-in#token=" + h.token }

func (h *host) close() error {
	h.client.Close()
	return h.server.Close()
}
