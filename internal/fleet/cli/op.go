package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/client"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// operatorSession is what an operator's command works with.
type operatorSession struct {
	*cmdline.Output
	fleet *client.Client
}

// asOperator completes a command that needs a connection to the fleet.
func asOperator(cmd *cobra.Command, run func(ctx context.Context, op operatorSession, args []string) error) *cobra.Command {
	var (
		options client.Options
		token   tokenFlags
	)
	cmd.Flags().StringVar(&options.URL, "url", "", "the fleet's `URL` (default: $PAWL_FLEET_URL)")
	token.addTo(cmd)
	cmd.Flags().StringVar(&options.CAFile, "ca-file", "", "trust the certificate authority in this PEM `FILE` (default: $PAWL_FLEET_CA_FILE)")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		if slices.Contains(args, "") {
			return reason.Usage.Because("an argument is empty").Then("%s --help", cmd.CommandPath())
		}
		connection, err := connect(options, token, out.Stderr)
		if err != nil {
			return err
		}
		defer connection.Close()
		return run(ctx, operatorSession{out, connection}, args)
	})
	return cmd
}

func connect(options client.Options, token tokenFlags, stderr io.Writer) (_ *client.Client, err error) {
	options.URL = cmp.Or(options.URL, os.Getenv("PAWL_FLEET_URL"))
	options.CAFile = cmp.Or(options.CAFile, os.Getenv("PAWL_FLEET_CA_FILE"))
	switch options.Token, options.FreshToken, err = token.source(stderr); {
	case err != nil:
		return nil, err
	case options.URL == "":
		return nil, reason.Usage.Because("no fleet is named").Then("set PAWL_FLEET_URL, or give --url")
	case options.Token == "" && options.FreshToken == nil:
		return nil, reason.Usage.Because("no token is given").Then("set PAWL_FLEET_TOKEN, or give --token-file")
	case checkToken(options.Token) != nil:
		return nil, checkToken(options.Token)
	}
	return client.New(options)
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, reason.Usage.Because("%v", err).Then("check its path")
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		file.Close()
		return nil, reason.Usage.Because("%s is a directory", path).Then("name a file")
	}
	return file, nil
}

// readSmallFile refuses at once a bundle that was named by mistake.
func readSmallFile(path string) (string, error) {
	file, err := openInput(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, protocol.MaxBodyBytes+1))
	if len(content) > protocol.MaxBodyBytes {
		return "", reason.TooLarge.Because("%s is larger than %d bytes", path, protocol.MaxBodyBytes)
	}
	return strings.TrimPrefix(string(content), "\uFEFF"), err
}

// notef tells people something beside the result, so that a pipe does not get it.
func (op operatorSession) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(op.Stderr, cmdline.Plain(fmt.Sprintf(format, args...)))
}
