package cli

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func reviewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "review", Short: "Show what devices hold, before a handover"}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, _ []string) error {
		review, err := op.fleet.Review(ctx)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, review, func() { printReview(op, review) })
	})
}

func printReview(op operatorSession, review fleet.Review) {
	rows := [][]string{
		{"Authority", fmt.Sprintf("%s, epoch %s, highest generation %d", review.Authority, review.Epoch, review.Generation)},
		{"Devices", fmt.Sprintf("%d, of which %d hold what the database does not know", review.Devices, review.Ahead)},
	}
	if freeze := review.Freeze; freeze != nil {
		rows = append(rows,
			[]string{"FROZEN", fmt.Sprintf("since %s: %s", utc(freeze.Since), freeze.Text)},
			[]string{"Heard since", fmt.Sprintf("%d of %d devices", review.Heard, review.Devices)},
			[]string{"Lost", review.Lost},
			[]string{"Next", "pawl-fleet device list --ahead, then pawl-fleet handover --help"})
	}
	if review.SuspendedTokens > 0 {
		rows = append(rows, []string{"Tokens", suspendedTokens(review)})
	}
	op.Table(rows)
	op.Linef("")
	printTable(op, review.Epochs, []string{"EPOCH", "STANDING", "DEVICES"}, func(epoch fleet.EpochCount) []string {
		return []string{orNone(epoch.Epoch), string(epoch.Status), strconv.Itoa(epoch.Devices)}
	}, "No device has reported yet.")
	if len(review.Holdings) > 0 {
		op.Linef("")
		printTable(op, review.Holdings, []string{"UNKNOWN TO THE DATABASE", "BUNDLE", "DEVICES"}, func(held fleet.Holding) []string {
			return []string{held.String(), orNone(held.Bundle.Short()), strconv.Itoa(held.Devices)}
		}, "")
	}
}

func suspendedTokens(review fleet.Review) string {
	if review.Freeze != nil {
		return fmt.Sprintf("%d suspended; an operator's may only review and hand over, and the one that completes the handover stays", review.SuspendedTokens)
	}
	return fmt.Sprintf("%d suspended since the restore; see pawl-fleet token list, then keep or revoke each", review.SuspendedTokens)
}

func handoverCommand() *cobra.Command {
	group := cmdline.Group("handover", "Move the fleet to a new epoch: to end a freeze, or to rotate keys",
		handoverDraftCommand(), handoverSignCommand(), handoverCompleteCommand())
	group.Example = `  pawl-fleet handover draft -o draft.json
  pawl-fleet handover sign draft.json --root-key root.pem -o handover.jws    # needs no network
  pawl-fleet handover complete handover.jws`
	return group
}

func handoverDraftCommand() *cobra.Command {
	var rootKeysFrom, output string
	cmd := &cobra.Command{Use: "draft", Short: "Have the server make the next epoch and its signing key"}
	cmd.Flags().StringVar(&rootKeysFrom, "root-keys-from", "", "also replace the root keys, with those of this trust `FILE` (default: those of the last draft)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the draft to `FILE`")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, _ []string) (err error) {
		var request fleet.DraftRequest
		if rootKeysFrom != "" {
			// An empty request would keep the root keys, so the file is checked here.
			if _, err := authority.ReadTrust(rootKeysFrom); err != nil {
				return err
			}
			if request.RootKeysFrom, err = readSmallFile(rootKeysFrom); err != nil {
				return err
			}
		}
		draft, err := op.fleet.DraftHandover(ctx, request)
		if err != nil {
			return err
		}
		content, err := json.Marshal(draft, jsontext.WithIndent("  "))
		if err != nil {
			return err
		}
		if draft.ReplacesRoot {
			op.notef("This draft replaces the root key. To keep the present one, draft again with --root-keys-from and the fleet's trust file.")
		}
		op.notef("Sign it where the present root key is: %s", draft.SignCommand(cmp.Or(output, "draft.json")))
		return deliverFile(op.Output, draft, append(content, '\n'), output)
	})
}

