package rollout

import (
	"fmt"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// RestoreEvidence is what a device has shown of a past that the database lacks.
type RestoreEvidence struct {
	// ProofDigest is that of the last proof examined, and Ahead what it showed.
	ProofDigest digest.SHA256 `json:"examined,omitempty"`
	Ahead       *Evidence     `json:"ahead,omitempty"`
	// RestoreFloor is the last campaign of a restored database that the device has proved to be past.
	RestoreFloor ID `json:"outgrown,omitzero"`
	// LastFreezeHeard is the start of the last freeze during which the device reported.
	LastFreezeHeard time.Time `json:"heard_in,omitzero"`
}

// Evidence is what a statement says that the authority signed and the database does not know.
type Evidence struct {
	Kind       statement.Kind       `json:"kind"`
	Epoch      statement.Epoch      `json:"epoch"`
	Generation statement.Generation `json:"generation,omitzero"`
	// Bundle is empty unless the statement is an intent to install.
	Bundle digest.SHA256 `json:"bundle,omitempty"`
}

func (e Evidence) String() string {
	if e.Kind == statement.KindHandover {
		return fmt.Sprintf("a %s to epoch %s", e.Kind, e.Epoch)
	}
	return fmt.Sprintf("a %s for generation %d of epoch %s", e.Kind, e.Generation, e.Epoch)
}

// VerifiedProof is the part of a proof that the authority really signed. Anything
// else in a proof counts for nothing, so a forged claim can freeze nothing.
type VerifiedProof struct {
	// Next is where the handover leads.
	Next *statement.Trust
	// Mark is the statement behind the mark, Digest its digest and Device whom
	// it is for, if it is for one device.
	Mark   *Evidence
	Digest digest.SHA256
	Device statement.DeviceID
	// Campaign is the one that has the mark's generation, if any has.
	Campaign ID
}

// VerifyProof verifies a proof. A key that has been rotated out vouches only for its
// own epoch, so whoever has stolen it cannot freeze the fleet.
func (f *FleetState) VerifyProof(proof protocol.Proof) VerifiedProof {
	var verified VerifiedProof
	live := append([]statement.Trust{f.Trust}, f.Proven...)
	if signed, said := decode(proof.Handover); said != nil && slices.ContainsFunc(live, signed.SignedBy) {
		if handover, ok := said.(statement.Handover); ok && handover.To.Authority == f.Trust.Authority {
			verified.Next = &handover.To
		}
	}
	signed, said := decode(proof.Mark)
	var (
		domain statement.Domain
		mark   Evidence
		scope  []statement.DeviceID
	)
	switch said := said.(type) {
	case statement.Intent:
		domain, scope, mark = said.Domain, said.Scope.Devices, Evidence{Generation: said.Generation, Bundle: said.Artifact.SHA256}
	case statement.Reconcile:
		domain, scope, mark = said.Domain, []statement.DeviceID{said.Device}, Evidence{Generation: said.Generation}
	default:
		return verified
	}
	if past := f.past(domain); past != nil {
		live = append(live, past.Trust)
	}
	if next := verified.Next; next != nil {
		if next.Domain == domain || f.EpochStatus(next.Domain) != EpochRetired {
			live = append(live, *next)
		}
	}
	if domain.Authority != f.Trust.Authority || !slices.ContainsFunc(live, signed.SignedBy) {
		return verified
	}
	mark.Kind, mark.Epoch = signed.Kind, domain.Epoch
	verified.Mark, verified.Digest = &mark, signed.Digest()
	if len(scope) == 1 {
		verified.Device = scope[0]
	}
	if c := f.Owner(mark.Epoch, mark.Generation); c != nil {
		verified.Campaign = c.ID
	}
	return verified
}

func decode(compact string) (*statement.Signed, statement.Statement) {
	signed, err := statement.Parse([]byte(compact))
	if err != nil {
		return nil, nil
	}
	said, _ := signed.Decode() // What a device would have rejected proves nothing.
	return signed, said
}

// Finding is a proof compared with the database.
type Finding struct {
	// Ahead is nil if the database knows everything in the proof.
	Ahead *Evidence
	// Newer means that the device may have had campaigns that the database has lost.
	Newer bool
	// Early is a campaign whose intent EarlyFor was given, though its wave is shut here.
	Early    ID
	EarlyFor statement.DeviceID
	// Epoch is set if the evidence is of an epoch that the database does not know.
	Epoch *statement.Trust
}

// CompareProof looks a proof up. member is that of the verified campaign and device,
// or zero; issued is whether the database has recorded the verified digest.
func (f *FleetState) CompareProof(verified VerifiedProof, member Member, issued bool) Finding {
	var finding Finding
	if next := verified.Next; next != nil && !f.ownsEpoch(next.Domain) {
		finding = Finding{Ahead: &Evidence{Kind: statement.KindHandover, Epoch: next.Epoch}, Newer: true}
		if f.EpochStatus(next.Domain) == EpochClaimed {
			finding.Epoch = next
		}
	}
	mark, c := verified.Mark, f.Campaign(verified.Campaign)
	if mark == nil || issued {
		return finding
	}
	member.Device = verified.Device
	same := c != nil && verified.Digest == digest.Of(Payload(c.Intent(f.Domain(mark.Epoch), mark.Generation, member)))
	tombstone := same && mark.Generation == c.Tombstone()
	given := member.Released
	if tombstone {
		given = member.Released && member.Cancelled
	}
	knownGeneration := c != nil || mark.Generation == 0
	switch {
	case tombstone && c.State.Ended():
		return finding // Any device can have this signed, by claiming to hold the campaign.
	case same && given:
		return finding
	case same && !tombstone && member.Campaign != 0:
		finding.Early, finding.EarlyFor = c.ID, verified.Device
	case mark.Kind == statement.KindReconcile && f.ownsEpoch(f.Domain(mark.Epoch)) && knownGeneration:
	default:
		finding.Newer = true
	}
	finding.Ahead = mark
	if domain := f.Domain(mark.Epoch); finding.Epoch == nil && f.EpochStatus(domain) == EpochClaimed {
		finding.Epoch = &statement.Trust{Domain: domain}
	}
	return finding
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
func (f *FleetState) ApplyFinding(d *Device, members map[ID]Member, finding Finding) (newEvidence bool) {
	known := d.Ahead != nil && finding.Ahead != nil && *d.Ahead == *finding.Ahead
	d.Ahead = finding.Ahead
	restored := f.LastAtFreeze
	// Keys may have been rotated before any device proved the restore, and so with no freeze.
	if finding.Ahead != nil {
		if past := f.past(f.Domain(finding.Ahead.Epoch)); past != nil {
			restored = max(restored, past.UpTo)
		}
	}
	newer, early := finding.Newer || f.markIsLost(d), finding.Early
	if finding.EarlyFor != d.ID {
		early = 0 // Another device's intent says nothing of this one's wave.
	}
	if newer {
		d.RestoreFloor = max(d.RestoreFloor, restored)
	}
	switch {
	case newer && d.Floor <= restored:
		d.Campaign, d.Floor = 0, restored
	case early > d.Floor:
		d.Campaign, d.Floor = early, early
	}
	if early != 0 && d.Campaign == early {
		members[early] = d.Release(members[early])
	}
	return finding.Ahead != nil && !known
}
