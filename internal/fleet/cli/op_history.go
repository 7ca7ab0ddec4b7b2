package cli

import (
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
	"pawl/internal/wire/reason"
)

func historyCommand() *cobra.Command {
	var (
		query fleet.HistoryQuery
		on    string
	)
	cmd := &cobra.Command{
		Use: "history", Short: "List every attempt and install by hand, or what devices ran on a date",
		Long: `List every attempt and install by hand, newest first, or what devices ran on a date.

A TIME is a date, a time such as 2027-01-31T08:00:00Z, or how long ago, such as
30d. Dates are in UTC. --json and --csv have every column.`,
		Example: `  pawl-fleet history --selector site=berlin --since 2027-01-01 --csv > berlin.csv
  pawl-fleet history --device gw-1 --on 2027-01-31`,
	}
	flags := cmd.Flags()
	selectorFlag(cmd, &query.Selector)
	flags.StringVar((*string)(&query.Device), "device", "", "only the device with this `ID`")
	flags.StringVar(&query.Campaign, "campaign", "", "only attempts for the campaign with this `NAME`")
	flags.StringVar(&query.Since, "since", "", "only results from this `TIME` on")
	flags.StringVar(&query.Until, "until", "", "only results up to this `TIME`")
	flags.StringVar(&on, "on", "", "say what each device ran on this date, or at this `TIME`")
	for _, other := range []string{"campaign", "since", "until"} {
		cmd.MarkFlagsMutuallyExclusive("on", other)
	}
	wanted := extentFlags(cmd, true)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, _ []string) error {
		if flags.Changed("on") {
			return periodListing(fleet.PeriodQuery{On: on, Selector: query.Selector, Device: query.Device}).print(ctx, op, nil, *wanted)
		}
		return installListing(query).print(ctx, op, nil, *wanted)
	})
}

func installListing(query fleet.HistoryQuery) listing[fleet.Install] {
	return listing[fleet.Install]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Install], error) {
			query.Paging = paging
			return op.fleet.History(ctx, query)
		},
		header: []string{"TIME", "DEVICE", "FROM", "TO", "SHA-256", "RESULT", "CAMPAIGN", "STARTED BY", "APPROVED BY", "EFFECTS"},
		row: func(i fleet.Install) []string {
			if i.ByHand {
				i.Campaign = "(by hand)"
			}
			if i.ReleasedBy != "" {
				i.StartedBy += ", released by " + i.ReleasedBy
			}
			if i.Code == reason.CountedWritten {
				i.Result += ", counted as a success"
			}
			if i.ReusedSlot {
				i.Result += " (slot reused)"
			}
			return []string{
				utc(i.At), string(i.Device), orNone(i.FromVersion), orNone(i.ToVersion), orNone(i.SHA256.Short()), string(i.Result),
				orNone(i.Campaign), orNone(i.StartedBy), orNone(i.ApprovedBy), orNone(sheet.Effects(i.Effects)),
			}
		},
		empty: "No install matches.", sheet: &sheet.History,
	}
}

func periodListing(query fleet.PeriodQuery) listing[fleet.Period] {
	return listing[fleet.Period]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.Period], error) {
			query.Paging = paging
			return op.fleet.Periods(ctx, query)
		},
		header: []string{"DEVICE", "RAN", "SHA-256", "FIRST HEARD", "LAST HEARD", "NOTE"},
		row: func(p fleet.Period) []string {
			note := ""
			if !p.Certain {
				note = "as far as is known: it was not heard running that so late"
			}
			return []string{string(p.Device), orNone(p.Version), orNone(p.SHA256.Short()), utc(p.FirstHeard), utc(p.LastHeard), note}
		},
		empty: "The fleet had heard from no such device by then.", sheet: &sheet.Periods,
	}
}
