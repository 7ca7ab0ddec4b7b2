package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

func settingsCommand() *cobra.Command {
	return cmdline.Group("settings", "Show and change the fleet's own settings", settingsShowCommand(), settingsSetCommand())
}

func settingsShowCommand() *cobra.Command {
	return asOperator(&cobra.Command{Use: "show", Short: "Show the fleet's settings"}, func(ctx context.Context, op operatorSession, _ []string) error {
		settings, err := op.fleet.Settings(ctx)
		if err != nil {
			return err
		}
		return printSettings(op, settings)
	})
}

func settingsSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set --second-person on|off", Short: "Change the fleet's settings, for every replica",
		Long: `Change the fleet's settings, for every replica.

With --second-person on, a new campaign gives nothing until another person than
its author releases it, and so does a recall's fallback. Campaigns that have begun
go on. Turning it off starts nothing: those that wait may then be released by anybody.`,
	}
	word := cmd.Flags().String("second-person", "", "whether a campaign takes a second person: `on` or off")
	cmdline.Require(cmd, "second-person")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, _ []string) error {
		if *word != "on" && *word != "off" {
			return reason.Usage.Because("--second-person is %q: it must be on or off", *word)
		}
		settings, err := op.fleet.ChangeSettings(ctx, fleet.SettingsChange{SecondPerson: new(*word == "on")})
		if err != nil {
			return err
		}
		return printSettings(op, settings)
	})
}

func printSettings(op operatorSession, settings fleet.Settings) error {
	words := "off: a campaign begins when it is created"
	if settings.SecondPerson {
		words = "on: a new campaign waits until another person than its author releases it"
	}
	return cmdline.Result(op.Output, settings, func() { op.Table([][]string{{"Second person", words}}) })
}

func campaignReleaseCommand() *cobra.Command {
	var asked fleet.CampaignRelease
	cmd := &cobra.Command{
		Use: "release NAME --seen ID", Short: "As a second person, let a campaign begin, or a recall give its fallback",
		Long: `As a second person, let a campaign begin, or a recall give its fallback.

Look at it with "campaign show", which prints this command with its id. If its
bundles are others by now, or it takes in more devices, nothing changes and the
exit code is 14.`,
	}
	cmd.Flags().StringVar(&asked.Seen, "seen", "", "the `ID` of what you saw, from campaign show")
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		return op.fleet.ReleaseCampaign(ctx, name, asked)
	})
}

// releaseRows say who has released a campaign or, while it waits, all that a second person agrees to.
func releaseRows(c fleet.Campaign) (rows [][]string) {
	pending := c.PendingRelease
	switch {
	case c.ReleasedBy != "":
		return [][]string{{"Released", fmt.Sprintf("by %s at %s", c.ReleasedBy, utc(c.ReleasedAt))}}
	case pending == nil && c.AwaitsRelease:
		return [][]string{{"Release", "it waits for a second person: pawl-fleet campaign show " + rollout.Operand(c.Name)}}
	case pending == nil:
		return nil
	case c.Kind == rollout.KindInstall:
		rows = append(termRows(c.Spec), []string{"Takes in", describeReach(c.Spec, *pending)})
	}
	if len(pending.WaysBack) > 0 {
		rows = append(rows, bundleRows("Way back", pending.WaysBack)...)
	}
	if rows = append(rows, []string{"Author", pending.Author}); pending.Refusal != "" {
		return append(rows, []string{"Release", "not yours to give: " + pending.Refusal})
	}
	return append(rows, []string{"Release", fmt.Sprintf("pawl-fleet campaign release --seen %s %s", pending.ID, rollout.Operand(c.Name))})
}

func describeReach(spec fleet.Spec, pending fleet.PendingRelease) string {
	text := english.Plural(pending.Devices, "device", "")
	if !spec.Closed {
		text += " now, and any that comes to meet the selector"
	}
	if pending.Downgraded > 0 {
		text += fmt.Sprintf("; it DOWNGRADES %d", pending.Downgraded)
	}
	return text
}

func termRows(spec fleet.Spec) (rows [][]string) {
	add := func(applies bool, name, value string) {
		if applies {
			rows = append(rows, []string{name, value})
		}
	}
	seconds := func(n int) string { return (time.Duration(n) * time.Second).String() }
	add(spec.Canaries > 0, "Canaries", strconv.Itoa(spec.Canaries))
	add(true, "Waves", fmt.Sprintf("%s percent, with a quorum of %d%%, and %d%% of failures tolerated", commaList(spec.Waves), spec.QuorumPercent, spec.MaxFailurePercent))
	add(spec.SoakSeconds > 0, "Soak", seconds(spec.SoakSeconds))
	add(spec.ManualAdvance, "Advance", "an operator opens each wave")
	add(spec.MaxInFlight > 0, "In flight", "at most "+strconv.Itoa(spec.MaxInFlight))
	add(true, "Attempts", fmt.Sprintf("%d, and a device fails after a silence of %s", spec.Attempts, seconds(spec.SilenceSeconds)))
	add(spec.AllowDowngrade, "Downgrades", "allowed, also for devices that come later")
	add(spec.CountWritten, "Counts written", fleet.CountsWritten)
	add(spec.Approval, "Approval", "required")
	add(!spec.NotBefore.IsZero(), "Not before", utc(spec.NotBefore))
	add(!spec.NotAfter.IsZero(), "Not after", utc(spec.NotAfter))
	add(spec.Transition != "", "Transition", spec.Transition)
	add(len(spec.FromVersions) > 0, "From versions", commaList(spec.FromVersions))
	for _, stone := range spec.Via {
		add(true, "Stepping stone", fmt.Sprintf("%s, for %s", stone.Bundle, commaList(stone.FromVersions)))
	}
	return rows
}
