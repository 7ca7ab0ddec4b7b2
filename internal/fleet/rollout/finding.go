package rollout

import (
	"bytes"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Finding is a proof compared with the database.
type Finding struct {
	// Ahead is nil if the database knows everything in the proof.
	Ahead *Evidence
	// Newer means that the device may have had campaigns that the database has lost.
	Newer bool
	// Lost is the assignment that the database has lost, if a known campaign would have made it.
	Lost *Assignment
	// Epoch is set if the evidence is of an epoch that the database does not know.
	Epoch *statement.Trust
}

// Gave reports whether the loaded rows of a device show that it was given the proof's mark.
func (f *FleetState) Gave(d *Device, proof VerifiedProof) bool {
	mark := proof.Mark
	if mark == nil || d == nil || d.ID != proof.Device || !f.ownsEpoch(f.Domain(mark.Epoch)) {
		return false
	}
	isTombstone := proof.Digest == digest.Of(Payload(Tombstone(f.Domain(mark.Epoch), mark.Generation, d.ID)))
	return d.newestAssignment(func(a *Assignment) bool {
		return a.Digest == proof.Digest || isTombstone && a.Tombstone == mark.Generation && f.accountsForTombstone(d, a)
	}) != nil
}

// CompareProof looks a proof up. owner is the device that its mark was signed for, with
// all its rows, or nil. known is whether the database has given out that mark.
func (f *FleetState) CompareProof(proof VerifiedProof, owner *Device, known bool, now time.Time) Finding {
	var finding Finding
	if next := proof.Next; next != nil && !f.ownsEpoch(next.Domain) {
		finding = Finding{Ahead: &Evidence{Kind: statement.KindHandover, Epoch: next.Epoch}, Newer: true}
		if f.EpochStatus(next.Domain) == EpochClaimed {
			finding.Epoch = next
		}
	}
	mark := proof.Mark
	if mark == nil || known {
		return finding
	}
	domain, explained := f.Domain(mark.Epoch), false
	if owner != nil && f.ownsEpoch(domain) {
		finding.Lost = f.wouldHaveMade(owner, proof, now)
		explained = finding.Lost != nil || mark.Kind == statement.KindReconcile && mark.Generation <= f.usedUp(owner)
	}
	finding.Ahead, finding.Newer = mark, finding.Newer || !explained
	if finding.Epoch == nil && f.EpochStatus(domain) == EpochClaimed {
		finding.Epoch = &statement.Trust{Domain: domain}
	}
	return finding
}

// wouldHaveMade returns the assignment for a proof's mark if those bytes are what a known campaign would have said.
func (f *FleetState) wouldHaveMade(d *Device, proof VerifiedProof, now time.Time) *Assignment {
	said, upTo := proof.intent, f.LastCampaign()
	if past := f.past(said.Domain); past != nil {
		upTo = min(upTo, past.UpTo)
	}
	for _, c := range slices.Backward(f.Campaigns[:upTo]) {
		install, has := c.installOf(said.Artifact.SHA256)
		givenBefore := slices.ContainsFunc(d.Assignments, func(a Assignment) bool { return a.Cause == c.ID && a.Generation == said.Generation })
		// The device's next number would be the same in any campaign, a lost one too.
		_, listed := d.Member(c.ID)
		isFor := listed || c.selector.Matches(d)
		isNext := said.Generation == install.Generation || isFor && said.Generation == max(install.Generation, f.usedUp(d)+1)
		// What depends on the device's past may have been another then.
		target := Target{Bundle: said.Artifact, Transition: said.Transition, FromVersions: said.Policy.FromVersions}
		if c.Kind == KindRecall {
			target.ReuseSlot, target.SlotVersion = said.Policy.ReuseSlot, said.Policy.SlotVersion
		}
		if c.owns(said.Artifact.SHA256) {
			target.Transition = c.Spec.Transition
		}
		if len(install.FromVersions) > 0 {
			target.FromVersions = install.FromVersions
		}
		if has && (isNext || givenBefore) && bytes.Equal(proof.payload, Payload(c.intent(said.Domain, said.Generation, d.ID, target))) {
			return new(d.NewAssignment(c.ID, said, proof.payload, now))
		}
	}
	return nil
}

// markIsLost reports whether the device has a mark, or had one, and is in an epoch that the database never spoke in.
// It has no handover to prove that if it was made in that epoch, or if the root key has changed. Its word freezes
// nothing, but is enough to keep the device itself from the restored campaigns.
func (f *FleetState) markIsLost(d *Device) bool {
	status := d.Status()
	hadMark := markOf(status) > 0 || d.LastAttempt() != nil
	return status.Authority == f.Trust.Authority && hadMark && !f.ownsEpoch(domainOf(status))
}

// ownsEpoch reports whether the domain is or was this database's own.
func (a *AuthorityState) ownsEpoch(domain statement.Domain) bool {
	if domain == a.Trust.Domain {
		return true
	}
	past := a.past(domain)
	return past != nil && past.Own
}

// ApplyFinding applies a finding to the device that brought it, and reports whether its evidence is new.
// A device that has had lost campaigns leaves the restored ones, which would take it back in time.
func (f *FleetState) ApplyFinding(d *Device, finding Finding) (newEvidence bool) {
	known := d.Ahead != nil && finding.Ahead != nil && *d.Ahead == *finding.Ahead
	d.Ahead = finding.Ahead
	restored := f.LastAtFreeze
	// Keys may have been rotated before any device proved the restore, and so with no freeze.
	if finding.Ahead != nil {
		if past := f.past(f.Domain(finding.Ahead.Epoch)); past != nil {
			restored = max(restored, past.UpTo)
		}
	}
	if finding.Newer || f.markIsLost(d) {
		d.RestoreFloor, d.HadLostCampaign = max(d.RestoreFloor, restored), true
	}
	// Another device's intent says nothing of this one's wave.
	if lost := finding.Lost; lost != nil && lost.Device == d.ID {
		d.Assignments = append(d.Assignments, *lost)
		d.join(f.Campaign(lost.Cause))
	}
	return finding.Ahead != nil && !known
}

// lostWork holds an attempt for a campaign that a restore has lost, since so may be its cancel or its recall.
func (d *Device) lostWork() *reason.Reason {
	active := d.ActiveAttempt()
	if active == nil || !d.HadLostCampaign || active.ID == d.ReleasedAttempt || d.AssignmentWith(active.Digest) != nil {
		return nil
	}
	return reason.AwaitingRelease.Because("the device is installing bundle %s for a campaign that a restore has lost", active.Bundle.Short()).
		Then("give it a new campaign, or let it finish: pawl-fleet queue release %s", Operand(d.ID))
}
