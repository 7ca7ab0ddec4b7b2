package rollout

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// maxClaims bounds what strangers can add to the queue for one id.
const maxClaims = 4

// MaxSuspendedClaims bounds what one suspended token can add to the queue, for all ids together.
const MaxSuspendedClaims = 1000

// Credential is how a device proves who it is, and what its enrolment allows it.
type Credential struct {
	// SecretHash is empty before the device enrols.
	SecretHash digest.SHA256 `json:"credential,omitempty"`
	// ReportKey checks its report files. It is empty until a report or an enrolment has shown it.
	ReportKey  protocol.ReportKey `json:"report_key,omitempty"`
	EnrolledAt time.Time          `json:"enrolled_at,omitzero"`
	Revoked    bool               `json:"revoked,omitzero"`
	// Claims are other credentials that ask to stand for the device.
	Claims []Claim `json:"claims,omitempty"`
	// Refusal is why an enrolment for this id last got nowhere.
	Refusal string `json:"refusal,omitempty"`
	// Rebuilt marks a device from the list of a rebuild: its credential was lost with the database.
	Rebuilt bool `json:"rebuilt,omitzero"`
	// FreshOrdering and FreshLedger allow one answer each without an operator,
	// because a new device has no past that it could have lost.
	FreshOrdering bool `json:"fresh_ordering,omitzero"`
	FreshLedger   bool `json:"fresh_ledger,omitzero"`
	// FirstPast is what its enrolment token says ran on it before.
	FirstPast statement.FirstPast `json:"first_past,omitempty"`
}

// Claim is a credential that asks to stand for a known device.
type Claim struct {
	Credential digest.SHA256      `json:"credential"`
	ReportKey  protocol.ReportKey `json:"report_key,omitempty"`
	// Grounds is what spoke for the claim, and from where it came.
	Grounds string `json:"grounds"`
}

// Applicant is a request to enrol.
type Applicant struct {
	Credential digest.SHA256
	ReportKey  protocol.ReportKey
	// ByFile means that it came as a report file, which shows the key and not the secret.
	ByFile bool
	// Voucher names the valid token or certificate that it showed, if any.
	Voucher string
	// Lapsed names one that it showed and that is valid no more, with the cause.
	Lapsed string
	// Suspended names an enrolment token from before a restore that no admin has
	// kept, and SuspendedClaims counts the claims that it has been grounds for.
	Suspended       string
	SuspendedClaims int
	// BeforeRestore means that its token or certificate may have enrolled devices which the database has forgotten.
	BeforeRestore bool
	// Past is what that token says ran on the device before.
	Past statement.FirstPast
	// AsHawkbit means that the voucher is one that the device's hawkBit client shows too.
	AsHawkbit bool
	// Proven is whether it showed a statement that the authority signed for this id.
	Proven bool
	From   string
}

// NotePast stops taking the device for new if its proof shows a mark: the database has
// forgotten it, or it has had its updates by USB stick. listed is whether the database has its id.
func (d *Device) NotePast(proof VerifiedProof, listed bool) {
	if proof.Mark == nil || d.SecretHash != "" {
		return
	}
	if !listed || proof.Device == d.ID {
		d.FreshOrdering, d.FreshLedger = false, false
	}
}

// MayApply reports whether an applicant with no voucher could still get anywhere. d is nil for an unknown id.
func MayApply(d *Device, applicant Applicant, proof VerifiedProof) bool {
	if proof.Mark != nil || proof.Next != nil {
		return true
	}
	if d == nil {
		return new(Credential).hearsSuspended(applicant)
	}
	lapsed := applicant.Lapsed != "" && d.hearsLapsed()
	return d.Rebuilt || d.knows(applicant.Credential) || d.knowsKey(applicant.ReportKey) || lapsed || d.hearsSuspended(applicant)
}

// hearsSuspended reports whether a suspended token is grounds for a claim.
// It may have been revoked, so it pushes out no other.
func (c *Credential) hearsSuspended(applicant Applicant) bool {
	return applicant.Suspended != "" && applicant.SuspendedClaims < MaxSuspendedClaims && !c.Revoked && len(c.Claims) < maxClaims
}

// vouchedFor reports whether the applicant may take a free id. A suspended token
// needs the authority's own word that this id was one of the fleet's.
func (a Applicant) vouchedFor() bool { return a.Voucher != "" || (a.Suspended != "" && a.Proven) }

// hearsLapsed reports whether a lapsed voucher is grounds for a claim, as when a device that has
// lost its state shows the token of its image. That may have been stolen, so it pushes out no other claim.
func (c *Credential) hearsLapsed() bool {
	return c.SecretHash != "" && !c.Revoked && len(c.Claims) < maxClaims
}

// NoteRefusal keeps why an enrolment got nowhere, and reports whether that is news.
func (c *Credential) NoteRefusal(cause string) (news bool) {
	news, c.Refusal = c.Refusal != cause, cause
	return news
}

