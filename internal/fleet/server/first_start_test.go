package server_test

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func startOnce(t *testing.T, options server.Options) *server.Server {
	options.Listen = "127.0.0.1:0"
	running := fleettest.Get(server.Start(t.Context(), options))(t)
	t.Cleanup(func() { _ = running.Close() })
	return running
}

func TestAFirstStartThatWasCutShortLosesNothing(t *testing.T) {
	t.Parallel()
	for _, files := range [][2]string{{"", ""}, {"token", "token"}, {"", "token"}} {
		crashed := t.TempDir()
		in := func(dir, name string) server.Options {
			options := server.Options{Options: datadir.Options{Data: dir}}
			if name != "" {
				options.AdminTokenFile = filepath.Join(dir, name)
			}
			return options
		}
		// A SIMULATED crash: the directory as it is after the commit, with nothing written or shown since.
		first := in(t.TempDir(), files[0])
		first.Announce = func(running *server.Server) {
			rigtest.Must(t, running.Close())
			rigtest.Must(t, errors.Join(os.CopyFS(crashed, os.DirFS(first.Data)), os.Remove(filepath.Join(crashed, "trust.json"))))
		}
		first.Listen = "127.0.0.1:0"
		domain := fleettest.Get(server.Start(t.Context(), first))(t).Bootstrapped.Domain

		second := startOnce(t, in(crashed, files[1]))
		made := second.Bootstrapped
		if made == nil || made.Domain != domain || (made.AdminToken == "") == (files[1] == "") {
			t.Fatalf("with %q the next start reports %+v", files, made)
		}
		token := made.AdminToken
		if token == "" {
			token = strings.TrimSpace(string(fleettest.Get(os.ReadFile(made.AdminTokenFile))(t)))
		}
		fleettest.Get(second.Service.Tokens.Authenticate(t.Context(), token, netip.Addr{}))(t)
		fleettest.Get(os.Stat(made.TrustFile))(t)
		if _, err := os.Stat(filepath.Join(crashed, "first-start")); err == nil {
			t.Errorf("with %q the start would be announced again", files)
		}
	}
}

func TestAReplicaThatLostTheFirstStartAnnouncesNoToken(t *testing.T) {
	t.Parallel()
	database, loser := fleettest.Postgres(t), t.TempDir()
	fleettest.Start(t, database)
	rigtest.Must(t, os.WriteFile(filepath.Join(loser, "first-start"), []byte("pawl_NEVERCOMMITTEDXXXXXXXXXXXX"), 0o600))
	options := server.Options{Options: datadir.Options{Data: loser, Database: database}, AdminTokenFile: filepath.Join(loser, "token")}
	if made := startOnce(t, options).Bootstrapped; made != nil {
		t.Errorf("it reports %+v", made)
	}
	if _, err := os.Stat(options.AdminTokenFile); err == nil {
		t.Error("it wrote a token that does not work")
	}
}
