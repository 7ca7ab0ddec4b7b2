package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/cmdline"
)

func statusCommand() *cobra.Command {
	return asOperator(&cobra.Command{Use: "status", Short: "Show the fleet at a glance"}, func(ctx context.Context, op operatorSession, _ []string) error {
		me, err := op.fleet.Me(ctx)
		if err != nil {
			return err
		}
		overview, err := op.fleet.Overview(ctx)
		if err != nil {
			return err
		}
		status := struct {
			fleet.Overview
			Operator fleet.Operator `json:"operator"`
		}{overview, me}
		return cmdline.Result(op.Output, status, func() { printOverview(op, overview, me) })
	})
}

func printOverview(op operatorSession, overview fleet.Overview, me fleet.Operator) {
	rows := [][]string{
		{"Authority", fmt.Sprintf("%s, epoch %s", overview.Authority, overview.Epoch)},
		{"You", fmt.Sprintf("%s (%s)", me.Name, me.Role)},
	}
	if me.Selector != "" {
		rows = append(rows, []string{"You see", "only the devices with " + me.Selector})
	}
	if overview.Freeze != nil {
		rows = append(rows, []string{"FROZEN", overview.Freeze.Text})
	}
	devices := fmt.Sprintf("%d, of which %d need attention", overview.Devices, overview.Attention)
	if overview.Retired > 0 {
		devices += fmt.Sprintf("; %d more are retired", overview.Retired)
	}
	op.Table(append(rows,
		[]string{"Devices", devices},
		[]string{"Conditions", countList(overview.Conditions, rollout.Conditions())},
		[]string{"Versions", versionList(overview.Versions)},
		[]string{"Queue", countList(overview.Queue, slices.Sorted(maps.Keys(overview.Queue)))},
	))
	printNeeds(op, overview.Needs)
	if len(overview.Campaigns) > 0 {
		op.Linef("")
		printTable(op, overview.Campaigns, campaignHeader, campaignRow, "")
	}
}

func printNeeds(op operatorSession, needs []fleet.Need) {
	if op.Linef(""); len(needs) == 0 {
		op.Linef("Nothing needs you.")
		return
	}
	op.Linef("Needs you: %d", len(needs))
	for _, need := range needs {
		op.Linef("")
		op.Table([][]string{{"Need", need.Reason}, {"Since", utc(need.Since)}, {"Next", need.Next}})
	}
}

// countList spells the counts that are not zero, in the given order.
func countList[Name ~string](counts map[Name]int, order []Name) string {
	var parts []string
	for _, name := range order {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[name], name))
		}
	}
	return orNone(strings.Join(parts, ", "))
}

func auditCommand() *cobra.Command {
	var query fleet.AuditQuery
	cmd := &cobra.Command{Use: "audit", Short: "List who changed what, newest first"}
	cmd.Flags().StringVar(&query.Search, "search", "", "only entries with this `TEXT` in their actor, action, subject or detail")
	cmd.Flags().StringVar(&query.Actor, "actor", "", "only what the person or token of this `NAME` did")
	cmd.Flags().StringVar((*string)(&query.Device), "device", "", "only entries about the device with this `ID`")
	return listed(cmd, listing[fleet.AuditEntry]{
		fetch: func(ctx context.Context, op operatorSession, _ []string, paging fleet.Paging) (fleet.Page[fleet.AuditEntry], error) {
			query.Paging = paging
			return op.fleet.Audit(ctx, query)
		},
		header: []string{"TIME", "ACTOR", "ACTION", "SUBJECT", "DETAIL"},
		row: func(entry fleet.AuditEntry) []string {
			return []string{utc(entry.At), entry.Actor, entry.Action, orNone(entry.Subject), entry.Detail}
		},
		empty: "No entry matches.",
	})
}

func trustCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{Use: "trust", Short: "Print the trust file that new devices need"}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write it to `FILE`")
	return asOperator(cmd, func(ctx context.Context, op operatorSession, _ []string) error {
		trust, err := op.fleet.Trust(ctx)
		if err != nil {
			return err
		}
		content, err := authority.EncodeTrust(trust)
		if err != nil {
			return err
		}
		return deliverFile(op.Output, jsontext.Value(content), content, output)
	})
}

// deliverFile writes content to a path, or else prints it. Under --json it prints value.
func deliverFile[Value any](out *cmdline.Output, value Value, content []byte, path string) error {
	if path == "" && !out.JSON {
		_, err := out.Stdout.Write(content)
		return err
	}
	if path != "" {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return cmdline.Result(out, value, func() { out.Linef("Wrote %s.", path) })
}
