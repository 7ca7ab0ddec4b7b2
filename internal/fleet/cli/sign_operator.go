package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func signApprovalCommand() *cobra.Command {
	grant := statement.Grant{Grant: statement.Approve}
	return signingGrant(&grant, &cobra.Command{Use: "approval INTENT-FILE --device ID", Short: "Sign the approval that an intent asks for"})
}

func signRetryCommand() *cobra.Command {
	grant := statement.Grant{Grant: statement.Retry}
	cmd := &cobra.Command{Use: "retry INTENT-FILE --device ID --after-attempt ATTEMPT", Short: "Sign a grant of one more attempt"}
	cmd.Flags().StringVar((*string)(&grant.AfterAttempt), "after-attempt", "", "the id of the device's last `ATTEMPT`, or its stopped_download, from pawl status")
	cmdline.Require(cmd, "after-attempt")
	return signingGrant(&grant, cmd)
}

func signingGrant(grant *statement.Grant, cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	signedDevice(cmd, &grant.Device)
	return signing(cmd, func(domain statement.Domain, args []string) (statement.Statement, error) {
		signed, said, err := readStatement(args[0])
		if err != nil {
			return nil, err
		}
		intent, ok := said.(statement.Intent)
		if !ok || intent.Domain != domain || intent.Action != statement.Install {
			return nil, reason.Usage.Because("%s is not an intent of %s to install a bundle", args[0], domain).Then("pawl-fleet inspect %s", args[0])
		}
		grant.Domain, grant.Generation, grant.Digest = domain, intent.Generation, signed.Digest()
		return *grant, nil
	})
}

func signResolutionCommand() *cobra.Command {
	var (
		device               statement.DeviceID
		attempt, ledger, key string
		dispatch             int
	)
	cmd := &cobra.Command{
		Use:   "resolution --device ID (--attempt ID | --ledger ID --effect KEY --dispatch N) (--done | --not-done) --reason TEXT",
		Short: "Sign a verdict on an unknown attempt or an unresolved effect",
	}
	signedDevice(cmd, &device)
	verdict := cmdline.VerdictFlags(cmd)
	cmd.Flags().StringVar(&attempt, "attempt", "", "the unknown attempt's `ID`, from pawl status")
	cmd.Flags().StringVar(&ledger, "ledger", "", "the ledger's `ID`, from pawl effect show")
	cmd.Flags().StringVar(&key, "effect", "", "the effect's whole `KEY`, from pawl effect show")
	cmd.Flags().IntVar(&dispatch, "dispatch", 0, "the number `N` of the dispatch in doubt")
	cmd.MarkFlagsOneRequired("attempt", "effect")
	cmd.MarkFlagsMutuallyExclusive("attempt", "effect")
	cmd.MarkFlagsRequiredTogether("ledger", "effect", "dispatch")
	return signing(cmd, func(domain statement.Domain, _ []string) (statement.Statement, error) {
		resolution := verdict()
		resolution.Domain, resolution.Device, resolution.Attempt = domain, device, statement.AttemptID(attempt)
		if key != "" {
			if err := checkWholeKey(key); err != nil {
				return nil, err
			}
			resolution.Ledger, resolution.Key, resolution.Dispatch = ledger, key, &dispatch
		}
		return resolution, nil
	})
}

func checkWholeKey(key string) error {
	if protocol.EffectKey(key).Valid() {
		return nil
	}
	return reason.Usage.Because("--effect is %q: it must be the effect's whole key", key).Then("on the device, run: pawl effect show %s", rollout.Quote(key))
}

func signRedoCommand() *cobra.Command {
	var redo statement.Redo
	cmd := &cobra.Command{
		Use:   "redo --device ID --ledger ID --effect KEY --dispatch N --reason TEXT",
		Short: "Sign an order to do a finished effect again",
	}
	signedDevice(cmd, &redo.Device)
	cmd.Flags().StringVar(&redo.Ledger, "ledger", "", "the ledger's `ID`, from pawl effect show")
	cmd.Flags().StringVar(&redo.Key, "effect", "", "the effect's whole `KEY`, from pawl effect show")
	cmd.Flags().IntVar(&redo.Dispatch, "dispatch", 0, "the number `N` of its last dispatch, from pawl effect show")
	cmd.Flags().StringVar(&redo.Reason, "reason", "", "`TEXT` that says why; it is kept")
	cmd.Flags().StringVar(&redo.By, "by", "", "your `NAME` (default: your login)")
	cmdline.Require(cmd, "ledger", "effect", "dispatch", "reason")
	return signing(cmd, func(domain statement.Domain, _ []string) (statement.Statement, error) {
		redo.Domain, redo.By = domain, cmp.Or(redo.By, cmdline.Login())
		return redo, checkWholeKey(redo.Key)
	})
}

func signReconcileCommand() *cobra.Command {
	var answer statement.Reconcile
	cmd := &cobra.Command{
		Use:   "reconcile --device ID --nonce NONCE --generation N",
		Short: "Sign the mark from which a device that lost its ordering resumes",
	}
	signedDevice(cmd, &answer.Device)
	cmd.Flags().StringVar((*string)(&answer.Nonce), "nonce", "", "the `NONCE` that pawl status shows")
	cmd.Flags().Var((*cmdline.GenerationFlag)(&answer.Generation), "generation", "the new mark `N`: the device installs only generations above it")
	cmdline.Require(cmd, "nonce", "generation")
	return signing(cmd, func(domain statement.Domain, _ []string) (statement.Statement, error) {
		answer.Domain = domain
		return answer, nil
	})
}

func signLedgerCommand() *cobra.Command {
	var ledger statement.Ledger
	cmd := &cobra.Command{
		Use:   "ledger --device ID (--nonce NONCE | --ledger ID) --past none|lost",
		Short: "Sign a new effect ledger for a device that has none, or tell one that it went back",
	}
	signedDevice(cmd, &ledger.Device)
	cmd.Flags().StringVar((*string)(&ledger.Nonce), "nonce", "", "the ledger `NONCE` that pawl status shows")
	cmd.Flags().StringVar((*string)(&ledger.Past), "past", "", `"none" if no effect ever ran on the device, else "lost"`)
	cmd.Flags().StringArrayVar(&ledger.Releases, "release", nil, "a `RELEASE` whose effects may have run; may be repeated")
	cmd.Flags().StringArrayVar(&ledger.Transitions, "transition", nil, "a `TRANSITION` whose effects may have run; may be repeated")
	cmd.Flags().StringVar(&ledger.Ledger, "ledger", "", "the `ID` of a ledger that went back in time, as pawl status --json shows it")
	cmd.Flags().BoolVar(&ledger.Only, "only", false, "give your word that no other release or transition has run")
	cmd.MarkFlagsOneRequired("nonce", "ledger")
	cmdline.Require(cmd, "past")
	return signing(cmd, func(domain statement.Domain, _ []string) (statement.Statement, error) {
		ledger.Domain = domain
		return ledger, nil
	})
}

func signedDevice(cmd *cobra.Command, device *statement.DeviceID) {
	cmd.Flags().StringVar((*string)(device), "device", "", "the device's `ID`")
	cmdline.Require(cmd, "device")
}
