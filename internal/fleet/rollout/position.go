package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Position is the little of a device that its answer depends on. A replica keeps
// one for each device that it serves, so that an idle check-in reads no database.
type Position struct {
	// Member is that of the device's campaign. It has only Device if there is none.
	Member Member

	reportID        string
	lastFreezeHeard time.Time

	domain   statement.Domain
	desired  protocol.Desired
	version  string
	observed bool
	// active is the campaign of the attempt under way, if activeIn is not empty.
	active       ID
	activeIn     statement.Epoch
	activeBundle digest.SHA256
	reconciling  bool
	// unconfirmed is the generation of a last attempt that did not succeed, though its version runs.
	unconfirmed statement.Generation
	// owedStage means that it runs the campaign's bundle, and lacks the intent that would let its confirmed stage run.
	owedStage bool
	// inherited is the last attempt, if the device counts it against the campaign's intent though another campaign made it.
	inherited statement.AttemptID
	// needsReconcile means that the device must not install: it has no ledger, or is behind.
	needsReconcile bool
	fields         []string
	heard          []protocol.DeliveryID
	commands       PendingCommands
}

// allFields spares each position its own copy of the usual list.
var allFields = statement.IntentFields()

// Position condenses a device.
func (f *FleetState) Position(d *Device, member Member) Position {
	member.Device = d.ID
	if d.Report == nil {
		return Position{Member: member, reportID: d.ReportID, lastFreezeHeard: d.LastFreezeHeard}
	}
	status := d.Status()
	p := Position{
		Member: member, reportID: d.ReportID, lastFreezeHeard: d.LastFreezeHeard,
		domain: domainOf(status), version: status.Observed.Version, observed: hasObserved(status),
		reconciling: status.Reconciling, needsReconcile: d.Behind != nil || status.Ledger.Nonce != "",
		fields: d.Report.Fields, heard: d.Report.Heard, commands: d.Commands,
	}
	if p.commands.Ledger = d.ledgerStatement(); p.commands.Ledger != nil {
		p.needsReconcile = true
	}
	if slices.Equal(p.fields, allFields) {
		p.fields = allFields
	}
	if status.Desired != nil {
		p.desired = *status.Desired
	}
	if active := d.ActiveAttempt(); active != nil {
		p.activeIn, p.activeBundle = active.Epoch, active.Bundle
		if c := f.Owner(active.Epoch, active.Generation); c != nil {
			p.active = c.ID
		}
	}
	if c, last := f.Campaign(member.Campaign), d.LastAttempt(); c != nil && last != nil {
		f.placeLastAttempt(&p, c, status, *last)
	}
	return p
}

// placeLastAttempt adds what the device's last attempt means for its campaign.
func (f *FleetState) placeLastAttempt(p *Position, c *Campaign, status protocol.Status, last protocol.Attempt) {
	switch {
	case !f.attempted(c, p.Member, last):
		if f.holds(c, status) && p.desired.AttemptsLeft == 0 && last.Epoch != status.Epoch {
			p.inherited = last.ID
		}
	case runsUnconfirmed(last, p.version):
		p.unconfirmed = last.Generation
	case last.State.Succeeded() && last.Generation == c.Final().Generation:
		p.owedStage = status.OwedStage != nil && !status.Observed.Drift
	}
}

// runsUnconfirmed reports whether the attempt did not succeed, though its version runs.
func runsUnconfirmed(last protocol.Attempt, version string) bool {
	if last.State.Succeeded() {
		return false
	}
	return last.State == protocol.Unhealthy || last.Version == version
}

// ExportPosition is Position for statements that go by USB stick. A device that has never
// reported is taken to follow the present trust file with this version of Pawl.
func (f *FleetState) ExportPosition(d *Device, member Member) Position {
	p := f.Position(d, member)
	if d.Report == nil {
		p.domain, p.observed, p.fields = f.Trust.Domain, true, allFields
	}
	return p
}

// NeedsReport reports whether an idle check-in must be followed by a report. The fleet speaks only to a device whose
// present report it has examined, so a restored database meets the proof of its restore before it says anything.
func (f *FleetState) NeedsReport(p Position, reportID string) bool {
	if reportID == "" || reportID != p.reportID {
		return true
	}
	return f.Freeze != nil && !p.lastFreezeHeard.Equal(f.Freeze.Since)
}
