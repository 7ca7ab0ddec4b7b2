package cli

import (
	"context"
	"crypto"
	"io"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/authority"
)

// rootKeyFlags name a root key that is in a file, or that only a command can use.
type rootKeyFlags struct{ private, public, command string }

func (f *rootKeyFlags) addTo(cmd *cobra.Command, privateFlag string) {
	cmd.Flags().StringVar(&f.command, "sign-command", "", "have this shell `COMMAND` sign: it reads the bytes, and writes the signature")
	cmd.Flags().StringVar(&f.public, "root-public-key", "", "check the command's signature against the public key in this `FILE`")
	cmd.MarkFlagsRequiredTogether("sign-command", "root-public-key")
	cmd.MarkFlagsMutuallyExclusive("sign-command", privateFlag)
}

// open also returns the file that messages name the key by.
func (f *rootKeyFlags) open(ctx context.Context, stderr io.Writer) (key crypto.Signer, file string, err error) {
	if f.public == "" {
		key, err = authority.ReadKey(f.private)
		return key, f.private, err
	}
	public, err := authority.ReadPublicKey(f.public)
	return authority.CommandSigner(ctx, f.command, public, stderr), f.public, err
}
