package fleet

import (
	"context"
	"maps"
	"net/netip"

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
func (s *Service) Enrol(ctx context.Context, a Application) error {
	if err := s.enrolments.admit(a.From); err != nil {
		return err
	}
	// Strangers are turned away by a read, and never hold up the writer.
	var attested rollout.VerifiedProof
	if err := s.read(ctx, func(v view) error {
		attested = v.world.VerifyProof(a.Proof)
		_, unusable := v.enrolmentToken(a.Token)
		var device *rollout.Device
		if r := v.tx.Records(a.Credential.Device)[a.Credential.Device]; r != nil {
			device = r.Device
		}
		if unusable == nil || a.Certified || rollout.MayApply(device, a.Credential.Hash(), attested) {
			return nil
		}
		if a.Token != "" && v.tx.TokenWith(a.Token) == nil {
			s.enrolments.fail(a.From)
		}
		return unusable
	}); err != nil {
		return err
	}
	return s.forDevice(ctx, a.Credential.Device, func(c *change) error { return c.enrol(a) })
}

func (c *change) enrol(a Application) error {
	id := a.Credential.Device
	r := c.records[id]
	attested := c.world.VerifyProof(a.Proof)
	if r == nil {
		r = store.NewRecord(rollout.NewDevice(id))
	}
	r.NotePast(attested, c.records[id] != nil)
	c.examine(r, attested)

	applicant := rollout.Applicant{Credential: a.Credential.Hash(), Proven: attested.Device == id, From: a.From.String()}
	token, unusable := c.enrolmentToken(a.Token)
	if token != nil {
		applicant.Voucher = "enrolment token " + token.Name
	} else if a.Certified {
		applicant.Voucher = "a client certificate"
	}
	changed, refusal := r.Enrol(applicant, c.now)
	switch {
	case reason.Is(refusal, reason.NotEnrolled):
		return unusable
	case !changed:
		return refusal
	case refusal != nil:
		c.tell(rollout.ByPolicy, r, reason.Of(refusal))
	default:
		c.note(r, "device.enrol", "enrolled with %s, from %s", applicant.Voucher, applicant.From)
		c.spend(token, r)
	}
	c.records[id] = r
	return refusal
}

// spend counts a use of a token, and gives the device those of its labels that no operator has set.
func (c *change) spend(token *Token, r *store.Record) {
	if token == nil {
		return
	}
	token.Uses++
	c.tx.SaveToken(*token)
	labels := maps.Clone(token.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return r.AssignedLabels[key] != "" })
	if _, err := r.Relabel(labels, nil); err != nil {
		c.tell(rollout.ByPolicy, r, reason.BadRequest.Because("the labels of token %s were not given: %v", token.Name, err))
	}
}

func (v view) enrolmentToken(secret string) (*Token, error) {
	if secret == "" {
		return nil, reason.NotEnrolled.Because("the fleet does not know this credential, and neither an enrolment token nor a trusted certificate for its id came with it")
	}
	token := v.tx.TokenWith(secret)
	switch {
	case token == nil:
		return nil, reason.NotEnrolled.Because("the fleet does not know the enrolment token")
	case token.Role != Enrol:
		return nil, reason.NotEnrolled.Because("token %s is an operator's, and does not belong on a device", token.Name).Then("revoke it, and create one with the role enrol")
	case token.Status(v.now) != store.TokenValid:
		return nil, reason.NotEnrolled.Because("enrolment token %s is %s", token.Name, token.Status(v.now))
	}
	return token, nil
}
