package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/sheet"
	"pawl/internal/platform/cmdline"
)

func campaignCommand() *cobra.Command {
	group := cmdline.Group("campaign", "Roll a bundle out, and steer the rollout",
		campaignListCommand(), campaignShowCommand(), campaignDevicesCommand(),
		campaignPreviewCommand(), campaignCreateCommand(), campaignWaitCommand())
	group.AddCommand(steeringCommands()...)
	return group
}

var campaignHeader = []string{"ID", "CAMPAIGN", "STATE", "BUNDLE", "DEVICES", "SUCCEEDED", "FAILED", "STARTED"}

func campaignRow(c fleet.Campaign) []string {
	succeeded := strconv.Itoa(c.Total.Succeeded)
	if c.Spec.CountWritten {
		succeeded += " (counts written)"
	}
	state := string(c.State)
	if c.AwaitsRelease {
		state += " (awaits release)"
	}
	return []string{
		fmt.Sprint(c.ID), c.Name, state, carried(c.Bundle, "off "+releaseTitle(c.Bundles)),
		strconv.Itoa(c.Total.Devices), succeeded, strconv.Itoa(c.Total.Failed), utc(c.CreatedAt),
	}
}

func campaignListCommand() *cobra.Command {
	var query fleet.CampaignQuery
	cmd := &cobra.Command{Use: "list", Short: "List campaigns, newest first"}
	cmd.Flags().StringVar(&query.Search, "search", "", "only campaigns with this `TEXT` in their name")
	cmd.Flags().StringVar((*string)(&query.State), "state", "", "only campaigns in this `STATE`, such as running or halted")
	return listed(cmd, listing[fleet.Campaign]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Campaign], error) {
			query.Paging = paging
			return op.fleet.Campaigns(ctx, query)
		},
		header: campaignHeader, row: campaignRow, empty: "No campaign matches.",
	})
}

// onCampaign completes a command whose argument is a campaign's name or id, and which shows a campaign.
func onCampaign(cmd *cobra.Command, run func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error)) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		campaign, err := run(ctx, op, args[0])
		if err != nil {
			return err
		}
		return cmdline.Result(op.Output, campaign, func() { printCampaign(op, campaign) })
	})
}

func campaignShowCommand() *cobra.Command {
	return onCampaign(&cobra.Command{Use: "show NAME", Short: "Show a campaign's waves"},
		func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
			return op.fleet.Campaign(ctx, name)
		})
}

func printCampaign(op operatorSession, c fleet.Campaign) {
	rows := [][]string{{"Campaign", fmt.Sprintf("%s (id %d, generation %d)", c.Name, c.ID, c.Generation)}}
	if c.Kind == rollout.KindRecall {
		rows = append(rows, recallRows(c)...)
	} else {
		rows = append(rows, bundleRows("Installs", c.Bundles)...)
	}
	if rows = append(rows, []string{"Selector", c.Spec.Selector}); c.Spec.Among != "" {
		rows = append(rows, []string{"Among", c.Spec.Among})
	}
	rows = append(rows, []string{"State", string(c.State)})
	rows = append(rows, whyRows("Why", c.Why)...)
	if c.Unheld > 0 {
		rows = append(rows, []string{"Unheld", english.Plural(c.Unheld, "device", "") + " at work that a pause or a halt cannot hold: an agent is too old, or a hawkBit client has the bundle"})
	}
	if c.Kind == rollout.KindRecall && c.Total.Failed > 0 && !c.State.Ended() {
		rows = append(rows, []string{"Set a fallback", fallbackCommand(c)})
	}
	op.Table(append(rows, releaseRows(c)...))
	op.Linef("")
	printTable(op, c.Waves, []string{"WAVE", "OPENED", "DEVICES", "PROGRESS"}, func(wave fleet.Wave) []string {
		return []string{strconv.Itoa(wave.Number), utc(wave.OpenedAt), strconv.Itoa(wave.Devices), countList(wave.Progress, rollout.Progresses())}
	}, "")
	if len(c.Causes) > 0 {
		op.Linef("")
		printTable(op, c.Causes, []string{"FAILED", "CAUSE", "REASON"}, func(cause fleet.Cause) []string {
			return []string{strconv.Itoa(cause.Devices), cause.ID, cause.Reason}
		}, "")
	}
}

func recallRows(c fleet.Campaign) [][]string {
	rows := bundleRows("Recalls", c.Bundles)
	if c.Reason != "" {
		rows = append(rows, []string{"Reason", c.Reason})
	}
	if c.Recalls != 0 {
		rows = append(rows, []string{"Of campaign", fmt.Sprintf("id %d", c.Recalls)})
	}
	if c.ReuseSlot {
		rows = append(rows, []string{"Reuses a slot", "where one still holds the way back; no install hook runs there"})
	}
	return append(rows, bundleRows("Fallback", c.Fallback)...)
}

var memberHeader = []string{"DEVICE", "WAVE", "PROGRESS", "RUNS", "NOTE"}

func memberRow(member fleet.Member) []string {
	note := member.Note()
	if member.Why == nil && member.Bundle != "" && member.Progress == rollout.Released {
		note = "its way back is bundle " + member.Bundle.Short()
	}
	return []string{string(member.Device.ID), strconv.Itoa(member.Wave), string(member.Progress), orNone(member.Device.Version), note}
}

func campaignDevicesCommand() *cobra.Command {
	var query fleet.MemberQuery
	cmd := &cobra.Command{Use: "devices NAME", Short: "List a campaign's devices and how far each has come", Args: cobra.ExactArgs(1)}
	cmd.Flags().IntVar(&query.Wave, "wave", 0, "only devices of wave `N`")
	cmd.Flags().StringVar((*string)(&query.Progress), "progress", "", "only devices at this `STEP`, such as installing, dropped or stranded")
	cmd.Flags().BoolVar(&query.Failures, "failures", false, "only devices that count as failed")
	cmd.Flags().StringVar(&query.Cause, "cause", "", "only devices that failed for the cause with this `ID`, as campaign show lists them")
	return listed(cmd, listing[fleet.Member]{
		fetch: func(ctx context.Context, op operatorSession, args []string, paging fleet.Paging) (fleet.Page[fleet.Member], error) {
			query.Paging = paging
			return op.fleet.Members(ctx, args[0], query)
		},
		header: memberHeader, row: memberRow, empty: "No device matches.", sheet: &sheet.Members,
	})
}
