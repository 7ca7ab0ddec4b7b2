package statement

import (
	"slices"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/reason"
)

// Recipient is a device as far as it knows itself.
type Recipient struct {
	// Device is empty on a device that has lost its id.
	Device DeviceID
	// Compatible is RAUC's name for the hardware; empty if it is not known.
	Compatible string
	// Chain is every domain that the device has trusted, the current one last.
	Chain []Trust
}

// Address is who a payload claims to be from and for.
type Address struct {
	Domain Domain
	Scope  Scope
}

// Address reads the claim leniently and unverified, so that a statement for
// somebody else is called that even if it has fields this build does not know.
func (s *Signed) Address() (Address, error) {
	var claim struct {
		Domain
		From   Domain   `json:"from"`
		Scope  Scope    `json:"scope"`
		Device DeviceID `json:"device"`
	}
	if err := json.Unmarshal(s.Payload, &claim); err != nil {
		return Address{}, badField("%s", explainJSON(err))
	}
	address := Address{Domain: claim.Domain, Scope: claim.Scope}
	if s.Kind == KindHandover {
		address.Domain = claim.From
	} else if claim.Device != "" && s.Kind != KindIntent {
		address.Scope = Scope{Devices: []DeviceID{claim.Device}}
	}
	return address, nil
}

// Verify checks signature, domain, scope and fields, in that order, and
// returns what the statement says to this recipient.
func (s *Signed) Verify(to Recipient) (Statement, error) {
	if len(to.Chain) == 0 {
		return nil, reason.NoTrust.Because("this device trusts no authority yet")
	}
	current, retired := to.Chain[len(to.Chain)-1], to.Chain[:len(to.Chain)-1]
	address, unreadable := s.Address()
	if i := indexOf(retired, address.Domain); i >= 0 && s.SignedBy(retired[i]) {
		return nil, reason.RetiredDomain.Because("the %s is of epoch %s, which this device has left for %s", s.Kind, address.Domain, current.Domain)
	}
	if !s.SignedBy(current) {
		return nil, s.badSignature(current)
	}
	if unreadable != nil {
		return nil, unreadable
	}
	// A domain that is not spelled out is a fault of the fields.
	if address.Domain != current.Domain && address.Domain.check("") == nil {
		return nil, reason.ForeignDomain.Because("the %s is of authority and epoch %s, and this device follows %s", s.Kind, address.Domain, current.Domain)
	}
	// The nonce of a reconcile is address enough for a device that has lost its id.
	if to.Device != "" || s.Kind != KindReconcile {
		if err := address.Scope.checkRecipient(to); err != nil {
			return nil, err
		}
	}
	stmt, err := s.Decode()
	if handover, ok := stmt.(Handover); ok && indexOf(retired, handover.To.Domain) >= 0 {
		return nil, reason.RetiredDomain.Because("the handover leads back to epoch %s, which this device has left", handover.To.Domain).
			Then("sign a handover to a new epoch")
	}
	return stmt, err
}

func (s *Signed) badSignature(current Trust) error {
	role := "signing"
	if s.Kind == KindHandover {
		role = "root"
	}
	return reason.BadSignature.Because("the signature of the %s is not from a %s key of %s", s.Kind, role, current.Domain)
}

func indexOf(chain []Trust, domain Domain) int {
	return slices.IndexFunc(chain, func(link Trust) bool { return link.Domain == domain })
}
