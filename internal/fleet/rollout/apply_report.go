package rollout

import (
	"fmt"
	"maps"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// CheckReport refuses a report that is not the device's own or is out of bounds.
func CheckReport(id statement.DeviceID, report *protocol.Report) error {
	status, refuse := report.Status, reason.BadRequest.Because
	if status.Device != id {
		return reason.Forbidden.Because("the credential is of device %q, and the report of %q", id, status.Device).
			Then("give each device its own credential file")
	}
	const maxSequence = 1 << 53
	names := []string{status.Authority, string(status.Epoch), string(nonceOf(status)), string(status.Ledger.Nonce),
		status.Ledger.ID, status.Campaign.ID, report.Log.ID, report.Agent}
	for _, effect := range status.Ledger.Attention {
		names = append(names, effect.Key)
	}
	for _, attempt := range status.Attempts {
		names = append(names, string(attempt.ID))
	}
	switch {
	case len(report.Log.Entries) > protocol.MaxEntries || len(report.Heard) > protocol.MaxHeard || len(report.Fields) > 256 ||
		len(status.Ledger.Attention) > protocol.MaxAttention || len(status.Attempts) > 4*protocol.MaxAttemptsKept:
		return refuse("the report has more than %d log entries, %d deliveries, %d effects or %d attempts",
			protocol.MaxEntries, protocol.MaxHeard, protocol.MaxAttention, 4*protocol.MaxAttemptsKept)
	case report.Interval < 0 || float64(report.Interval) > protocol.MaxInterval.Seconds():
		return refuse("the report's interval must be from 0 to %.0f seconds", protocol.MaxInterval.Seconds())
	case report.Log.Head > maxSequence || markOf(status) > statement.MaxGeneration:
		return refuse("the report's log head or generation is out of range")
	}
	for _, name := range names {
		if name != "" && statement.DeviceID(name).Check() != nil {
			return refuse("the report has an id, epoch or nonce that is too long or not plain text: %q", reason.Clip(name, 60))
		}
	}
	return CheckLabels(report.Labels)
}

// ReportResult is what a report leaves to be saved besides the device.
type ReportResult struct {
	// Challenged means that the report was not taken: it may be a late copy.
	Challenged bool
	// Entries are new to the server, oldest first.
	Entries []protocol.LogEntry
	// Affected are the campaigns whose members must be judged again, in order.
	Affected []ID
}

// ApplyReport takes a report that CheckReport has passed. A report that is older than
// the last is taken only in answer to a challenge, for which fresh is a new nonce.
func (f *FleetState) ApplyReport(d *Device, state string, report protocol.Report, fresh string) ReportResult {
	before, labels := d.Status(), d.Labels()
	if d.Report != nil && regresses(*d.Report, report) {
		if d.Challenge == "" || report.Challenge != d.Challenge {
			if d.Challenge == "" {
				d.Challenge = fresh
			}
			return ReportResult{Challenged: true}
		}
		d.noteRegress(before, report.Status)
	}
	entries := d.takeLog(report.Log)
	report.Proof, report.Challenge, report.Log = protocol.Proof{}, "", protocol.Log{ID: report.Log.ID, Head: report.Log.Head}
	// A device that comes with a valid ordering has had a life, and so a ledger.
	if d.Report == nil && !report.Status.Reconciling || report.Status.Ledger.ID != "" {
		d.FreshLedger = false
	}
	d.FreshOrdering = d.FreshOrdering && report.Status.Reconciling
	d.Report, d.ReportID, d.Challenge, d.Silent = &report, state, "", false
	if d.Cursor < report.Log.Head {
		d.ReportID = ""
	}
	epoch := f.EpochStatus(domainOf(report.Status))
	d.Foreign = epoch != EpochCurrent && epoch != EpochRetired
	d.pruneCommands()
	if f.Freeze != nil && !d.LastFreezeHeard.Equal(f.Freeze.Since) {
		d.LastFreezeHeard, d.ProofDigest = f.Freeze.Since, ""
	}

	after := report.Status.Observed
	if last := before.Observed.Version; last != "" && last != after.Version {
		d.PreviousVersion = last
	}
	if f.awaitsRecall(d) || !d.Matched ||
		after.Version != before.Observed.Version || after.Compatible != before.Observed.Compatible || !maps.Equal(labels, d.Labels()) {
		d.Rematch = true
	}
	return ReportResult{Entries: entries, Affected: f.affected(d, before)}
}

// regresses reports whether next is not plainly a successor of last.
func regresses(last, next protocol.Report) bool {
	back := func(last, next protocol.Revision) bool {
		return last.ID != "" && (next.ID != last.ID || next.Sequence < last.Sequence)
	}
	return back(last.Status.Campaign, next.Status.Campaign) || back(last.Status.Ledger.Revision, next.Status.Ledger.Revision) ||
		back(protocol.Revision{ID: last.Log.ID, Sequence: last.Log.Head}, protocol.Revision{ID: next.Log.ID, Sequence: next.Log.Head})
}

// noteRegress judges a regress that the device has confirmed. A record that it
// knows to be lost has a nonce, and is asked about as that.
func (d *Device) noteRegress(last, next protocol.Status) {
	older := func(last, next protocol.Revision) bool { return next.ID == last.ID && next.Sequence < last.Sequence }
	switch {
	case older(last.Ledger.Revision, next.Ledger.Revision):
		d.Behind = &Behind{Ledger: true, Text: fmt.Sprintf("the device's ledger went back from commit %d to %d, so it may have forgotten effects that ran",
			last.Ledger.Sequence, next.Ledger.Sequence)}
	case d.Behind != nil || next.Reconciling:
	case older(last.Campaign, next.Campaign):
		d.Behind = &Behind{Text: fmt.Sprintf("the device's campaign record went back from commit %d to %d", last.Campaign.Sequence, next.Campaign.Sequence)}
	case last.Campaign.ID != next.Campaign.ID && markOf(next) < markOf(last):
		d.Behind = &Behind{Ledger: last.Ledger.ID != next.Ledger.ID,
			Text: fmt.Sprintf("the device's state was made anew, with mark %d in place of %d", markOf(next), markOf(last))}
	}
}

// takeLog moves the cursor over the entries that follow it without a hole.
func (d *Device) takeLog(log protocol.Log) (taken []protocol.LogEntry) {
	if d.Report == nil || d.Report.Log.ID != log.ID {
		d.Cursor = 0
	}
	if d.Cursor = min(d.Cursor, log.Head); log.After > d.Cursor {
		return nil
	}
	for _, entry := range log.Entries {
		if entry.Sequence <= d.Cursor || entry.Sequence > log.Head {
			continue
		}
		entry.Text, entry.Next = reason.Clip(entry.Text, reason.MaxTextBytes), reason.Clip(entry.Next, reason.MaxTextBytes)
		if taken, d.Cursor = append(taken, entry), entry.Sequence; entry.Code == reason.Rebooting {
			d.Rebooting = statement.AttemptID(entry.Attempt)
		}
	}
	return taken
}

// affected lists the device's campaign, and those of its attempts that have news.
func (f *FleetState) affected(d *Device, before protocol.Status) []ID {
	ids := []ID{d.Campaign}
	for _, attempt := range d.Status().Attempts {
		settled := attempt.State.Ended() && slices.ContainsFunc(before.Attempts, func(old protocol.Attempt) bool {
			return old.ID == attempt.ID && old.State == attempt.State
		})
		if c := f.Owner(attempt.Epoch, attempt.Generation); c != nil && !settled {
			ids = append(ids, c.ID)
		}
	}
	// The attempt that was under way may have been lost with the device's record.
	for _, attempt := range before.Attempts {
		if c := f.Owner(attempt.Epoch, attempt.Generation); c != nil && !attempt.State.Ended() {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id ID) bool { return id == 0 })
}
