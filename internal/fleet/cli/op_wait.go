package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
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
  20  cancelled or recalled

Once the server has answered, the wait outlasts its restarts.`,
	}
	cmd.Flags().Var((*durationFlag)(&timeout), "timeout", "give up after this `DURATION`, such as 2h (default: never)")
	return operating(cmd, func(ctx context.Context, d desk, args []string) error {
		campaign, err := awaitCampaign(ctx, d, args[0], timeout)
		if err != nil {
			return err
		}
		if err := cmdline.Result(d.Output, campaign, func() { printOutcome(ctx, d, campaign) }); err != nil {
			return err
		}
		return cmdline.Exited(campaign.Why.Code.Exit())
	})
}

// awaitCampaign returns the campaign as it was last seen.
func awaitCampaign(ctx context.Context, d desk, name string, timeout time.Duration) (fleet.Campaign, error) {
	// A wrong URL fails here, and is not taken for a restart.
	campaign, err := d.fleet.Campaign(ctx, name)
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
			d.notef("%s  %s", time.Now().UTC().Format(time.TimeOnly), news)
			told = news
		}
	}
	tell(campaign.Why.Text)
	for campaign.State == rollout.Running && waiting.Err() == nil {
		switch seen, err := d.fleet.AwaitCampaign(waiting, name, waitStep); {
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

func printOutcome(ctx context.Context, d desk, campaign fleet.Campaign) {
	printCampaign(d, campaign)
	if campaign.Total.Failed == 0 {
		return
	}
	failed, err := d.fleet.Members(ctx, campaign.Name, fleet.MemberQuery{Failures: true, Paging: fleet.Paging{Limit: failuresShown}})
	if err != nil {
		d.notef("The failed devices cannot be listed: %v", err) // The exit code still tells the outcome.
		return
	}
	d.Linef("")
	printTable(d, failed.Items, memberHeader, memberRow, "")
}
