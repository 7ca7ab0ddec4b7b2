package cli

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func steeringCommands() []*cobra.Command {
	return []*cobra.Command{
		campaignReleaseCommand(),
		campaignPauseCommand(),
		campaignResumeCommand(),
		campaignAdvanceCommand(),
		campaignCancelCommand(),
		campaignRecallCommand(),
		campaignApproveCommand(),
		campaignRetryCommand(),
		campaignWaiveBudgetCommand(),
	}
}

// stateFlag adds --state, which names what the operator saw of a campaign.
func stateFlag(cmd *cobra.Command, seen *fleet.Seen) {
	cmd.Flags().StringVar((*string)(&seen.State), "state", "", "refuse unless the campaign is still in the `STATE` that you saw")
}

// failuresFlag adds --failures to a command, and returns what reads it.
func failuresFlag(cmd *cobra.Command) func() *int {
	failures := cmd.Flags().Uint("failures", 0, "refuse unless the campaign has `N` failed devices")
	return func() *int {
		if !cmd.Flags().Changed("failures") {
			return nil
		}
		return new(int(*failures))
	}
}

func campaignPauseCommand() *cobra.Command {
	var seen fleet.Seen
	cmd := &cobra.Command{Use: "pause NAME", Short: "Hold the campaign's devices where they are"}
	stateFlag(cmd, &seen)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		return op.fleet.Pause(ctx, name, seen)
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
	var request fleet.ResumeRequest
	failures := failuresFlag(cmd)
	stateFlag(cmd, &request.Seen)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		request.Failures = failures()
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

// subsetFlags adds --device and --state to a command, and returns what reads them.
func subsetFlags(cmd *cobra.Command) func() fleet.Subset {
	var seen fleet.Seen
	stateFlag(cmd, &seen)
	devices := cmd.Flags().StringArray("device", nil, "only the device with this `ID`; may be repeated")
	return func() fleet.Subset {
		subset := fleet.Subset{Seen: seen}
		for _, id := range *devices {
			subset.Devices = append(subset.Devices, statement.DeviceID(id))
		}
		return subset
	}
}

func campaignCancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel NAME", Short: "Stop the campaign for good; devices that already run its bundle keep it"}
	subset := subsetFlags(cmd)
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		campaign, err := op.fleet.Cancel(ctx, name, subset())
		if devices := subset().Devices; err == nil && len(devices) > 0 && !campaign.State.Ended() {
			op.notef("Campaign %s goes on without %s.", campaign.Name, commaList(devices))
		}
		return campaign, err
	})
}

func campaignApproveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approve NAME", Short: "Let devices install a campaign that asks for approval", Args: cobra.ExactArgs(1)}
	subset := subsetFlags(cmd)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		approved, err := op.fleet.Approve(ctx, args[0], subset())
		if err != nil {
			return err
		}
		if approved == (fleet.Affected{}) {
			return cmdline.Result(op.Output, approved, func() { op.Linef("Approved the campaign. No device waits for that now.") })
		}
		return printAffected(op, "Approved %s.", approved)
	})
}

func campaignRetryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry NAME", Short: "Give failed devices one more attempt, and stopped downloads one more try", Args: cobra.ExactArgs(1)}
	subset, failures := subsetFlags(cmd), failuresFlag(cmd)
	attempt := cmd.Flags().String("attempt", "", "refuse unless the device's last attempt has this `ID`")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		request := subset()
		if request.Failures, request.Attempt = failures(), statement.AttemptID(*attempt); *attempt != "" && len(request.Devices) != 1 {
			return reason.Usage.Because("--attempt is about one device").Then("name it with --device")
		}
		retried, err := op.fleet.Retry(ctx, args[0], request)
		if err != nil {
			return err
		}
		return printAffected(op, "Granted one more attempt to %s.", retried)
	})
}

func printAffected(op operatorSession, format string, affected fleet.Affected) error {
	return cmdline.Result(op.Output, affected, func() {
		if !op.saidUnchanged(affected.Unchanged) {
			op.Linef(format, english.Plural(affected.Devices, "device", ""))
		}
	})
}

// saidUnchanged prints why an action changed nothing, if it did not.
func (op operatorSession) saidUnchanged(why string) bool {
	if why != "" {
		op.Linef("Nothing was changed: %s.", why)
	}
	return why != ""
}
