package rollout

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// This file is about reports that come as files. One can arrive weeks late, twice or out of order, and cannot
// answer a challenge. So it is placed by the device's own records, and where those cannot tell, by its stamp.

const (
	// clockSlack is how far ahead a device's clock may be, and still be believed.
	clockSlack = time.Minute
	// oldestBelieved rules out a clock that has started at its epoch, or at the date of its image.
	oldestBelieved = 365 * 24 * time.Hour
)

// Dates are what a report file shows of when it was made.
type Dates struct {
	// Stamp is when the fleet last exported to its stick, by the server's clock, or zero.
	Stamp time.Time `json:"stamp,omitzero"`
	// Clock is the device's own word.
	Clock time.Time `json:"clock,omitzero"`
}

// Carried is kept while a device's last report is one that came as a file.
type Carried struct {
	Dates
	// MadeAfter is a time before which the report was not made, or zero.
	MadeAfter time.Time `json:"made_after,omitzero"`
}

// heardAt is the time of which the last report speaks.
func (r *LastReport) heardAt() time.Time {
	if r.Carried != nil {
		return r.Carried.MadeAfter
	}
	return r.ReportedAt
}

// CheckReportFile is CheckReport for a file, which has the whole log.
func CheckReportFile(report protocol.Report) error {
	if len(report.Log.Entries) > protocol.MaxFileEntries {
		return reason.BadReport.Because("the report has more than %d log entries", protocol.MaxFileEntries)
	}
	report.Log.Entries = nil
	if err := cmp.Or(report.Status.Device.Check(), CheckReport(report.Status.Device, &report)); err != nil {
		return reason.BadReport.Because("the report cannot be used: %v", err)
	}
	return nil
}

// WhyNotNews says why a report file must change nothing, or is nil.
func (d *Device) WhyNotNews(report protocol.Report, dates Dates, now time.Time) *reason.Reason {
	if d.Report == nil {
		return nil
	}
	back, forward := compareRecords(*d.Report, report)
	// Either shows what the answer to a challenge would: that the report was made after the last was taken.
	provenNew := dates.Stamp.After(d.ReportedAt) || d.EnrolledAt.After(d.ReportedAt)
	last := d.ReportedAt.UTC().Format(time.RFC3339)
	switch {
	case back && !provenNew, regresses(*d.Report, report) && !forward && !provenNew:
		return reason.ReportOld.Because("the report is older than the one that the fleet took at %s", last)
	case regresses(*d.Report, report) && provenNew:
		return nil
	case !forward && !d.isLater(dates, now):
		return reason.ReportRepeated.Because("the fleet has had what this report says since %s", last)
	case !d.RewoundAt.IsZero() && !dates.Stamp.After(d.RewoundAt):
		// What the device said before it went back has the higher numbers.
		return reason.ReportOld.Because("the report may be from before the device's records went back in time").
			Then("export to the stick again, and bring a new report")
	}
	return nil
}

// compareRecords looks at the records that both reports have. One that was replaced cannot tell which is older.
func compareRecords(last, next protocol.Report) (back, forward bool) {
	before := revisions(last)
	for i, after := range revisions(next) {
		if after.ID == before[i].ID && after.ID != "" {
			back, forward = back || after.Sequence < before[i].Sequence, forward || after.Sequence > before[i].Sequence
		}
	}
	return back, forward
}

func revisions(report protocol.Report) []protocol.Revision {
	return []protocol.Revision{report.Status.Campaign, report.Status.Ledger.Revision, {ID: report.Log.ID, Sequence: report.Log.Head}}
}

// isLater reports whether a report of unchanged records is fresher word of the device than the fleet has.
func (d *Device) isLater(dates Dates, now time.Time) bool {
	made, _ := d.dateOf(dates, now)
	if last := d.Carried; last != nil {
		return made.After(last.MadeAfter) && (dates.Stamp.After(last.Stamp) || dates.Clock.After(last.Clock))
	}
	return made.After(latest(d.ReportedAt, d.SeenAt))
}

// dateOf believes a device's clock as far as it fits all else that is known. Without it, there is only a time before which the report cannot have been made.
func (d *Device) dateOf(dates Dates, now time.Time) (madeAfter time.Time, byClock bool) {
	earliest := latest(dates.Stamp, d.heardAt())
	if dates.Clock.Before(latest(earliest, now.Add(-oldestBelieved))) || dates.Clock.After(now.Add(clockSlack)) {
		return earliest, false
	}
	return slices.MinFunc([]time.Time{dates.Clock.UTC().Truncate(time.Millisecond), now}, time.Time.Compare), true
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// withStick words the next step for a device that reports by file. Nothing reaches it, or comes from it, by itself.
func (d *Device) withStick(why *reason.Reason) *reason.Reason {
	atRest := why.Code == reason.NoCampaign || why.Code == reason.CampaignEnded || why.Code == reason.AwaitingWave
	soaks := slices.ContainsFunc(d.Members, func(m Member) bool { return m.Progress == Soaking })
	switch {
	case why.Code == reason.AwaitingCheckIn && why.Next == "":
		return why.Then("take it a stick: pawl-fleet device export %s DIR", Operand(d.ID))
	case soaks && atRest:
		return why.Then("once its wave's soak is over, export to a stick, and bring a new report")
	case why.Next == "" && !atRest:
		return why.Then("bring a new report: pawl-fleet device report DIR")
	}
	return why
}

// ApplyReportFile takes a report that CheckReportFile and WhyNotNews have passed.
func (f *FleetState) ApplyReportFile(d *Device, report protocol.Report, dates Dates, now time.Time) ReportResult {
	made, byClock := d.dateOf(dates, now)
	if byClock {
		d.SeenAt = latest(d.SeenAt, made)
	} else {
		d.SeenAt = now
	}
	report.Holdable = false // No stick carries a hold.
	// It gets no id, so a device that comes back on its link is asked for a report.
	return f.takeReport(d, "", report, &Carried{dates, made}, now)
}
