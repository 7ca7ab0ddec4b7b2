package console

import (
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

type historyView struct{ fleet.Page[fleet.Install] }

func (historyView) Title() string { return "History" }

// RowID keeps an open row with its install while others come above it.
func (historyView) RowID(row fleet.Install) string {
	return "install-" + digest.Of(fmt.Appendln(nil, row.Device, row.Attempt, row.FirstAt.UnixNano(), row.ToVersion)).Short()
}

func (v *visit) history(paging fleet.Paging) (fleet.Page[fleet.Install], error) {
	return v.fleet.History.List(v.ctx, v.by, fleet.HistoryQuery{
		Device: statement.DeviceID(v.filter("device")), Selector: v.filter("selector"), Campaign: v.filter("campaign"),
		Since: v.filter("since"), Until: v.filter("until"), Paging: paging,
	})
}

func loadHistory(v *visit) (view, error) {
	page, err := v.history(v.paging())
	return historyView{page}, v.keepForm(err)
}

func downloadHistory(v *visit) error { return sheet.History.Serve(v.w, "history", v.history) }

type periodsView struct{ fleet.Page[fleet.Period] }

func (periodsView) Title() string { return "What ran on a date" }

func (v *visit) periods(paging fleet.Paging) (fleet.Page[fleet.Period], error) {
	return v.fleet.History.Periods(v.ctx, v.by, fleet.PeriodQuery{
		On: v.filter("on"), Device: statement.DeviceID(v.filter("device")), Selector: v.filter("selector"), Paging: paging,
	})
}

func loadPeriods(v *visit) (view, error) {
	if v.filter("on") == "" {
		return periodsView{}, nil
	}
	page, err := v.periods(v.paging())
	return periodsView{page}, v.keepForm(err)
}

func downloadPeriods(v *visit) error { return sheet.Periods.Serve(v.w, "periods", v.periods) }

type auditView struct{ fleet.Page[fleet.AuditEntry] }

func (auditView) Title() string { return "Audit log" }

func loadAudit(v *visit) (view, error) {
	entries, err := v.fleet.Audit(v.ctx, v.by, fleet.AuditQuery{
		Search: v.filter("search"), Actor: v.filter("actor"), Device: statement.DeviceID(v.filter("device")), Paging: v.paging(),
	})
	return auditView{entries}, err
}
