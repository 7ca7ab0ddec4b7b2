package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/sheet"
	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/reason"
)

// listing describes a command that prints a list.
type listing[Item any] struct {
	fetch  func(ctx context.Context, op operatorSession, args []string, paging fleet.Paging) (fleet.Page[Item], error)
	header []string
	row    func(Item) []string
	// empty is printed in place of a table with no rows.
	empty string
	// sheet is set if the list can be had as CSV.
	sheet *sheet.Table[Item]
}

// extent is how much of a list is wanted, and in which form.
type extent struct {
	limit uint
	after string
	csv   bool
}

func extentFlags(cmd *cobra.Command, withCSV bool) *extent {
	var e extent
	cmd.Flags().UintVar(&e.limit, "limit", 100, "print at most `N`; 0 prints all")
	cmd.Flags().StringVar(&e.after, "after", "", "go on from the `NEXT` that an earlier list ended with")
	if withCSV {
		cmd.Flags().BoolVar(&e.csv, "csv", false, "print all that match, as CSV")
		cmd.MarkFlagsMutuallyExclusive("csv", "after")
	}
	// A file that stopped at the default would pass for the whole list.
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if e.csv && !cmd.Flags().Changed("limit") {
			e.limit = 0
		}
	}
	return &e
}

// listed completes a command that prints a list.
func listed[Item any](cmd *cobra.Command, list listing[Item]) *cobra.Command {
	wanted := extentFlags(cmd, list.sheet != nil)
	return asOperator(cmd, func(ctx context.Context, op operatorSession, args []string) error {
		return list.print(ctx, op, args, *wanted)
	})
}

func (l listing[Item]) print(ctx context.Context, op operatorSession, args []string, wanted extent) error {
	fetch := func(paging fleet.Paging) (fleet.Page[Item], error) { return l.fetch(ctx, op, args, paging) }
	switch {
	case wanted.csv && op.JSON:
		return reason.Usage.Because("--csv and --json exclude each other").Then("give one of them")
	case wanted.csv && wanted.limit == 0:
		return l.sheet.Write(op.Stdout, fetch)
	}
	all, err := collect(fetch, wanted)
	if err != nil {
		return err
	}
	if wanted.csv {
		return l.sheet.Write(op.Stdout, func(fleet.Paging) (fleet.Page[Item], error) { return fleet.Page[Item]{Items: all.Items}, nil })
	}
	return cmdline.Result(op.Output, all, func() {
		printTable(op, all.Items, l.header, l.row, l.empty)
		if all.Total != nil && *all.Total > 0 {
			op.notef("Matching: %d.", *all.Total)
		}
		if all.Next != "" {
			op.notef("There are more: add --limit 0, or --after %s", rollout.Quote(all.Next))
		}
	})
}

// collect reads a list page by page.
func collect[Item any](fetch sheet.Pages[Item], wanted extent) (fleet.Page[Item], error) {
	all := fleet.Page[Item]{Next: wanted.after}
	hasRoom := func() bool { return wanted.limit == 0 || uint(len(all.Items)) < wanted.limit }
	for more := true; more; more = all.Next != "" && hasRoom() {
		paging := fleet.Paging{After: all.Next, Limit: fleet.MaxPageSize}
		if wanted.limit > 0 {
			paging.Limit = int(min(wanted.limit-uint(len(all.Items)), fleet.MaxPageSize))
		}
		page, err := fetch(paging)
		if err != nil {
			return all, err
		}
		all = fleet.Page[Item]{Items: append(all.Items, page.Items...), Next: page.Next, Total: cmp.Or(all.Total, page.Total)}
	}
	return all, nil
}

func printTable[Item any](op operatorSession, items []Item, header []string, row func(Item) []string, empty string) {
	if len(items) == 0 {
		op.Linef("%s", empty)
		return
	}
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	op.Table(rows)
}
