package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// shortKey is as much of a key as a list shows. Any unique start of one names it.
const shortKey = 20

func queueCommand() *cobra.Command {
	return cmdline.Group("queue", "Answer what devices cannot resolve by themselves",
		queueListCommand(), queueResolveCommand(), queueReconcileCommand(), queueReleaseCommand(), queueAdmitCommand(), queueDismissCommand())
}

func queueListCommand() *cobra.Command {
	var query fleet.QueueQuery
	cmd := &cobra.Command{
		Use: "list", Short: "List the questions that wait for an operator",
		Long: "List the questions that wait for an operator.\n\n\"device show\" prints the command that answers each of a device's questions.",
	}
	cmd.Flags().StringVar((*string)(&query.Question), "question", "", "only this `KIND`, one of: "+commaList(rollout.AllQuestions()))
	return listed(cmd, listing[fleet.QueueItem]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.QueueItem], error) {
			query.Paging = paging
			return op.fleet.Queue(ctx, query)
		},
		header: []string{"DEVICE", "QUESTION", "KEY", "NAME", "ANSWERED BY", "REASON"},
		row: func(item fleet.QueueItem) []string {
			return []string{string(item.Device), string(item.Question), keyStart(item), orNone(item.Name), orNone(item.AnsweredBy), item.Text}
		},
		empty: "Nothing waits for an operator.",
	})
}

func keyStart(item fleet.QueueItem) string { return fmt.Sprintf("%.*s", shortKey, item.Key) }

func printQuestion(op operatorSession, item fleet.QueueItem, usesHawkbit bool) {
	op.Linef("In the queue (%s): %s", item.Question, item.Text)
	switch {
	case item.AnsweredBy == "":
		op.Linef("  %s", answerTo(item))
	case usesHawkbit:
		op.Linef("  %s has answered, which takes effect at the device's next poll", item.AnsweredBy)
	default:
		op.Linef("  %s has answered, and the device has yet to hear it", item.AnsweredBy)
	}
}

// answerTo is the command that answers an item. A device chooses its id and its
// keys, so they come after "--", where they cannot pass for flags.
func answerTo(item fleet.QueueItem) string {
	device, key := rollout.Quote(item.Device), rollout.Quote(keyStart(item))
	if strings.HasPrefix(string(item.Device), "-") || strings.HasPrefix(item.Key, "-") {
		device = "-- " + device
	}
	switch {
	case item.Owed():
		return "it was never dispatched: install a bundle whose hook runs it"
	case item.Question == rollout.QuestionEffect:
		return fmt.Sprintf("pawl-fleet queue resolve (--done | --not-done) --reason TEXT --dispatch %d %s %s", item.Dispatch, device, key)
	case item.Question == rollout.QuestionAttempt:
		return fmt.Sprintf("pawl-fleet queue resolve (--done | --not-done) --reason TEXT %s %s", device, key)
	case item.Question == rollout.QuestionClaim:
		return fmt.Sprintf("pawl-fleet queue (admit | dismiss) %s %s", device, key)
	case item.Question == rollout.QuestionRelease:
		return "pawl-fleet queue release " + device
	case item.Question == rollout.QuestionStranded:
		return item.Next
	}
	return "pawl-fleet queue reconcile " + device
}

func queueResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resolve DEVICE KEY (--done | --not-done) --reason TEXT", Short: "Give a verdict on an effect or an attempt in doubt", Args: cobra.ExactArgs(2),
		Long: `Give a verdict on an effect or an attempt in doubt.

KEY is the start of the item's key, or an effect's name. The verdict is signed
with your name, and cannot be changed. After --not-done the device may
send the effect again. For a hawkBit device, --done says that it runs the bundle.`,
		Example: `  pawl-fleet queue resolve gw-1 calibrate-valve --done --reason "the valve's log shows it"`,
	}
	verdict := cmdline.UnsignedVerdictFlags(cmd)
	dispatch := cmd.Flags().Int("dispatch", 0, "refuse the verdict unless dispatch `N` of the effect is the one in doubt")
	return onDevice(cmd, func(ctx context.Context, op operatorSession, id statement.DeviceID, key []string) (fleet.DeviceDetail, error) {
		device, err := op.fleet.Device(ctx, id)
		if err != nil {
			return device, err
		}
		item, err := inDoubt(device, key[0], cmd.Flags().Changed("dispatch"))
		if err != nil {
			return device, err
		}
		if !cmd.Flags().Changed("dispatch") {
			dispatch = &item.Dispatch
		}
		said := verdict()
		return op.fleet.Resolve(ctx, id, fleet.Ruling{Question: item.Question, Key: item.Key, Dispatch: dispatch, Verdict: said.Verdict, Reason: said.Reason})
	}, printVerdict)
}

