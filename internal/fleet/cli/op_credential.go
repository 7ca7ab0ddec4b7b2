package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/shell"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// askAgainAfter is well inside the five minutes for which an OIDC token may last.
const askAgainAfter = time.Minute

// tokenFlags say where an operator's token comes from. On the command line it would show in the list of processes.
type tokenFlags struct{ file, command string }

func (f *tokenFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "token-file", "", "read your token from `FILE` (default: $PAWL_FLEET_TOKEN is the token)")
	cmd.Flags().StringVar(&f.command, "token-command", "", "get an OIDC token from this shell `COMMAND`, and again each minute (default: $PAWL_FLEET_TOKEN_COMMAND)")
	cmd.MarkFlagsMutuallyExclusive("token-file", "token-command")
}

// source returns a token, or else what gives one for each request.
func (f tokenFlags) source(stderr io.Writer) (token string, renew func(context.Context) (string, error), err error) {
	token, command := os.Getenv("PAWL_FLEET_TOKEN"), cmp.Or(f.command, os.Getenv("PAWL_FLEET_TOKEN_COMMAND"))
	switch {
	case f.file != "":
		if token, err = readSmallFile(f.file); err != nil {
			return "", nil, err
		}
	case f.command == "" && command != "" && token != "":
		return "", nil, reason.Usage.Because("both PAWL_FLEET_TOKEN and PAWL_FLEET_TOKEN_COMMAND are set").Then("unset one")
	case command != "":
		return "", (&commandToken{command: command, stderr: stderr}).token, nil
	}
	return strings.TrimSpace(token), nil, nil
}

func checkToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return reason.Usage.Because("the token has a space or a character that no token has").Then("give the token alone, as plain text")
	}
	return nil
}

type commandToken struct {
	command string
	stderr  io.Writer

	mu      sync.Mutex
	last    string
	askedAt time.Time
}

func (c *commandToken) token(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.askedAt) < askAgainAfter {
		return c.last, nil
	}
	output, err := shell.Output(ctx, c.command, nil, c.stderr, int(smallfile.Value))
	if err != nil {
		return "", reason.Failure.Because("the token command %v", err).Then("run it by itself")
	}
	token := strings.TrimSpace(string(output))
	if token == "" {
		return "", reason.Failure.Because("the token command printed no token").Then("run it by itself")
	}
	if err := checkToken(token); err != nil {
		return "", err
	}
	c.last, c.askedAt = token, time.Now()
	return token, nil
}
