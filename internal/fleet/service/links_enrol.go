package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Application is a device's request to enrol, with what its connection showed.
type Application struct {
	protocol.Enrolment
	Credential protocol.Credential
	// Certified is whether a trusted client certificate names the device.
	Certified bool
	// CertificateFault says why the one that it showed does not, as in "has expired".
	CertificateFault string
	// CertificateLapsed means that only its dates are at fault.
	CertificateLapsed bool
	From              netip.Addr
}

// Enrol binds a credential to its device, or queues it for an operator, or refuses.
func (s Links) Enrol(ctx context.Context, a Application) error {
	var (
		applicant        rollout.Applicant
		refused, tooMany error
	)
	// Strangers are turned away by a read, so that they never hold up the writer.
	err := s.read(ctx, func(v view) (err error) {
		token, device, err := v.subjectsOf(a)
		if err != nil {
			return err
		}
		if a.Token != "" {
			tooMany = s.enrolments.judge(a.attempt(token, device), v.now)
		}
		// The answer must then be the same for any token. A certificate or a proof still counts.
		if tooMany != nil {
			a.Token, token = "", nil
		}
		applicant, refused = v.refuseStranger(a, token, device)
		return nil
	})
	if err == nil && refused == nil {
		err = s.saveReport(ctx, &reportJob{a.Credential.Device, func(c *change) (err error) {
			refused, err = c.enrol(a)
			return err
		}})
	}
	if err != nil {
		return err
	}
	if reason.Is(refused, reason.NotEnrolled) {
		refused = cmp.Or(tooMany, refused)
		s.recordRefusal(ctx, "an enrolment", a.From, refusal{a.Credential.Device, refused.Error(), senderOf(applicant.Lapsed != "" || applicant.Suspended != "")})
	}
	return refused
}

// attempt is the application's token, as the limit on guessing sees it.
func (a Application) attempt(token *store.Token, d *rollout.Device) attempt {
	shown := attempt{from: a.From, secret: a.Token, isKnown: token != nil, use: asEnrolmentToken}
	if d != nil && d.Hawkbit.TokenHash != "" {
		shown.device, shown.isKnown = d.ID, shown.isKnown || hashOf(a.Token) == d.Hawkbit.TokenHash
	}
	return shown
}

// subjectsOf returns the token and the device that an application names. Each is nil if the fleet has none.
func (v view) subjectsOf(a Application) (*store.Token, *rollout.Device, error) {
	token, err := v.tokenWith(a.Token)
	if err != nil {
		return nil, nil, err
	}
	records, err := store.Records(v.tx, a.Credential.Device)
	return token, deviceOf(records[a.Credential.Device]), err
}

func (v view) refuseStranger(a Application, token *store.Token, device *rollout.Device) (applicant rollout.Applicant, refusal error) {
	applicant, unusable := v.applicant(a, token, device)
	if applicant.Voucher != "" || rollout.MayApply(device, applicant, v.state.VerifyProof(a.Proof)) {
		return applicant, nil
	}
	return applicant, unusable
}

// applicant says what speaks for an application. unusable is why its token does not, and its certificate neither.
// d is nil for an unknown id.
func (v view) applicant(a Application, token *store.Token, d *rollout.Device) (applicant rollout.Applicant, unusable error) {
	applicant, unusable = v.vouchedFor(d, token, a.Token != "", func(hash digest.SHA256) bool { return hashOf(a.Token) == hash })
	applicant.AsHawkbit = applicant.AsHawkbit || a.Certified
	applicant.Credential, applicant.ReportKey, applicant.From = a.Credential.Hash(), a.Credential.ReportKey(), a.From.String()
	switch {
	case unusable == nil:
		return applicant, nil
	case applicant.Voucher != "": // It is the device's hawkBit token.
	case a.Certified:
		applicant.Voucher, applicant.Suspended, applicant.Lapsed, applicant.Past = "a client certificate", "", "", ""
	case a.CertificateLapsed && applicant.Suspended == "" && applicant.Lapsed == "":
		applicant.Lapsed = "a client certificate that " + a.CertificateFault
	}
	switch {
	case a.CertificateFault == "":
	case a.Token == "":
		unusable = reason.NotEnrolled.Because("the client certificate %s", a.CertificateFault).Then("give the device a valid certificate for its id")
	default:
		unusable = reason.NotEnrolled.Because("%v, and the client certificate %s", unusable, a.CertificateFault)
	}
	return applicant, unusable
}

// vouchedFor is vouchedBy for a device, which may have a hawkBit token of its own. has says whether the applicant has shown that.
func (v view) vouchedFor(d *rollout.Device, token *store.Token, shown bool, has func(digest.SHA256) bool) (applicant rollout.Applicant, unusable error) {
	applicant, unusable = v.vouchedBy(token, shown)
	hawkbit := cmp.Or(d, new(rollout.Device)).Hawkbit
	// A hawkBit client that was heard since the last restore shows that the database has forgotten no agent.
	applicant.BeforeRestore = applicant.BeforeRestore && (!hawkbit.Speaks || hawkbit.Restores < v.authority.Restores)
	if shown && hawkbit.TokenHash != "" && has(hawkbit.TokenHash) {
		applicant.Voucher, applicant.AsHawkbit = "its hawkBit token", true
	}
	return applicant, unusable
}

