package cli

import (
	"crypto/sha256"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet/authority"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/internal/wire/visible"
)

func signIntentCommand() *cobra.Command {
	intent := statement.Intent{Action: statement.Install}
	var manifestHash string
	cmd := &cobra.Command{
		Use:     "intent BUNDLE --generation N (--device ID | --compatible STRING | --all)",
		Short:   "Sign an intent to install a bundle",
		Example: "  pawl-fleet sign intent update.raucb -a acme --generation 42 --all --attempts 3 -o 42.jws",
		Args:    cobra.ExactArgs(1),
	}
	scope := campaignFlags(cmd, &intent)
	flags, times := cmd.Flags(), []string{time.RFC3339}
	flags.StringVar(&manifestHash, "manifest-hash", "", "the `HASH` that rauc info shows for a verity bundle; lets devices stream it")
	flags.StringVar(&intent.Transition, "transition", "", "a `NAME` for effects that run once per transition")
	flags.IntVar(&intent.Policy.Attempts, "attempts", 0, "allow `N` attempts (default 1)")
	flags.TimeVar(&intent.Policy.NotBefore, "not-before", time.Time{}, times, "dispatch no earlier than `TIME`, such as 2027-01-01T00:00:00Z")
	flags.TimeVar(&intent.Policy.NotAfter, "not-after", time.Time{}, times, "dispatch no later than `TIME`")
	flags.BoolVar(&intent.Policy.Approval, "approval", false, "dispatch only after an approval")
	flags.StringArrayVar(&intent.Policy.FromVersions, "from-version", nil, "dispatch only on a device that runs `VERSION`; may be repeated")
	flags.BoolVar(&intent.Policy.ReuseSlot, "reuse-slot", false, "boot a slot that still holds this bundle: no write and no install hook")
	flags.StringVar(&intent.Policy.SlotVersion, "slot-version", "", "with --reuse-slot, the `VERSION` by which to know a slot that Pawl did not write")
	return signing(cmd, func(domain statement.Domain, args []string) (statement.Statement, error) {
		if flags.Changed("attempts") && intent.Policy.Attempts < 1 {
			return nil, reason.Usage.Because("--attempts must be at least 1")
		}
		if err := visible.Check(intent.Transition); err != nil {
			return nil, reason.Usage.Because("--transition %v", err).Then("correct it: it enters the keys of effects")
		}
		artifact, err := measureBundle(args[0])
		artifact.ManifestHash = digest.SHA256(manifestHash)
		intent.Domain, intent.Scope, intent.Artifact = domain, scope(), artifact
		return intent, err
	})
}

func signTombstoneCommand() *cobra.Command {
	intent := statement.Intent{Action: statement.None}
	cmd := &cobra.Command{
		Use:   "tombstone --generation N (--device ID | --compatible STRING | --all)",
		Short: "Sign an intent to install nothing, which supersedes every lower generation",
	}
	scope := campaignFlags(cmd, &intent)
	return signing(cmd, func(domain statement.Domain, _ []string) (statement.Statement, error) {
		intent.Domain, intent.Scope = domain, scope()
		return intent, nil
	})
}

func campaignFlags(cmd *cobra.Command, intent *statement.Intent) func() statement.Scope {
	cmd.Flags().Var((*cmdline.GenerationFlag)(&intent.Generation), "generation", "a number `N` above every one that this epoch has used")
	cmdline.Require(cmd, "generation")
	return signedScope(cmd)
}

func signHandoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "handover NEXT-TRUST-FILE (--device ID | --compatible STRING | --all)",
		Short:   "Sign, with the root key, the move to another epoch and its keys",
		Example: "  pawl-fleet authority create acme-2028 --name acme\n  pawl-fleet sign handover acme-2028/trust.json -a acme --all -o handover.jws",
		Args:    cobra.ExactArgs(1),
	}
	scope := signedScope(cmd)
	return signing(cmd, func(domain statement.Domain, args []string) (statement.Statement, error) {
		next, err := authority.ReadTrust(args[0])
		return statement.Handover{From: domain, To: next, Scope: scope()}, err
	})
}

func measureBundle(path string) (statement.Artifact, error) {
	file, err := os.Open(path)
	if err != nil {
		return statement.Artifact{}, reason.Failure.Because("read the bundle: %v", err)
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err == nil && size == 0 {
		return statement.Artifact{}, reason.Failure.Because("the bundle %s is empty", path)
	}
	return statement.Artifact{SHA256: digest.Sum(sum), Size: size}, err
}
