package service

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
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
	if err := s.enrolments.admit(a.From); err != nil {
		return err
	}
	var (
		applicant rollout.Applicant
		refused   error
	)
	// Strangers are turned away by a read, so that they never hold up the writer.
	err := s.read(ctx, func(v view) (err error) {
		applicant, refused, err = s.refuseStranger(v, a)
		return err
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
		s.recordRefusal(ctx, a, refusal{a.Credential.Device, refused.Error(), applicant.Lapsed != ""})
	}
	return refused
}

func (s Links) refuseStranger(v view, a Application) (applicant rollout.Applicant, refusal, err error) {
	token, err := v.tokenWith(a.Token)
	if err != nil {
		return applicant, nil, err
	}
	records, err := store.Records(v.tx, a.Credential.Device)
	if err != nil {
		return applicant, nil, err
	}
	applicant, unusable := a.applicant(token, v.now)
	if applicant.Voucher != "" || rollout.MayApply(deviceOf(records[a.Credential.Device]), applicant, v.state.VerifyProof(a.Proof)) {
		return applicant, nil, nil
	}
	if a.Token != "" && token == nil {
		s.enrolments.fail(a.From)
	}
	return applicant, unusable, nil
}

// applicant says what speaks for an application. unusable is why its token does not, and its certificate neither.
func (a Application) applicant(token *store.Token, now time.Time) (applicant rollout.Applicant, unusable error) {
	applicant = rollout.Applicant{Credential: a.Credential.Hash(), From: a.From.String()}
	unusable = checkEnrolmentToken(a.Token, token, now)
	switch {
	case unusable == nil:
		applicant.Voucher, applicant.Past = "enrolment token "+token.Name, token.Past
		return applicant, nil
	case a.Certified:
		applicant.Voucher = "a client certificate"
	case token != nil && apiToken(*token).Role == fleet.Enrol:
		applicant.Lapsed = fmt.Sprintf("enrolment token %s, which is %s", token.Name, apiToken(*token).Status(now))
	case a.CertificateLapsed:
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

// enrol saves a claim, though it refuses the applicant.
func (c *change) enrol(a Application) (refusal, err error) {
	id := a.Credential.Device
	r, listed := c.records[id]
	if !listed {
		r = store.NewRecord(rollout.NewDevice(id))
	}
	proof := c.state.VerifyProof(a.Proof)
	r.NotePast(proof, listed)
	if _, err := c.examine(r, proof); err != nil {
		return nil, err
	}
	token, err := c.tokenWith(a.Token)
	if err != nil {
		return nil, err
	}
	applicant, unusable := a.applicant(token, c.now)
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
		return refusal, nil
	}
	c.note(r, "device.enrol", "enrolled with %s, from %s", applicant.Voucher, applicant.From)
	if unusable == nil {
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

// checkEnrolmentToken says why a secret enrols nobody. found is its token, if it has one.
func checkEnrolmentToken(secret string, found *store.Token, now time.Time) error {
	switch {
	case secret == "":
		return reason.NotEnrolled.Because("the fleet does not know this credential, and neither an enrolment token nor a trusted certificate for its id came with it")
	case found == nil:
		return reason.NotEnrolled.Because("the fleet does not know the enrolment token")
	}
	switch token := apiToken(*found); {
	case token.Role != fleet.Enrol:
		return reason.NotEnrolled.Because("token %s is an operator's, and does not belong on a device", token.Name).Then("revoke it, and create one with the role enrol")
	case token.Status(now) != fleet.TokenValid:
		return reason.NotEnrolled.Because("enrolment token %s is %s", token.Name, token.Status(now))
	}
	return nil
}