func handoverSignCommand() *cobra.Command {
	var (
		root         rootKeyFlags
		output       string
		replacesRoot bool
	)
	cmd := &cobra.Command{
		Use: "sign DRAFT (--root-key FILE | --root-public-key FILE --sign-command COMMAND)", Short: "Sign a draft with the root key; needs no server", Args: cobra.ExactArgs(1),
		Long: `Sign a draft with the root key. This needs no server, so it can run where the key is kept.

The draft comes from the server, and whoever holds the next root key owns the
fleet. So a draft that lists any other root key needs --replace-root-key.

For a key in an HSM, --sign-command runs once for each statement. It reads the
bytes to sign, and writes the signature: 64 bytes for Ed25519, or ECDSA of their
SHA-256 for P-256, as 64 bytes or in DER. Nothing is written unless that holds.`,
		Example: `  pawl-fleet handover sign draft.json --root-key root.pem -o handover.jws
  pawl-fleet handover sign draft.json --root-public-key root.pub -o handover.jws \
      --sign-command 'pkcs11-tool --module "$MODULE" --pin env:PIN --id 01 --sign -m EDDSA'`,
	}
	cmd.Flags().StringVar(&root.private, "root-key", "", "the root key's PEM `FILE`")
	cmd.Flags().BoolVar(&replacesRoot, "replace-root-key", false, "accept a draft that gives the fleet to other root keys")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the signed statements to `FILE`")
	root.addTo(cmd, "root-key")
	cmd.MarkFlagsOneRequired("root-key", "sign-command")
	cmd.RunE = cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
		from, to, err := readDraft(args[0])
		if err != nil {
			return err
		}
		key, keyFile, err := root.open(ctx, out.Stderr)
		if err != nil {
			return err
		}
		if kept := len(to.RootKeys) == 1 && authority.Lists(to.RootKeys, key); !kept && !replacesRoot {
			return reason.BadTrust.Because("the draft's root keys are not just the one in %s", keyFile).
				Then("name the fleet's root key; or, if you asked for other root keys, check them in the draft and add --replace-root-key")
		}
		signed, err := signHandovers(from, to, key)
		if err != nil {
			return err
		}
		for _, domain := range from {
			operatorSession{Output: out}.notef("Signed the handover from %s to %s.", domain, to.Domain)
		}
		return deliverFile(out, signed, []byte(strings.Join(signed.Statements, "\n")+"\n"), output)
	})
	return cmd
}

func readDraft(path string) (from []statement.Domain, to statement.Trust, err error) {
	content, err := readSmallFile(path)
	if err != nil {
		return nil, to, err
	}
	var draft fleet.Draft
	if err := json.Unmarshal([]byte(content), &draft); err != nil || len(draft.From) == 0 {
		return nil, to, reason.Usage.Because("%s is not the draft of a handover", path).Then("pawl-fleet handover draft -o draft.json")
	}
	to, err = statement.ParseTrust(path, []byte(draft.To))
	return draft.From, to, err
}

func signHandovers(from []statement.Domain, to statement.Trust, key crypto.Signer) (all fleet.SignedHandovers, err error) {
	for _, domain := range from {
		signed, err := statement.Sign(statement.Handover{From: domain, To: to, Scope: statement.Scope{All: true}}, key)
		if err != nil {
			return all, err
		}
		all.Statements = append(all.Statements, signed.Compact)
	}
	return all, nil
}

func handoverCompleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "complete FILE", Short: "Give the server the signed handover", Args: cobra.ExactArgs(1)}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		content, err := readSmallFile(args[0])
		if err != nil {
			return err
		}
		// A key named by mistake must not leave this machine.
		signed := fleet.ParseHandovers(content)
		for _, compact := range signed.Statements {
			if _, err := statement.Parse([]byte(compact)); err != nil {
				return reason.Usage.Because("%s does not hold signed handovers, so it was not sent", args[0]).Then("name the file that handover sign wrote")
			}
		}
		review, err := op.fleet.CompleteHandover(ctx, signed)
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, review, func() {
			if !op.saidUnchanged(review.Unchanged) {
				op.Linef("The fleet is now in epoch %s. Devices follow when they check in.", review.Epoch)
			}
			if review.SuspendedTokens > 0 {
				op.Linef("Tokens: %s.", suspendedTokens(review))
			}
		})
	})
}
