package cli

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"pawl/internal/fleet/authority"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// inspection is what inspect says of a statement.
type inspection struct {
	Kind   statement.Kind `json:"typ"`
	Digest digest.SHA256  `json:"digest"`
	// Verified is false if no trust file was given. A bad signature is an error.
	Verified bool           `json:"verified"`
	Payload  jsontext.Value `json:"payload"`
}

func inspectCommand() *cobra.Command {
	var trustFile string
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what a statement says, and check it as a device would",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&trustFile, "trust", "", "also check the signature and the epoch against this trust `FILE`")
	cmd.RunE = cmdline.Run(func(_ context.Context, out *cmdline.Output, args []string) error {
		signed, _, err := readStatement(args[0])
		if err != nil {
			return err
		}
		signature := "not checked; give --trust FILE"
		if trustFile != "" {
			if err := verifyAsAddressee(signed, trustFile); err != nil {
				return err
			}
			signature = "valid under " + trustFile
		}
		result := inspection{Kind: signed.Kind, Digest: signed.Digest(), Verified: trustFile != "", Payload: jsontext.Value(signed.Payload).Clone()}
		if err := result.Payload.Indent(jsontext.WithIndent("  ")); err != nil {
			return err
		}
		return cmdline.Result(out, result, func() {
			out.Table([][]string{{"type", string(result.Kind)}, {"digest", string(result.Digest)}, {"signature", signature}})
			for line := range strings.SplitSeq(string(result.Payload), "\n") {
				out.Linef("%s", line)
			}
		})
	})
	return cmd
}

// readStatement checks a statement's form and fields, but not who signed it.
func readStatement(path string) (*statement.Signed, statement.Statement, error) {
	content, err := cmdline.ReadStatement(path)
	if err != nil {
		return nil, nil, err
	}
	signed, err := statement.Parse(content)
	if err != nil {
		return nil, nil, err
	}
	said, err := signed.Decode()
	return signed, said, err
}

// verifyAsAddressee runs a device's own checks, as one that is in scope.
func verifyAsAddressee(signed *statement.Signed, trustFile string) error {
	trust, err := authority.ReadTrust(trustFile)
	if err != nil {
		return err
	}
	address, err := signed.Address()
	if err != nil {
		return err
	}
	addressee := statement.Recipient{Chain: []statement.Trust{trust}, Compatible: address.Scope.Compatible}
	if len(address.Scope.Devices) > 0 {
		addressee.Device = address.Scope.Devices[0]
	}
	_, err = signed.Verify(addressee)
	return err
}
