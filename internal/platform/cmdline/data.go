package cmdline

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"pawl/internal/wire/protocol"
)

// DataUse words what a device has spent on bundles, in the units of a data plan.
func DataUse(data protocol.DataUse) string {
	used := humanize.Bytes(uint64(data.UsedBytes))
	if data.BudgetBytes != nil {
		used += " of " + humanize.Bytes(uint64(*data.BudgetBytes))
	}
	return fmt.Sprintf("%s in the last %s, and %s in all; only bundles count", used, Period(time.Duration(data.PeriodSeconds)*time.Second), humanize.Bytes(uint64(data.TotalBytes)))
}

// Period words a time in the largest unit of which it is a whole number.
func Period(period time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{humanize.Day, "days"}, {time.Hour, "hours"}, {time.Minute, "minutes"}} {
		if period > unit.length && period%unit.length == 0 {
			return fmt.Sprintf("%d %s", period/unit.length, unit.name)
		}
	}
	return fmt.Sprintf("%d seconds", period/time.Second)
}
