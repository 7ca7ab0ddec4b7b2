package state

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Identity is who the device is and whom it believes.
type Identity struct {
	header
	// Device is empty after a loss of state, until a reconciliation restores it.
	Device statement.DeviceID `json:"device"`
	// Chain is every domain that the device has trusted, the current one last.
	// Its links are shared with other readers, and must not be changed.
	Chain []statement.Trust `json:"chain"`
	// Handover is the statement that led to the current domain, if one did.
	Handover string `json:"handover,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Domain is the current domain, or zero on a device that trusts nobody.
func (i Identity) Domain() statement.Domain {
	if len(i.Chain) == 0 {
		return statement.Domain{}
	}
	return i.Chain[len(i.Chain)-1].Domain
}

// chainHas reports whether the chain passes through the domain.
func (i Identity) chainHas(domain statement.Domain) bool {
	return slices.ContainsFunc(i.Chain, func(link statement.Trust) bool { return link.Domain == domain })
}

// Device returns the device's id, which is never empty.
func (s *Store) Device(ctx context.Context) (device statement.DeviceID, err error) {
	err = s.identity.lock(ctx, func(tx *durable.Tx) error {
		identity, err := s.readIdentity(tx)
		if device = identity.Device; err == nil && device == "" {
			return reason.StateMissing.Because("the device id was lost with the state in %s", s.Dir()).
				Then("pawl recover campaign --device ID --mark GENERATION")
		}
		return err
	})
	return device, err
}

// CreateIdentity gives an id to a device that has no valid identity record. It
// is for a device that uses only the hook; Init is for all others.
func (s *Store) CreateIdentity(ctx context.Context, device statement.DeviceID) error {
	if err := s.checkNewDevice(device); err != nil {
		return err
	}
	if err := s.MakeDirs(); err != nil {
		return err
	}
	return s.identity.lock(ctx, func(tx *durable.Tx) error {
		return s.saveIdentity(tx.Create, Identity{Device: device})
	})
}

func (s *Store) readIdentity(tx *durable.Tx) (Identity, error) {
	payload, err := s.identity.read(tx)
	if err != nil {
		return Identity{}, err
	}
	identity, err := identities.Get(payload, decodeIdentity)
	if err != nil {
		return Identity{}, err
	}
	return *identity, s.checkDevice(identity.Device)
}

func decodeIdentity(payload []byte) (*Identity, error) {
	identity := new(Identity)
	return identity, decode("identity", payload, identity)
}

// saveFunc is a transaction's Create or its Commit.
type saveFunc func(payload []byte, reserveBytes int) error

func (s *Store) saveIdentity(save saveFunc, identity Identity) error {
	identity.Format = format
	payload, err := encode(identity)
	if err != nil {
		return err
	}
	return s.identity.explain(save(payload, 0))
}

func (s *Store) checkDevice(device statement.DeviceID) error {
	if expected := s.options.Device; expected != "" && device != "" && device != expected {
		if s.options.OtherDevice != nil {
			return s.options.OtherDevice(device)
		}
		return reason.WrongDevice.Because("the state in %s is for device %q, and device_id_file says %q", s.Dir(), device, expected)
	}
	return nil
}

func (s *Store) checkNewDevice(device statement.DeviceID) error {
	if err := device.Check(); err != nil {
		return reason.Usage.Because("%v", err)
	}
	return s.checkDevice(device)
}
