package rollout

import (
	"reflect"
	"strings"
	"unicode"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// The limits of a secret that devices hold already.
const (
	minSecretBytes = 8
	maxSecretBytes = 512
)

// CheckSecret says why a secret cannot be adopted. It never shows the secret.
func CheckSecret(secret string) error {
	switch isOdd := func(r rune) bool { return r > unicode.MaxASCII || r <= ' ' || unicode.IsControl(r) }; {
	case len(secret) < minSecretBytes || len(secret) > maxSecretBytes:
		return reason.BadRequest.Because("the secret has %d bytes, and must have %d to %d", len(secret), minSecretBytes, maxSecretBytes)
	case strings.ContainsFunc(secret, isOdd):
		return reason.BadRequest.Because("the secret has a space, a line break or a character that is not ASCII").Then("give nothing but the secret")
	}
	return nil
}

// HawkbitProof is what a request of a hawkBit client has shown.
type HawkbitProof struct {
	// Token is the hash of a target token.
	Token digest.SHA256
	// Gateway names a valid gateway token.
	Gateway string
	// Certified is whether a trusted client certificate names the device.
	Certified bool
}

// Registers reports whether it may add a device to the fleet.
func (p HawkbitProof) Registers() bool { return p.Gateway != "" || p.Certified }

// CheckHawkbit refuses a client that may not speak for the device, which is nil for an unknown id.
func (f *FleetState) CheckHawkbit(d *Device, proof HawkbitProof) error {
	ownToken := d != nil && proof.Token != "" && proof.Token == d.Hawkbit.TokenHash
	switch {
	case !ownToken && !proof.Registers():
		return reason.Unauthenticated.Because("the request has no valid target token, gateway token or client certificate for this id")
	case d == nil:
		return nil
	case d.Revoked:
		return reason.Unauthenticated.Because("the credential of device %s is revoked", d.ID)
	case ownToken || proof.Certified || f.sharesGateway(d):
		return nil
	}
	return reason.Forbidden.Because("device %s has Pawl's agent, so a gateway token does not speak for it", d.ID).
		Then("if it has gone back to its hawkBit client for good: pawl-fleet device adopt %s", Operand(d.ID))
}

// Adoption is what an operator brings of a device from hawkBit.
type Adoption struct {
	// Token is empty for a device that has a gateway token or a certificate.
	Token      string
	Attributes map[string]string
}

// Check says what is wrong with an adoption for any device. It never shows the token or a value.
func (a Adoption) Check() error {
	if a.Token != "" {
		if err := CheckSecret(a.Token); err != nil {
			return err
		}
		for name, value := range a.Attributes {
			if strings.Contains(name, a.Token) || strings.Contains(value, a.Token) {
				return reason.BadRequest.Because("an attribute has the token in it, and would show it as a label").Then("leave that attribute out")
			}
		}
	}
	_, err := MergeAttributes.with(nil, a.Attributes)
	return err
}

// Adopt lets a hawkBit client speak for the device, and reports whether that changed anything. A new token
// ends a revocation. The attributes stand only until the client has sent its own.
func (d *Device) Adopt(a Adoption) (changed bool, err error) {
	if err := a.Check(); err != nil {
		return false, err
	}
	h := d.Hawkbit
	if h.Known = true; !h.Told && !d.hasAgent() {
		if h.Attributes, err = MergeAttributes.with(h.Attributes, a.Attributes); err != nil {
			return false, err
		}
	}
	if a.Token != "" {
		h.TokenHash = digest.Of([]byte(a.Token))
	}
	if d.Revoked && d.SecretHash == "" {
		if h.TokenHash == d.Hawkbit.TokenHash {
			return false, reason.WrongState.Because("device %s is revoked, and only a new target token ends that", d.ID).Then("give the device another token, and adopt that")
		}
		d.Revoked = false
	}
	changed, d.Hawkbit = !reflect.DeepEqual(h, d.Hawkbit), h
	return changed, nil
}

// UsesHawkbit reports whether the device's client is a hawkBit one, or is expected to be.
func (d *Device) UsesHawkbit() bool {
	return d.Hawkbit.Speaks || d.Hawkbit.Known && d.Report == nil && d.SecretHash == ""
}

// HandBack lets a gateway token speak again for a device that has had the agent, and reports whether that is new.
func (d *Device) HandBack() (changed bool) {
	if changed = d.SecretHash != "" && !d.Hawkbit.Move.Shared; changed {
		d.Hawkbit.Known, d.Hawkbit.Move.Shared = true, true
	}
	return changed
}
