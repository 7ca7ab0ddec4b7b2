package rollout

import (
	"cmp"
	"fmt"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ReportResult is what a report leaves to be saved besides the device.
type ReportResult struct {
	// Challenged means that the report was not taken: it may be a late copy.
	Challenged bool
	// Entries are new to the server, oldest first.
	Entries []protocol.LogEntry
	// WentBack is set if this report showed that the device's records went back in time.
	WentBack *Behind
	// Clipped is set if this report has texts that are too long, and the last had none or others.
	Clipped *reason.Reason
	// NewProof means that the report's proof has yet to be examined.
	NewProof bool
}

// ApplyReport takes a report that CheckReport has passed. A report that is older than
// the last is taken only in answer to a challenge, for which nonce is new.
func (f *FleetState) ApplyReport(d *Device, reportID string, report protocol.Report, nonce string, now time.Time) ReportResult {
	d.SeenAt = now
	answers := d.Challenge != "" && report.Challenge == d.Challenge
	if last := d.agentsLast(); last != nil && regresses(*last, report) && !answers {
		d.Challenge = cmp.Or(d.Challenge, nonce)
		return ReportResult{Challenged: true}
	}
	return f.takeReport(d, reportID, report, nil, now)
}

// takeReport takes a report that is known to be the device's latest. carried is nil for a check-in.
func (f *FleetState) takeReport(d *Device, reportID string, report protocol.Report, carried *Carried, now time.Time) ReportResult {
	last := d.agentsLast()
	before, behind := (&LastReport{Report: last}).Status(), d.Behind
	clippedBefore := d.Clipped
	d.Carried = carried
	report, d.Clipped = keptOf(report)
	if last != nil && regresses(*last, report) {
		if back, _ := compareRecords(*last, report); back {
			d.RewoundAt = now
		}
		d.noteRegress(before, report.Status)
	}
	if d.Hawkbit.Known {
		report.Status.Observed = d.withoutStale(report.Status.Observed)
		report.Status.Attempts, d.Report = d.carry(report.Status, now), last
	}
	result := ReportResult{Entries: d.takeLog(report.Log)}
	if d.Clipped != "" && d.Clipped != clippedBefore {
		result.Clipped = reason.ReportClipped.Because("its report has texts that are too long, of which the fleet keeps the start: %s", d.Clipped)
	}
	if report.Held {
		d.Rebooting = "" // It announces a reboot before the check-in that may hold it.
	}
	if d.Behind != behind {
		result.WentBack = d.Behind
	}
	proof := digest.Of([]byte(report.Proof.Mark + " " + report.Proof.Handover))
	report.Proof, report.Challenge, report.Log = protocol.Proof{}, "", protocol.Log{ID: report.Log.ID, Head: report.Log.Head}
	// A device that comes with a valid ordering has had a life, and so a ledger.
	comesWithOrdering := d.Report == nil && !report.Status.Reconciling
	if comesWithOrdering || report.Status.Ledger.ID != "" {
		d.FreshLedger = false
	}
	d.FreshOrdering = d.FreshOrdering && report.Status.Reconciling
	d.Report, d.ReportID, d.ReportedAt, d.Challenge, d.Silent = &report, reportID, now, "", false
	if d.Cursor < report.Log.Head {
		d.ReportID = ""
	}
	epoch := f.EpochStatus(domainOf(report.Status))
	d.Foreign = epoch != EpochCurrent && epoch != EpochRetired
	d.pruneCommands()
	f.noteVersions(d, before)
	if id := before.Ledger.ID; id != "" && id != report.Status.Ledger.ID {
		d.FormerLedger = id
	}
	if f.Freeze != nil && !d.LastFreezeHeard.Equal(f.Freeze.Since) {
		// A device may have had more since a report that was made before the freeze.
		if d.ProofDigest = ""; carried == nil || !carried.MadeAfter.Before(f.Freeze.Since) {
			d.LastFreezeHeard = f.Freeze.Since
		}
	}
	result.NewProof, d.ProofDigest = proof != d.ProofDigest, proof

	after := report.Status.Observed
	if last := before.Observed.Version; last != "" && last != after.Version {
		d.PreviousVersion = last
	}
	return result
}

// regresses reports whether next is not plainly a successor of last.
func regresses(last, next protocol.Report) bool {
	back := func(last, next protocol.Revision) bool { return last.ID != "" && !follows(last, next) }
	return back(last.Status.Campaign, next.Status.Campaign) || back(last.Status.Ledger.Revision, next.Status.Ledger.Revision) ||
		back(protocol.Revision{ID: last.Log.ID, Sequence: last.Log.Head}, protocol.Revision{ID: next.Log.ID, Sequence: next.Log.Head})
}

func follows(last, next protocol.Revision) bool {
	return next.ID == last.ID && next.Sequence >= last.Sequence
}

// noteRegress judges a regress that the device has confirmed. A record that it
// knows to be lost has a nonce, and is asked about as that.
func (r *LastReport) noteRegress(last, next protocol.Status) {
	older := func(last, next protocol.Revision) bool { return next.ID == last.ID && next.Sequence < last.Sequence }
	switch {
	case older(last.Ledger.Revision, next.Ledger.Revision):
		r.Behind = &Behind{Ledger: true, Text: fmt.Sprintf("the device's ledger went back from commit %d to %d, so it may have forgotten effects that ran",
			last.Ledger.Sequence, next.Ledger.Sequence)}
	case next.Ledger.ID != "" && next.Ledger.ID == r.FormerLedger && last.Ledger.ID != "" && last.Ledger.ID != next.Ledger.ID:
		r.Behind = &Behind{Ledger: true, Text: "the device's ledger went back to one that it had replaced, so it may have forgotten effects that ran"}
	case r.Behind != nil || next.Reconciling:
	case older(last.Campaign, next.Campaign):
		r.Behind = &Behind{Text: fmt.Sprintf("the device's campaign record went back from commit %d to %d", last.Campaign.Sequence, next.Campaign.Sequence)}
	case last.Campaign.ID != next.Campaign.ID && markOf(next) < markOf(last):
		r.Behind = &Behind{Ledger: last.Ledger.ID != next.Ledger.ID,
			Text: fmt.Sprintf("the device's state was made anew, with mark %d in place of %d", markOf(next), markOf(last))}
	}
}

// takeLog moves the cursor over the entries that follow it without a hole.
func (r *LastReport) takeLog(log protocol.Log) (taken []protocol.LogEntry) {
	if r.Report == nil || r.Report.Log.ID != log.ID {
		r.Cursor = 0
	}
	if r.Cursor = min(r.Cursor, log.Head); log.After > r.Cursor {
		return nil
	}
	for _, entry := range log.Entries {
		if entry.Sequence <= r.Cursor || entry.Sequence > log.Head {
			continue
		}
		entry.Entry = entry.Bounded()
		if taken, r.Cursor = append(taken, entry), entry.Sequence; entry.Code == reason.Rebooting {
			r.Rebooting = statement.AttemptID(entry.Attempt)
		}
	}
	return taken
}
