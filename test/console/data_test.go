package console_test

import (
	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

func dataBudgets(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	v.fleet.Launch("2.0", fleet.Spec{Name: "fix", Selector: "all"})
	p.Sync()
	p.Status.Data = &protocol.DataUse{UsedBytes: 250e6, PeriodSeconds: 30 * 24 * 3600, TotalBytes: 2e9, BudgetBytes: new(int64(300e6))}
	p.Status.Hold, p.Status.HoldCode = new("it will never fit"), reason.OverDataBudget
	p.Sync()
	v.open("/devices")
	v.See("#devices", "250 MB")
	v.open("/campaigns/fix")
	v.See("main", "Waive data budgets")
	v.open("/devices/show?id=gw-1")
	v.See("#data", "Last 30 days", "250 MB of a budget of 300 MB", "2.0 GB", "check-ins")
	v.Click("Waive data budget…")
	v.Follow("Waive data budget")
	v.See("#why", "the waiver of its data budget")
	same(v, "the statements after the waiver", len(p.Sync().Told), 2)
}
