package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

const (
	// waitStep is how often progress is looked at. A campaign's end is heard at once.
	waitStep = 5 * time.Second
	// reconnectPause lies between tries while the server is away.
	reconnectPause = time.Second
	// failuresShown bounds the failed devices that a pipeline's log gets.
	failuresShown = 20
)

func campaignWaitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use: "wait NAME", Short: "Wait until a campaign is no longer running, and exit with its outcome", Args: cobra.ExactArgs(1),
		Long: `Wait until a campaign is no longer running, and exit with its outcome:

   0  completed, with no more failures than it tolerates
  10  halted by failures
  12  paused
  13  still running when the time-out came
  14  it has no device: none meets its selector, or all were dropped
  20  cancelled or recalled

A recall runs until no device is left on its bundles, so give it a time-out.
Once the server has answered, the wait outlasts its restarts.`,
	}
	cmd.Flags().Var((*durationFlag)(&timeout), "timeout", "give up after this `DURATION`, such as 2h (default: never)")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		campaign, err := awaitCampaign(ctx, op, args[0], timeout)
		if err != nil {
			return err
		}
		if err := cmdline.Result(op.Output, campaign, func() { printOutcome(ctx, op, campaign) }); err != nil {
			return err
		}
		return cmdline.Exited(campaign.Why.Code.Exit())
	})
}

// awaitCampaign returns the campaign as it was last seen.
func awaitCampaign(ctx context.Context, op operatorSession, name string, timeout time.Duration) (fleet.Campaign, error) {
	// A wrong URL fails here, and is not taken for a restart.
	campaign, err := op.fleet.Campaign(ctx, name)
	if err != nil {
		return campaign, err
	}
	waiting := ctx
	if timeout > 0 {
		var stop context.CancelFunc
		waiting, stop = context.WithTimeout(ctx, timeout)
		defer stop()
	}
	told := ""
	tell := func(news string) {
		if news != told {
			op.notef("%s  %s", time.Now().UTC().Format(time.TimeOnly), news)
			told = news
		}
	}
	tell(campaign.Why.Text)
	// A campaign with no device is in the state running too, and has nothing to wait for.
	for campaign.Why.Code == reason.CampaignRunning && waiting.Err() == nil {
		switch seen, err := op.fleet.AwaitCampaign(waiting, name, waitStep); {
		case err == nil:
			campaign = seen
			tell(campaign.Why.Text)
		case waiting.Err() != nil:
		case reason.Is(err, reason.Unreachable):
			tell(err.Error() + "; trying again")
			time.Sleep(reconnectPause)
		default:
			return campaign, err
		}
	}
	return campaign, ctx.Err()
}

func printOutcome(ctx context.Context, op operatorSession, campaign fleet.Campaign) {
	printCampaign(op, campaign)
	if campaign.Total.Failed == 0 {
		return
	}
	failed, err := op.fleet.Members(ctx, campaign.Name, fleet.MemberQuery{Failures: true, Paging: fleet.Paging{Limit: failuresShown}})
	if err != nil {
		op.notef("The failed devices cannot be listed: %v", err) // The exit code still tells the outcome.
		return
	}
	op.Linef("")
	printTable(op, failed.Items, memberHeader, memberRow, "")
}
