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
	RestoreFloor    ID   `json:"outgrown,omitzero"`
	HadLostCampaign bool `json:"had_lost_campaign,omitzero"`
	// ReleasedAttempt is one for a lost campaign that an operator has let go on.
	ReleasedAttempt statement.AttemptID `json:"released_attempt,omitempty"`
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
	// intent is the mark if it is one, and payload its bytes.
	intent  statement.Intent
	payload []byte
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
		domain, scope, mark = said.Domain, said.Scope.Devices, Evidence{Generation: said.Generation, Bundle: said.Bundle().SHA256}
		verified.intent = said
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
	verified.Mark, verified.Digest, verified.payload = &mark, signed.Digest(), signed.Payload
	if len(scope) == 1 {
		verified.Device = scope[0]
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
