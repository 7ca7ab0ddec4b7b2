package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// recallFlags adds a recall's options to a command, and returns what reads them.
func recallFlags(cmd *cobra.Command) func() (fleet.RecallRequest, error) {
	named := cmd.Flags().StringArray("fallback", nil, "the `BUNDLE` or version for devices with no other way back")
	reuse := cmd.Flags().Bool("reuse-slot", false, "boot the slot that still holds the way back: no download, no write and no install hook")
	return func() (request fleet.RecallRequest, err error) {
		if cmd.Flags().Changed("reuse-slot") {
			request.ReuseSlot = reuse
		}
		if len(*named) > 1 {
			return request, reason.Usage.Because("a recall has one fallback").Then("for several boards, name a version that has a bundle for each")
		}
		if len(*named) == 1 {
			request.Fallback = digest.SHA256((*named)[0])
		}
		return request, nil
	}
}

// fallbackCommand gives a recall a fallback. It names what was recalled, and not the recall.
func fallbackCommand(recall fleet.Campaign) string {
	if recall.Recalls != 0 {
		return fmt.Sprintf("pawl-fleet campaign recall %d --fallback BUNDLE", recall.Recalls)
	}
	return fmt.Sprintf("pawl-fleet bundle recall %s --reason=%s --fallback BUNDLE", recall.StillRecalled().SHA256.Short(), rollout.Quote(recall.Reason))
}

func campaignRecallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recall NAME", Short: "End the campaign, and take its devices off its bundles",
		Long: `End the campaign, and take its devices off its bundles.

Each goes to a campaign that it can install now, or else to the release that it
ran before, or else to the fallback. The recall lasts, so it also takes a device
that turns up later. Run this again to change its fallback or --reuse-slot.

The recall is listed as a campaign. This command shows it, and "campaign wait"
can follow it.`,
	}
	var seen fleet.Seen
	stateFlag(cmd, &seen)
	readRequest := recallFlags(cmd)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		request, err := readRequest()
		if err != nil {
			return fleet.Campaign{}, err
		}
		request.Seen = seen
		recalled, err := op.fleet.Recall(ctx, name, request)
		if err != nil || recalled.Kind == rollout.KindRecall {
			return recalled, err
		}
		op.notef("Campaign %s was %s.", recalled.Spec.Name, recalled.Why.Text)
		return op.fleet.Campaign(ctx, fmt.Sprint(recalled.RecalledBy))
	})
}

func bundleRecallCommand() *cobra.Command {
	var request fleet.BundleRecallRequest
	cmd := &cobra.Command{
		Use: "recall BUNDLE --reason TEXT", Short: "Forbid a bundle everywhere, and take every device off it",
		Long: `Forbid a bundle everywhere, and take every device off it.

A version names all its bundles. Their campaigns end, and no new one can be made
until "bundle reinstate". Run this again to change its fallback or --reuse-slot.

The recall is listed as a campaign. This command shows it, and "campaign wait"
can follow it.`,
		Example: `  pawl-fleet bundle recall 2.1 --reason "it wears out the eMMC" --fallback 2.0`,
	}
	cmd.Flags().StringVar(&request.Reason, "reason", "", "why it must not run, as `TEXT`")
	cmdline.Require(cmd, "reason")
	readRequest := recallFlags(cmd)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (recall fleet.Campaign, err error) {
		if request.RecallRequest, err = readRequest(); err != nil {
			return recall, err
		}
		return op.fleet.RecallBundle(ctx, name, request)
	})
}

func bundleReinstateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reinstate BUNDLE", Short: "Let a recalled bundle run again", Args: cobra.ExactArgs(1),
		Long: `Let a recalled bundle run again.

This lifts every recall of it, a campaign's too. A version names all its bundles.
The campaigns that a recall ended stay ended.`,
	}
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		bundles, err := op.fleet.ReinstateBundle(ctx, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, bundles, func() {
			for _, bundle := range bundles.Items {
				op.Linef("No recall forbids %s now.", bundleText(bundle))
			}
		})
	})
}
