package fleet

import (
	"context"
	"crypto"
	"io"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

var errNoFleet = reason.BadDatabase.Because("the database holds no fleet").Then("check --data and --database")

// Founding is the authority that a new fleet starts with.
type Founding struct {
	Trust      statement.Trust
	SigningKey crypto.Signer
}

// Found starts a fleet in an empty database, and returns its first admin token. In
// any other it does nothing and returns nil. Of replicas that start together, one calls keys.
func (s *Service) Found(ctx context.Context, keys func() (Founding, error)) (admin *Token, err error) {
	if s.replica.current.Load().founded() {
		return nil, nil
	}
	err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if c.world.Trust.Epoch != "" {
			return nil
		}
		founding, err := keys()
		if err != nil {
			return err
		}
		if !authority.Lists(founding.Trust.SigningKeys, founding.SigningKey) {
			return reason.BadTrust.Because("the trust file does not list the signing key")
		}
		key, err := authority.EncodeKey(founding.SigningKey)
		c.putAuthority(store.Authority{State: rollout.AuthorityState{Trust: founding.Trust}, SigningKey: string(key)})
		c.audit("fleet.create", founding.Trust.String(), "")
		admin = new(c.createAdmin())
		return err
	})
	return admin, err
}

// Rebuilt is the result of a rebuild.
type Rebuilt struct {
	Devices int   `json:"devices"`
	Admin   Token `json:"admin"`
}

// Rebuild starts a frozen fleet in an empty database, for devices whose own is lost.
// Only the trust's root keys must be right: devices name their epochs themselves.
func (s *Service) Rebuild(ctx context.Context, trust statement.Trust, csv io.Reader) (rebuilt Rebuilt, err error) {
	list, err := devicelist.Read(csv)
	if err != nil {
		return rebuilt, err
	}
	err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if c.world.Trust.Epoch != "" {
			return reason.WrongState.Because("the database already holds fleet %s", c.world.Trust.Domain).Then("rebuild into an empty one")
		}
		c.freeze(rollout.AuthorityState{Trust: trust, Freeze: &rollout.Freeze{
			Since: c.now, Reason: *reason.FleetFrozen.Because("the database was rebuilt from a list of devices, and knows nothing that they were told"),
		}})
		imported, err := c.importList(list, rollout.RebuiltDevice)
		rebuilt = Rebuilt{Devices: imported.Added, Admin: c.createAdmin()}
		return err
	})
	return rebuilt, err
}
