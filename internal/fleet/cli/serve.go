package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime/debug"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

// databaseVariable keeps a password out of the list of processes.
const databaseVariable = "PAWL_FLEET_DATABASE"

// dataFlags adds the flags that say where a fleet is kept.
func dataFlags(cmd *cobra.Command, options *datadir.Options) {
	cmd.Flags().StringVar(&options.Data, "data", "", "the data `DIR`, for bundles and the SQLite database")
	cmd.Flags().StringVar(&options.Database, "database", "", "keep the fleet in PostgreSQL, at this postgres:// `URL` (or set "+databaseVariable+")")
	cmdline.Require(cmd, "data")
	cmd.PreRun = func(*cobra.Command, []string) {
		if options.Database == "" {
			options.Database = os.Getenv(databaseVariable)
		}
	}
}

func serveCommand() *cobra.Command {
	var (
		options       = server.Options{Version: cmdline.Version()}
		proxies       []string
		maxBundleSize string
	)
	cmd := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run the fleet server, with its API and console",
		Long: `Run the fleet server, with its API and console.

In an empty directory it starts a new fleet, and prints once how to sign in.
With --database, any number of replicas can serve one fleet.`,
		Example: `  pawl-fleet serve --data /var/lib/pawl-fleet
  pawl-fleet serve --data /var/lib/pawl-fleet --listen :443 \
      --public-url https://fleet.example.com --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
	}
	dataFlags(cmd, &options.Options)
	bucketFlags(cmd, &options.Options)
	linkFlags(cmd, &options.Bucket)
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", server.DefaultListen, "listen on this `ADDR`")
	flags.StringVar(&options.PublicURL, "public-url", "", "the `URL` by which browsers reach the server (default: from --listen)")
	flags.StringVar(&options.Name, "name", "fleet", "at the first start, the new authority's `NAME`")
	flags.StringVar(&options.AuthorityDir, "authority", "", "at the first start, take trust.json and signing.pem from this `DIR`, and make no keys")
	flags.StringVar(&options.RootPublicKey, "root-public-key", "", "at the first start, make no root key: its public half is in this `FILE`, and the rest in an HSM")
	flags.StringVar(&options.AdminTokenFile, "admin-token-file", "", "at the first start, read the admin token from this `FILE` or write a new one to it, and never print it")
	flags.StringVar(&options.OIDC, "oidc", "", "let in people and pipelines from the OpenID Connect providers in this TOML `FILE`")
	flags.StringVar(&options.TLSCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&options.TLSKey, "tls-key", "", "the certificate's key `FILE` (default: in the same file)")
	flags.StringVar(&options.ClientCA, "client-ca", "", "enrol devices whose certificates come from the authorities in this PEM `FILE`")
	flags.StringVar(&options.ClientCertHeader, "client-cert-header", "", "the header `NAME` in which a trusted proxy passes a client's certificate")
	flags.StringSliceVar(&proxies, "trusted-proxy", nil, "believe X-Forwarded-For from this address or `NETWORK`")
	flags.BoolVar(&options.Service.AutoReconcile, "auto-reconcile", false, "restore a device's lost ordering without an operator")
	flags.StringVar(&maxBundleSize, "max-bundle-size", humanize.IBytes(datadir.DefaultMaxBundleBytes), "refuse uploads over this `SIZE`")
	flags.IntVar(&options.MaxConnections, "max-connections", 0, "accept at most `N` connections at once, some only for operators (default: from the limit on open files)")
	hawkbitFlags(cmd, &options)
	keyringFlags(cmd, &options)
	cmd.MarkFlagsMutuallyExclusive("name", "authority")
	cmd.MarkFlagsMutuallyExclusive("root-public-key", "authority")
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, _ []string) (err error) {
		size, err := humanize.ParseBytes(maxBundleSize)
		switch {
		case err != nil || size == 0 || size > 1<<50:
			return reason.Usage.Because("--max-bundle-size is %q: it must be a size such as 2GiB", maxBundleSize)
		case options.MaxConnections < 0:
			return reason.Usage.Because("--max-connections must not be negative")
		}
		if err := cmp.Or(checkHawkbitFlags(cmd, options), checkFileFlags(cmd), checkKeyringFlags(cmd)); err != nil {
			return err
		}
		if options.TrustedProxies, err = parseNetworks(proxies); err != nil {
			return err
		}
		options.MaxBundleBytes, options.Service.Logger = int64(size), slog.New(slog.NewTextHandler(out.Stderr, nil))
		if out.JSON {
			options.Service.Logger = slog.New(slog.NewJSONHandler(out.Stderr, nil))
		}
		return serve(ctx, out, options)
	})
	return cmd
}

// checkFileFlags keeps a variable that is not set from turning a protection off.
func checkFileFlags(cmd *cobra.Command) error {
	for _, name := range []string{"admin-token-file", "root-public-key", "keyring", "rauc-conf", "oidc"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return reason.Usage.Because("--%s is empty", name).Then("name a file, or leave the flag out")
		}
	}
	return nil
}

func serve(ctx context.Context, out *cmdline.Output, options server.Options) error {
	// Most of the heap is devices that wait, so the usual headroom would double what each costs.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	options.Announce = func(running *server.Server) { announce(ctx, out, options, running) }
	running, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // There need be no systemd.
	return running.Wait(ctx)
}

func announce(ctx context.Context, out *cmdline.Output, options server.Options, running *server.Server) {
	if address, ok := running.Address.(*net.TCPAddr); ok && !address.IP.IsLoopback() && options.TLSCert == "" && running.URL.Scheme != "https" {
		options.Service.Logger.Warn("tokens and credentials cross the network in the clear: add --tls-cert, or a proxy and an https --public-url")
	}
	if overview, err := running.Service.Overview(ctx, fleet.Operator{Role: fleet.Read}); err == nil && overview.Freeze != nil {
		options.Service.Logger.Warn("the fleet is frozen: "+overview.Freeze.Text, "next", overview.Freeze.Next)
	}
	started := struct {
		URL         string               `json:"url"`
		Listen      string               `json:"listen"`
		Made        *server.Bootstrapped `json:"founded,omitempty"`
		RootKeyFile string               `json:"root_key_on_server,omitempty"`
	}{running.URL.String(), running.Address.String(), running.Bootstrapped, running.RootKeyFile}
	// A server whose output is closed still serves.
	_ = cmdline.Result(out, started, func() { printStart(out, started.URL, started.Listen, started.Made) })
}

func printStart(out *cmdline.Output, url, listen string, made *server.Bootstrapped) {
	out.Linef("Serving %s (listening on %s).", url, listen)
	if made == nil {
		out.Linef("Sign in with a token. If all are lost: pawl-fleet recover-admin --help")
		return
	}
	out.Linef("")
	out.Linef("Started a new fleet: authority %s, epoch %s.", made.Authority, made.Epoch)
	files := [][]string{{"  " + made.TrustFile, "goes on every device"}}
	if made.RootKeyFile != "" {
		files = append(files, []string{"  " + made.RootKeyFile, "move it offline now: the server never reads it, and a restore needs it"})
	}
	if made.AdminTokenFile != "" {
		files = append(files, []string{"  " + made.AdminTokenFile, "has the admin token: sign in with it, or give it to --token-file"})
	}
	if out.Table(files); made.AdminToken == "" {
		return
	}
	out.Linef("")
	out.Linef("The admin token is shown only this once. Sign in at")
	out.Linef("  %s/sign-in#token=%s", url, made.AdminToken)
	out.Linef("or, for the command line:")
	out.Linef("  export PAWL_FLEET_URL=%s PAWL_FLEET_TOKEN=%s", url, made.AdminToken)
}

func parseNetworks(texts []string) (networks []netip.Prefix, err error) {
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, reason.Usage.Because("--trusted-proxy is %q: it must be like 127.0.0.1 or 10.0.0.0/8", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}
