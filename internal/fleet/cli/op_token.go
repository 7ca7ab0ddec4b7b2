package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func tokenCommand() *cobra.Command {
	return cmdline.Group("token", "Manage the tokens of operators, pipelines and devices", tokenListCommand(), tokenCreateCommand(), tokenKeepCommand(), tokenRevokeCommand())
}

func tokenListCommand() *cobra.Command {
	return asOperator(&cobra.Command{Use: "list", Short: "List tokens, without their secrets"}, func(ctx context.Context, op operatorSession, _ []string) error {
		tokens, err := op.fleet.Tokens(ctx)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, tokens, func() {
			printTable(op, tokens.Items, []string{"NAME", "ROLE", "STANDING", "EXPIRES", "ENROLLED", "LABELS"}, tokenRow, "")
		})
	})
}

func tokenRow(token fleet.Token) []string {
	enrolled := none
	if token.Role.IsForDevices() {
		enrolled = strconv.Itoa(token.Uses)
	}
	if token.MaxUses > 0 {
		enrolled += " of " + strconv.Itoa(token.MaxUses)
	}
	if token.Past != "" {
		enrolled += ", past " + string(token.Past)
	}
	role := string(token.Role)
	if token.Selector != "" {
		role += " on " + token.Selector
	}
	return []string{token.Name, role, string(token.Status(time.Now())), utc(token.ExpiresAt), enrolled, labelList(token.Labels)}
}

func tokenCreateCommand() *cobra.Command {
	var (
		request    fleet.TokenRequest
		life       time.Duration
		labels     []string
		secretFile string
	)
	cmd := &cobra.Command{
		Use: "create NAME --role ROLE", Short: "Make a token, and print its secret this once", Args: cobra.ExactArgs(1),
		Example: "  pawl-fleet token create factory --role enrol --label site=berlin > enrolment-token\n  pawl-fleet token create lab-ci --role operate --selector site=lab",
	}
	cmd.Flags().StringVar((*string)(&request.Role), "role", "", "the `ROLE`: read, operate or admin, upload to add bundles only, enrol for agents, or gateway for hawkBit clients")
	cmd.Flags().StringVar(&request.Selector, "selector", "", "let it see and steer only the devices that match this `SELECTOR` (default: the whole fleet)")
	cmd.Flags().StringVar(&secretFile, "secret-file", "", "adopt the secret in this `FILE`, which devices hold already (- for standard input)")
	cmd.Flags().Var((*durationFlag)(&life), "expires-in", "end the token after this `DURATION`, such as 30d (default: never)")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "give devices that enrol with it this `KEY=VALUE`; may be repeated")
	cmd.Flags().IntVar(&request.MaxUses, "max-uses", 0, "let at most `N` devices enrol with it (default: any number)")
	cmd.Flags().Var(&request.Past, "past", "which effects ran on its devices before Pawl came (default: unknown where RAUC has installed)")
	cmdline.Require(cmd, "role")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		if cmd.Flags().Changed("expires-in") {
			if life <= 0 {
				return reason.Usage.Because("--expires-in must be above zero")
			}
			request.ExpiresAt = time.Now().Add(life)
		}
		// A variable that a pipeline failed to set must not give away the whole fleet.
		if cmd.Flags().Changed("selector") && request.Selector == "" {
			return reason.Usage.Because("--selector is empty").Then("leave it out for a token of the whole fleet")
		}
		request.Name = args[0]
		if request.Labels, err = parseLabels(labels); err != nil {
			return err
		}
		if cmd.Flags().Changed("secret-file") {
			if request.Secret, err = readSecret(secretFile); err != nil {
				return err
			}
		}
		token, err := op.fleet.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, token, func() {
			if token.Secret == "" {
				op.Linef("Made the %s token %s, with the secret that you gave.", token.Role, token.Name)
				return
			}
			op.notef("Made the %s token %s. Its secret is not shown again.", token.Role, token.Name)
			op.Linef("%s", token.Secret)
		})
	})
}

// readSecret refuses an empty file, for which the server would make a secret of its own.
func readSecret(path string) (string, error) {
	content, err := readSmallFile(path)
	secret := strings.TrimSpace(content)
	if err = cmp.Or(err, rollout.CheckSecret(secret)); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return secret, nil
}

func tokenKeepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "keep NAME...", Short: "Let tokens from before a restore work again", Args: cobra.MinimumNArgs(1),
		Long: `Let tokens from before a restore work again.

A restored database has forgotten later revocations, so its tokens are
suspended. Keep those that you know were not revoked, and revoke the rest.`,
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, names []string) error {
		var kept fleet.Page[fleet.Token]
		for i, name := range names {
			token, err := op.fleet.KeepToken(ctx, name)
			if err != nil && i > 0 {
				return fmt.Errorf("%w; kept only %s", err, strings.Join(names[:i], ", "))
			} else if err != nil {
				return err
			}
			kept.Items = append(kept.Items, token)
		}
		return cmdline.Result(op.Output, kept, func() { op.Linef("Kept %s.", strings.Join(names, ", ")) })
	})
}

func tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a token, and the console sessions that it started", Args: cobra.ExactArgs(1)}
	cmd.Long = "End a token, and the console sessions that it started.\n\nThe last admin token that works is refused: make another first."
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		token, err := op.fleet.RevokeToken(ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, token, func() {
			if !op.saidUnchanged(token.Unchanged) {
				op.Linef("Revoked %s.", token.Name)
			}
		})
	})
}
