package cli

import (
	"github.com/spf13/cobra"

	"pawl/internal/platform/cmdline"
	"pawl/internal/wire/statement"
)

func waiveBudgetCommand() *cobra.Command {
	return grantCommand(statement.WaiveBudget, "Fetch the desired bundle whatever the limits on data")
}

func (v statusView) dataRows() [][]string {
	if v.Data == nil {
		return nil
	}
	return [][]string{{"Data", cmdline.DataUse(*v.Data)}}
}
