package cli

import (
	"context"
	"crypto"
	"path/filepath"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/authority"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func authorityCommand() *cobra.Command {
	return cmdline.Group("authority", "Make the keys and the trust file of an authority", authorityCreateCommand())
}

func authorityCreateCommand() *cobra.Command {
	var name, rootKey, signingKey string
	cmd := &cobra.Command{
		Use:   "create DIR --name NAME",
		Short: "Make a root key, a signing key and a trust file, in a new epoch",
		Long: `Make a root key, a signing key and a trust file, in a new epoch.

Devices get trust.json. signing.pem signs campaigns. root.pem signs only
handovers, and belongs offline. To rotate keys, create a second authority
directory and sign a handover to its trust file.`,
		Example: "  pawl-fleet authority create acme --name acme",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&name, "name", "", "the authority's `NAME` (default: the directory's)")
	cmd.Flags().StringVar(&rootKey, "root-key", "", "use this PEM `FILE` (Ed25519 or P-256) in place of a new root key")
	cmd.Flags().StringVar(&signingKey, "signing-key", "", "use this PEM `FILE` in place of a new signing key")
	cmd.RunE = cmdline.Run(func(_ context.Context, out *cmdline.Output, args []string) error {
		dir, err := filepath.Abs(args[0])
		if err != nil {
			return err
		}
		if name == "" {
			name = filepath.Base(dir)
		}
		root, err := readOrMakeKey(rootKey)
		if err != nil {
			return err
		}
		signing, err := readOrMakeKey(signingKey)
		if err != nil {
			return err
		}
		made := authority.New(name, root, signing)
		if err := made.Save(dir); err != nil {
			return err
		}
		return printAuthority(out, made.Trust.Domain, args[0])
	})
	return cmd
}

func readOrMakeKey(path string) (crypto.Signer, error) {
	if path == "" {
		return authority.NewKey(), nil
	}
	return authority.ReadKey(path)
}

func printAuthority(out *cmdline.Output, domain statement.Domain, dir string) error {
	files := struct {
		statement.Domain
		Trust      string `json:"trust_file"`
		SigningKey string `json:"signing_key"`
		RootKey    string `json:"root_key"`
	}{domain, filepath.Join(dir, authority.TrustFile), filepath.Join(dir, authority.SigningKeyFile), filepath.Join(dir, authority.RootKeyFile)}
	return cmdline.Result(out, files, func() {
		out.Linef("Made authority %s, epoch %s.", domain.Authority, domain.Epoch)
		out.Table([][]string{
			{"  " + files.Trust, "goes on every device"},
			{"  " + files.SigningKey, "signs campaigns; keep it secret"},
			{"  " + files.RootKey, "signs only handovers; move it offline"},
		})
	})
}
