package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

const (
	// downgradesNamed bounds the downgraded devices that a start names.
	downgradesNamed = 10
	// maxPreviews bounds how often a start looks again at a fleet that changes under it.
	maxPreviews = 3
)

func campaignCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create" + specUsage, Short: "Start a campaign",
		Long: `Start a campaign.

Devices that run a higher version now are downgraded, and this command names them.
To see that first, run "campaign preview" and give its id as --preview. The exit
code is then 14 if the bundles differ or more devices would be downgraded, and a
closed campaign takes only the devices of the preview.

Running this again with the same name and settings returns the first campaign,
so a pipeline may repeat it. With other settings it is refused.`,
		Example: "  pawl-fleet campaign create release-2.1 --bundle 2.1 --selector all --canaries 5 --waves 10,100 --soak 2h",
	}
	readSpec := specFlags(cmd)
	preview := cmd.Flags().String("preview", "", "start no more than the preview with this `ID` showed")
	return onCampaign(cmd, func(ctx context.Context, op operatorSession, name string) (fleet.Campaign, error) {
		spec, err := readSpec(name)
		if err != nil {
			return fleet.Campaign{}, err
		}
		create := createWithWarnings
		if cmd.Flags().Changed("preview") {
			// A variable that a pipeline failed to set must not turn the check off.
			if spec.Preview = strings.TrimSpace(*preview); spec.Preview == "" {
				return fleet.Campaign{}, reason.Usage.Because("--preview is empty").Then("give the id that pawl-fleet campaign preview printed")
			}
			create = createAsGiven
		}
		campaign, err := create(ctx, op, spec)
		if err == nil && campaign.Total.Devices == 0 {
			op.notef("No device matches the selector yet.")
		}
		return campaign, err
	})
}

func createAsGiven(ctx context.Context, op operatorSession, spec fleet.Spec) (fleet.Campaign, error) {
	return op.fleet.CreateCampaign(ctx, spec)
}

// createWithWarnings starts a campaign by a preview of its own, so that it can say what the operator has not seen.
func createWithWarnings(ctx context.Context, op operatorSession, spec fleet.Spec) (fleet.Campaign, error) {
	if _, err := op.fleet.Campaign(ctx, spec.Name); err == nil {
		return createAsGiven(ctx, op, spec) // A repeat starts nothing.
	}
	for previews := 1; ; previews++ {
		preview, err := op.fleet.Preview(ctx, spec)
		if err != nil {
			return fleet.Campaign{}, err
		}
		asked := spec
		asked.Preview = preview.ID
		campaign, err := op.fleet.CreateCampaign(ctx, asked)
		if err == nil {
			printWarnings(op, preview)
		}
		if !reason.Is(err, reason.Stale) || previews == maxPreviews {
			return campaign, err
		}
	}
}

func printWarnings(op operatorSession, preview fleet.Preview) {
	if preview.Devices == 0 {
		return
	}
	for _, warning := range preview.Warnings {
		op.notef("%s", warning)
	}
	var names []string
	for _, member := range preview.Members {
		if member.Downgraded && len(names) < downgradesNamed {
			names = append(names, fmt.Sprintf("%s (from %s)", member.ID, member.Version))
		}
	}
	if more := preview.Downgraded - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if preview.Downgraded > 0 {
		op.notef("This campaign DOWNGRADES %s to %s: %s.", english.Plural(preview.Downgraded, "device", ""), releaseTitle(preview.Bundles), commaList(names))
		op.notef("If that is not meant: pawl-fleet campaign cancel %s", rollout.Operand(preview.Spec.Name))
	}
}
