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
	var name, rootKey, rootPublicKey, signingKey string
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
	cmd.Flags().StringVar(&rootPublicKey, "root-public-key", "", "make no root key: its public half is in this `FILE`, and the rest in an HSM")
	cmd.MarkFlagsMutuallyExclusive("root-key", "root-public-key")
	cmd.RunE = cmdline.Run(func(_ context.Context, out *cmdline.Output, args []string) error {
		dir, err := filepath.Abs(args[0])
		if err != nil {
			return err
		}
		if name == "" {
			name = filepath.Base(dir)
		}
		signing, err := readOrMakeKey(signingKey)
		if err != nil {
			return err
		}
		made, err := newAuthority(name, rootKey, rootPublicKey, signing)
		if err != nil {
			return err
		}
		if err := made.Save(dir); err != nil {
			return err
		}
		return printAuthority(out, made, args[0])
	})
	return cmd
}

func newAuthority(name, rootKey, rootPublicKey string, signing crypto.Signer) (authority.Authority, error) {
	if rootPublicKey != "" {
		root, err := authority.ReadPublicKey(rootPublicKey)
		return authority.NewUnder(name, root, signing), err
	}
	root, err := readOrMakeKey(rootKey)
	if err != nil {
		return authority.Authority{}, err
	}
	return authority.New(name, root, signing), nil
}

func readOrMakeKey(path string) (crypto.Signer, error) {
	if path == "" {
		return authority.NewKey(), nil
	}
	return authority.ReadKey(path)
}

func printAuthority(out *cmdline.Output, made authority.Authority, dir string) error {
	files := struct {
		statement.Domain
		Trust      string `json:"trust_file"`
		SigningKey string `json:"signing_key"`
		RootKey    string `json:"root_key,omitempty"`
	}{made.Trust.Domain, filepath.Join(dir, authority.TrustFile), filepath.Join(dir, authority.SigningKeyFile), ""}
	rows := [][]string{{"  " + files.Trust, "goes on every device"}, {"  " + files.SigningKey, "signs campaigns; keep it secret"}}
	if made.Root != nil {
		files.RootKey = filepath.Join(dir, authority.RootKeyFile)
		rows = append(rows, []string{"  " + files.RootKey, "signs only handovers; move it offline"})
	}
	return cmdline.Result(out, files, func() {
		out.Linef("Made authority %s, epoch %s.", files.Authority, files.Epoch)
		out.Table(rows)
	})
}
