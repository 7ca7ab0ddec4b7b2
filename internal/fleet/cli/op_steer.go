package cli

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func steeringCommands() []*cobra.Command {
	return []*cobra.Command{
		campaignPauseCommand(),
		campaignResumeCommand(),
		campaignAdvanceCommand(),
		campaignCancelCommand(),
		campaignRecallCommand(),
		grantCommand("approve NAME", "Let devices install a campaign that asks for approval", "Approved %s.", (*client.Client).Approve),
		grantCommand("retry NAME", "Give failed devices one more attempt", "Granted one more attempt to %s.", (*client.Client).Retry),
	}
}

func campaignPauseCommand() *cobra.Command {
	return onCampaign(&cobra.Command{Use: "pause NAME", Short: "Hold the campaign's devices where they are"},
		func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
			return op.fleet.Pause(ctx, name)
		})
}

func campaignResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume NAME", Short: "Go on after a pause, or despite the failures that halted the campaign",
		Long: `Go on after a pause, or despite the failures that halted the campaign.

--failures names the number of failed devices that you saw, and forgives those.
If the campaign has another number, or runs already, nothing changes and the exit
code is 14. Without it, failures that came during a pause are not forgiven.`,
	}
	failures := cmd.Flags().Uint("failures", 0, "refuse unless the campaign has `N` failed devices")
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		var request fleet.ResumeRequest
		if cmd.Flags().Changed("failures") {
			request.Failures = new(int(*failures))
		}
		return op.fleet.Resume(ctx, name, request)
	})
}

func campaignAdvanceCommand() *cobra.Command {
	var request fleet.AdvanceRequest
	cmd := &cobra.Command{
		Use: "advance NAME", Short: "Open the next wave without waiting for results or the soak time",
		Long: `Open the next wave without waiting for results or the soak time.

--wave names the wave to open. If that is not the next, nothing changes and the
exit code is 14. Without it, an advance cannot follow another whose wave has no
result yet.`,
	}
	cmd.Flags().IntVar(&request.Wave, "wave", 0, "refuse unless wave `N` is the next")
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		// The server would take a zero for "whichever is next".
		if cmd.Flags().Changed("wave") && request.Wave < 1 {
			return fleet.Campaign{}, reason.Usage.Because("--wave is %d, and waves are numbered from 1", request.Wave)
		}
		return op.fleet.Advance(ctx, name, request)
	})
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