func printVerdict(op operatorSession, device fleet.DeviceDetail) {
	if !op.saidUnchanged(device.Unchanged) {
		op.Linef("%s", device.AfterVerdict())
	}
	if device.NeedsRetry() {
		op.Linef("Next: pawl-fleet campaign retry --device=%s %s", rollout.Quote(device.ID), rollout.Operand(device.Desired.Name))
	}
}

// inDoubt finds the one effect or attempt that an operator means. saw is whether they named its dispatch.
func inDoubt(device fleet.DeviceDetail, named string, saw bool) (fleet.QueueItem, error) {
	isMeant := func(question rollout.Question, name, key string) bool {
		takesVerdict := question == rollout.QuestionEffect || question == rollout.QuestionAttempt
		return takesVerdict && (name == named || strings.HasPrefix(key, named))
	}
	matches := slices.DeleteFunc(slices.Clone(device.Queue), func(item fleet.QueueItem) bool { return !isMeant(item.Question, item.Name, item.Key) })
	answered := slices.IndexFunc(device.Answers, func(a fleet.Answer) bool { return isMeant(a.Question, a.Name, a.Key) })
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) == 0 && answered >= 0:
		code := reason.NotFound
		if saw {
			code = reason.Stale
		}
		return fleet.QueueItem{}, code.Because("%s, so device %s is no longer in doubt", device.Answers[answered].Text, device.ID)
	case len(matches) == 0:
		return fleet.QueueItem{}, reason.NotFound.Because("device %s has no effect or attempt %q in doubt", device.ID, named).Then("pawl-fleet queue list")
	}
	return fleet.QueueItem{}, reason.Usage.Because("%q fits %d items of device %s", named, len(matches), device.ID).Then("give more of the key")
}

func queueReconcileCommand() *cobra.Command {
	var request fleet.ReconcileRequest
	cmd := &cobra.Command{Use: "reconcile DEVICE", Short: "Let a device that lost its ordering or its ledger go on"}
	cmd.Long = `Let a device that lost its ordering or its ledger, or that went back in time, go on.

Such a ledger then doubts every effect that happens once per device, and those of
every bundle that is not newer than all that the device and the fleet know it had.`
	cmd.Flags().StringArrayVar(&request.Releases, "release", nil, "a further `RELEASE` whose effects may have run; may be repeated")
	cmd.Flags().StringArrayVar(&request.Transitions, "transition", nil, "a further `TRANSITION` whose effects may have run; may be repeated")
	cmd.Flags().BoolVar(&request.Only, "only", false, "give your word that no other release or transition has run")
	cmd.Flags().BoolVar(&request.NeverRan, "never-ran", false, "give your word that the ledger has missed no effect, as after a board swap")
	cmd.Flags().StringArrayVar(&request.Keys, "key", nil, "refuse if the device has another loss than that with this `KEY`; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("never-ran", "only")
	cmd.MarkFlagsMutuallyExclusive("never-ran", "release")
	cmd.MarkFlagsMutuallyExclusive("never-ran", "transition")
	return onDevice(cmd, func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
		return op.fleet.Reconcile(ctx, id, request)
	}, withNotice("Reconciled %s. It goes on when it next checks in."))
}

func queueAdmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "admit (DEVICE FINGERPRINT | --uncontested)", Short: "Let a new credential stand for a known device",
		Long: "Let a new credential stand for a known device.\n\nTake the fingerprint from \"pawl status\" on the device itself.",
	}
	uncontested := cmd.Flags().Bool("uncontested", false, "admit every claim that is the only one on an id with no credential, as after a rebuild")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *uncontested {
			return cobra.ExactArgs(0)(cmd, args)
		}
		return cobra.ExactArgs(2)(cmd, args)
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) (err error) {
		admitted := fleet.Affected{Devices: 1}
		if *uncontested {
			admitted, err = op.fleet.AdmitUncontested(ctx)
		} else {
			_, err = op.fleet.Admit(ctx, statement.DeviceID(args[0]), fleet.Claim{Fingerprint: args[1]})
		}
		if err != nil {
			return err
		}
		return printAffected(op, "Admitted %s.", admitted)
	})
}

func queueDismissCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "dismiss DEVICE FINGERPRINT", Short: "Turn away a new credential for a known device", Args: cobra.ExactArgs(2)},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, fingerprint []string) (fleet.DeviceDetail, error) {
			return op.fleet.Dismiss(ctx, id, fleet.Claim{Fingerprint: fingerprint[0]})
		}, withNotice("Dismissed the claim on %s."))
}
