package service

import (
	"context"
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
	From      netip.Addr
}

// Enrol binds a credential to its device, or queues it for an operator, or refuses.
func (s Links) Enrol(ctx context.Context, a Application) error {
	if err := s.enrolments.admit(a.From); err != nil {
		return err
	}
	if err := s.refuseStranger(ctx, a); err != nil {
		return err
	}
	var refusal error
	if err := s.saveReport(ctx, &reportJob{a.Credential.Device, func(c *change) (err error) {
		refusal, err = c.enrol(a)
		return err
	}}); err != nil {
		return err
	}
	return refusal
}

// refuseStranger only reads, so that strangers never hold up the writer.
func (s Links) refuseStranger(ctx context.Context, a Application) error {
	return s.read(ctx, func(v view) error {
		token, err := v.tokenWith(a.Token)
		if err != nil {
			return err
		}
		records, err := store.Records(v.tx, a.Credential.Device)
		if err != nil {
			return err
		}
		unusable := checkEnrolmentToken(a.Token, token, v.now)
		if unusable == nil || a.Certified || rollout.MayApply(deviceOf(records[a.Credential.Device]), a.Credential.Hash(), v.state.VerifyProof(a.Proof)) {
			return nil
		}
		if a.Token != "" && token == nil {
			s.enrolments.fail(a.From)
		}
		return unusable
	})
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
	applicant := rollout.Applicant{Credential: a.Credential.Hash(), Proven: proof.Device == id, From: a.From.String()}
	unusable := checkEnrolmentToken(a.Token, token, c.now)
	if unusable == nil {
		applicant.Voucher, applicant.Past = "enrolment token "+token.Name, token.Past
	} else if a.Certified {
		applicant.Voucher = "a client certificate"
	}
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