// vouchedBy says how far a token speaks for an applicant. shown is whether it has one at all, which the fleet may not know.
func (v view) vouchedBy(token *store.Token, shown bool) (applicant rollout.Applicant, unusable error) {
	applicant.BeforeRestore = v.authority.Restores > 0
	unusable = v.checkEnrolmentToken(shown, token)
	switch isEnrolment := token != nil && fleet.Role(token.Role).IsForDevices(); {
	case unusable == nil:
		applicant.Voucher, applicant.Past = "enrolment token "+token.Name, token.Past
		applicant.BeforeRestore = token.MadeAfter < v.authority.Restores
		if fleet.Role(token.Role) == fleet.Gateway {
			applicant.Voucher, applicant.Past, applicant.AsHawkbit = "gateway token "+token.Name, statement.FirstPastUnknown, true
		}
	case isEnrolment && v.token(*token).Suspended:
		applicant.Suspended = fmt.Sprintf("enrolment token %s, which is suspended since a restore", token.Name)
		applicant.SuspendedClaims, applicant.Past = token.Claims, token.Past
	case isEnrolment:
		applicant.Lapsed = fmt.Sprintf("enrolment token %s, which is %s", token.Name, v.token(*token).Status(v.now))
	}
	return applicant, unusable
}

func (c *change) enrol(a Application) (refusal, err error) {
	token, err := c.tokenWith(a.Token)
	if err != nil {
		return nil, err
	}
	applicant, unusable := c.applicant(a, token, deviceOf(c.records[a.Credential.Device]))
	return c.considerApplicant(a.Credential.Device, a.Proof, applicant, token, unusable)
}

// considerApplicant saves a claim, though it refuses the applicant. unusable is why its token does not speak for it.
func (c *change) considerApplicant(id statement.DeviceID, shown protocol.Proof, applicant rollout.Applicant, token *store.Token, unusable error) (refusal, err error) {
	r, listed := c.records[id]
	if !listed {
		r = store.NewRecord(rollout.NewDevice(id))
	}
	proof := c.state.VerifyProof(shown)
	if applicant.ByFile && !rollout.MayApplyByFile(deviceOf(c.records[id]), applicant, proof) {
		return unusable, nil
	}
	r.NotePast(proof, listed)
	if _, err := c.examine(r, proof); err != nil {
		return nil, err
	}
	applicant.Proven = proof.Device == id
	changed, refusal := r.Enrol(applicant, c.now)
	switch {
	case reason.Is(refusal, reason.NotEnrolled):
		return unusable, nil
	case !changed:
		return refusal, nil
	}
	if c.records[id] = r; refusal != nil {
		c.addEvent(rollout.ByPolicy, r, reason.Of(refusal))
		if applicant.Suspended != "" {
			token.Claims++
			err = c.tx.UpdateToken(*token)
		}
		return refusal, err
	}
	c.note(r, "device.enrol", "enrolled with %s, from %s", cmp.Or(applicant.Voucher, "a statement signed for its id and "+applicant.Suspended), applicant.From)
	if unusable == nil || applicant.Suspended != "" {
		err = c.useToken(*token, r)
	}
	return nil, err
}

// useToken counts a use, and gives the device those of the token's labels that no operator has set.
func (c *change) useToken(token store.Token, r *store.Record) error {
	labels := maps.Clone(token.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return r.AssignedLabels[key] != "" })
	if _, err := r.Relabel(labels, nil); err != nil {
		c.addEvent(rollout.ByPolicy, r, reason.BadRequest.Because("the labels of token %s were not given: %v", token.Name, err))
	}
	token.Uses++
	return c.tx.UpdateToken(token)
}

func (v view) tokenWith(secret string) (*store.Token, error) {
	if secret == "" {
		return nil, nil
	}
	return v.tx.TokenWith(hashOf(secret))
}

// checkEnrolmentToken says why a secret enrols nobody. shown is whether there is one, and found is its token, if it has one.
func (v view) checkEnrolmentToken(shown bool, found *store.Token) error {
	switch {
	case !shown:
		return reason.NotEnrolled.Because("the fleet does not know this credential, and neither an enrolment token nor a trusted certificate for its id came with it")
	case found == nil:
		return reason.NotEnrolled.Because("the fleet does not know the enrolment token")
	}
	switch token := v.token(*found); {
	case !token.Role.IsForDevices():
		return reason.NotEnrolled.Because("token %s is an operator's, and does not belong on a device", token.Name).Then("revoke it, and create one with the role enrol")
	case token.Suspended:
		return reason.NotEnrolled.Because("enrolment token %s is suspended since a restore", token.Name).Then("ask an admin to run: pawl-fleet token keep %s", rollout.Operand(token.Name))
	case token.Status(v.now) != fleet.TokenValid:
		return reason.NotEnrolled.Because("enrolment token %s is %s", token.Name, token.Status(v.now))
	}
	return nil
}
