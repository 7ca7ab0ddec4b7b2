package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/authority"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func signCommand() *cobra.Command {
	sign := cmdline.Group("sign", "Sign a statement with no server",
		signIntentCommand(), signTombstoneCommand(), signHandoverCommand(),
		signApprovalCommand(), signRetryCommand(), signWaiverCommand(), signResolutionCommand(), signRedoCommand(), signReconcileCommand(), signLedgerCommand())
	sign.Long = `Sign a statement with no server.

These commands are for an authority that has no server. One that has must issue
every intent through it, or the server will take the unknown intent for proof
that its database was restored.`
	return sign
}

// signing completes a command that signs what compose makes for the authority's domain.
func signing(cmd *cobra.Command, compose func(domain statement.Domain, args []string) (statement.Statement, error)) *cobra.Command {
	var (
		dir, output string
		keys        rootKeyFlags
	)
	cmd.Flags().StringVarP(&dir, "authority", "a", cmp.Or(os.Getenv("PAWL_AUTHORITY"), "."), "the authority's `DIR`, or $PAWL_AUTHORITY")
	cmd.Flags().StringVar(&keys.private, "key", "", "the private key's PEM `FILE` (default: the one in the authority's directory)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the statement to `FILE` (default: standard output)")
	if cmd.Name() == "handover" {
		keys.addTo(cmd, "key")
	}
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		trust, err := authority.ReadTrust(filepath.Join(dir, authority.TrustFile))
		if err != nil {
			return reason.Of(err).Then("name the authority's directory with --authority")
		}
		said, err := compose(trust.Domain, args)
		if err != nil {
			return err
		}
		role, defaultKey := "signing", authority.SigningKeyFile
		if said.Kind() == statement.KindHandover {
			role, defaultKey = "root", authority.RootKeyFile
		}
		keys.private = cmp.Or(keys.private, filepath.Join(dir, defaultKey))
		key, keyPath, err := keys.open(ctx, out.Stderr)
		if err != nil {
			return err
		}
		signed, err := statement.Sign(said, key)
		if reason.Is(err, reason.BadField) {
			return reason.Usage.Because("%v", err).Then("%s --help", cmd.CommandPath())
		} else if err != nil {
			return err
		}
		if !signed.SignedBy(trust) {
			return reason.BadTrust.Because("%s is not a %s key of %s, so devices would reject the statement", keyPath, role, trust.Domain).
				Then("name the right key with --key")
		}
		return deliverSigned(out, signed, output)
	})
	return cmd
}

func deliverSigned(out *cmdline.Output, signed *statement.Signed, path string) error {
	if path != "" {
		if err := os.WriteFile(path, []byte(signed.Compact+"\n"), 0o644); err != nil {
			return err
		}
	}
	result := struct {
		Kind      statement.Kind `json:"typ"`
		Digest    digest.SHA256  `json:"digest"`
		Statement string         `json:"statement"`
	}{signed.Kind, signed.Digest(), signed.Compact}
	return cmdline.Result(out, result, func() {
		if path == "" {
			out.Linef("%s", signed.Compact)
		} else {
			out.Linef("Wrote %s: %s with digest %s.", path, signed.Kind, signed.Digest().Short())
		}
	})
}

// signedScope adds the flags that choose a scope, and returns what reads them.
func signedScope(cmd *cobra.Command) func() statement.Scope {
	var (
		scope   statement.Scope
		devices []string
	)
	cmd.Flags().StringArrayVar(&devices, "device", nil, "address the device with this `ID`; may be repeated")
	cmd.Flags().StringVar(&scope.Compatible, "compatible", "", "address every device with this RAUC compatible `STRING`")
	cmd.Flags().BoolVar(&scope.All, "all", false, "address every device of the authority")
	cmd.MarkFlagsOneRequired("device", "compatible", "all")
	cmd.MarkFlagsMutuallyExclusive("device", "compatible", "all")
	return func() statement.Scope {
		for _, device := range devices {
			scope.Devices = append(scope.Devices, statement.DeviceID(device))
		}
		return scope
	}
}