// Enrol binds a credential to the device if it has none and a voucher speaks for
// it. Any other credential is at best a claim, which only an operator can admit:
// that is what keeps one device from taking over another's id.
func (d *Device) Enrol(applicant Applicant, now time.Time) (changed bool, refusal error) {
	d.learnSecret(applicant)
	switch {
	case applicant.Credential == d.SecretHash:
		return false, d.CheckCredential(applicant.Credential)
	case applicant.vouchedFor() && d.SecretHash == "" && !d.Revoked && !d.takesOnlyOwnSecret(applicant):
		d.bind(applicant.Credential, applicant.ReportKey, now)
		if d.FirstPast = applicant.Past; d.Hawkbit.Known {
			d.FirstPast = statement.FirstPastUnknown
		}
		if applicant.BeforeRestore {
			d.FreshOrdering, d.FreshLedger = false, false
		}
		return true, nil
	}
	pending := reason.EnrolmentPending.Because("device %s waits for an operator to admit its credential, which has the fingerprint %s",
		d.ID, protocol.Fingerprint(applicant.Credential))
	if shown := cmp.Or(applicant.Suspended, applicant.Lapsed); applicant.Voucher == "" && shown != "" {
		pending = pending.Code.Because("%s; it showed %s", pending.Text, shown)
	}
	grounds := applicant.Voucher
	switch {
	case d.knows(applicant.Credential):
		return false, pending
	case grounds != "":
	case applicant.Proven && !d.Revoked:
		grounds = "a statement signed for this id"
	case d.hearsSuspended(applicant):
		grounds = applicant.Suspended
	case applicant.Lapsed != "" && d.hearsLapsed():
		grounds = applicant.Lapsed
	case d.Rebuilt && !d.Revoked:
		grounds = "nothing but an id from the list of the rebuild"
	case applicant.ByFile && d.hearsFile():
		grounds = cmp.Or(applicant.Lapsed, "nothing but an id that the fleet has")
	default:
		return false, reason.NotEnrolled.Because("the fleet does not know this credential, and no valid enrolment token or certificate came with it")
	}
	d.Claims = append(d.Claims, Claim{Credential: applicant.Credential, ReportKey: applicant.ReportKey, Grounds: grounds + ", from " + applicant.From})
	d.Claims = d.Claims[max(len(d.Claims)-maxClaims, 0):]
	return true, pending
}

// knows reports whether the credential is the device's own, or waits to be admitted.
func (c *Credential) knows(credential digest.SHA256) bool {
	return credential == c.SecretHash || slices.ContainsFunc(c.Claims, func(claim Claim) bool { return claim.Credential == credential })
}

// Fingerprint identifies the device's credential. It is empty before enrolment.
func (c *Credential) Fingerprint() string { return protocol.Fingerprint(c.SecretHash) }

// CheckCredential refuses any credential but the device's own.
func (d *Device) CheckCredential(credential digest.SHA256) error {
	switch {
	case d == nil || d.SecretHash != credential:
		return reason.NotEnrolled.Because("the fleet does not know this credential")
	case d.Revoked:
		return reason.DeviceRevoked.Because("the credential of device %s is revoked", d.ID)
	}
	return nil
}

// Admit replaces the device's credential with one that it was claimed for.
// Whoever holds that may have had a past, so its nonces take an operator too.
func (d *Device) Admit(fingerprint string, now time.Time) error {
	i, err := d.claim(fingerprint)
	if err == nil {
		d.bind(d.Claims[i].Credential, d.Claims[i].ReportKey, now)
		d.FreshOrdering, d.FreshLedger = false, false
	}
	return err
}

// Revoke shuts the device out, and reports whether that is new.
func (c *Credential) Revoke() bool {
	if c.Revoked {
		return false
	}
	c.Revoked, c.Claims = true, nil
	return true
}

// CheckRevocable refuses to revoke another credential than the operator saw, or one that is revoked.
func (d *Device) CheckRevocable(fingerprint string) error {
	switch {
	case d.Revoked:
		return reason.Stale.Because("the credential of device %s was already revoked%s", d.ID, d.lastAct(func(a Act) bool { return a.Deed == DeedRevoked && a.Key == d.Fingerprint() }).by())
	case fingerprint != d.Fingerprint():
		return reason.Stale.Because("%s", d.lastDeed(DeedAdmitted, 0).explain("device %s has another credential than you saw", d.ID))
	}
	return nil
}

// Dismiss forgets a claim.
func (d *Device) Dismiss(fingerprint string) error {
	i, err := d.claim(fingerprint)
	if err == nil {
		d.Claims = slices.Delete(d.Claims, i, i+1)
	}
	return err
}

// Uncontested returns the fingerprint of the only claim on a device without a credential.
func (c *Credential) Uncontested() (fingerprint string, ok bool) {
	if c.SecretHash != "" || c.Revoked || len(c.Claims) != 1 {
		return "", false
	}
	return protocol.Fingerprint(c.Claims[0].Credential), true
}

func (d *Device) bind(credential digest.SHA256, key protocol.ReportKey, now time.Time) {
	d.SecretHash, d.ReportKey, d.EnrolledAt, d.ReportID = credential, key, now, ""
	d.Revoked, d.Rebuilt, d.Claims, d.Refusal = false, false, nil, ""
	d.beginMove()
}

func (d *Device) claim(fingerprint string) (int, error) {
	i := slices.IndexFunc(d.Claims, func(claim Claim) bool { return protocol.Fingerprint(claim.Credential) == fingerprint })
	if i < 0 {
		// Admitting one claim ends the others.
		answer := cmp.Or(d.lastAnswer(QuestionClaim, fingerprint), d.lastDeed(DeedAdmitted, 0))
		return 0, reason.NotFound.Because("%s", answer.explain("device %s has no claim with the fingerprint %q", d.ID, fingerprint)).
			Then("compare the queue with pawl status on the device or, for a claim by file, with what pawl report prints")
	}
	return i, nil
}
