package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func steeringCommands() []*cobra.Command {
	steer := func(use, short string, do func(*client.Client, context.Context, string) (fleet.Campaign, error)) *cobra.Command {
		return onCampaign(&cobra.Command{Use: use, Short: short},
			func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
				return do(op.fleet, ctx, name)
			})
	}
	return []*cobra.Command{
		steer("pause NAME", "Give the campaign to no more devices; those that have it go on", (*client.Client).Pause),
		steer("resume NAME", "Go on after a pause, or despite the failures that halted the campaign", (*client.Client).Resume),
		steer("advance NAME", "Open the next wave without waiting for results or the soak time", (*client.Client).Advance),
		campaignCancelCommand(),
		campaignRecallCommand(),
		grantCommand("approve NAME", "Let devices install a campaign that asks for approval", "Approved %s.", (*client.Client).Approve),
		grantCommand("retry NAME", "Give failed devices one more attempt", "Granted one more attempt to %s.", (*client.Client).Retry),
	}
}

// subsetFlag adds --device to a command, and returns what reads it.
func subsetFlag(cmd *cobra.Command) func() fleet.Subset {
	devices := cmd.Flags().StringArray("device", nil, "only the device with this `ID`; may be repeated")
	return func() (subset fleet.Subset) {
		for _, id := range *devices {
			subset.Devices = append(subset.Devices, statement.DeviceID(id))
		}
		return subset
	}
}

func campaignCancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel NAME", Short: "Stop the campaign for good; devices that already run its bundle keep it"}
	subset := subsetFlag(cmd)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		return op.fleet.Cancel(ctx, name, subset())
	})
}

func campaignRecallCommand() *cobra.Command {
	var request fleet.RecallRequest
	cmd := &cobra.Command{
		Use: "recall NAME", Short: "End the campaign, and send its devices back to the bundle that each ran before",
		Long: `End the campaign, and send its devices back to the bundle that each ran before.

The recall is a campaign of its own, with a newer generation. This command shows
that one, and "campaign wait" can follow it.`,
	}
	cmd.Flags().StringVar((*string)(&request.Fallback), "fallback", "", "the `BUNDLE` for devices whose previous one the fleet does not know")
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		recalled, err := op.fleet.Recall(ctx, name, request)
		if err != nil {
			return recalled, err
		}
		cmd.PrintErrf("Campaign %s was %s.\n", recalled.Spec.Name, cmdline.Plain(recalled.Why.Text))
		return op.fleet.Campaign(ctx, fmt.Sprint(recalled.RecalledBy))
	})
}

func grantCommand(use, short, done string, grant func(*client.Client, context.Context, string, fleet.Subset) (fleet.Affected, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	subset := subsetFlag(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		affected, err := grant(op.fleet, ctx, args[0], subset())
		if err != nil {
			return err
		}
		return printAffected(op, done, affected)
	})
}

func printAffected(op operatorSession, format string, affected fleet.Affected) error {
	return cmdline.Result(op.Output, affected, func() { op.Linef(format, english.Plural(affected.Devices, "device", "")) })
}
