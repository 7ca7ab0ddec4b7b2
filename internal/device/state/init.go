package state

import (
	"context"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Init makes the identity and campaign records of a new device, with a mark of
// zero. It refuses where there is any trace of earlier state. trust may be nil.
func (s *Store) Init(ctx context.Context, device statement.DeviceID, trust *statement.Trust) error {
	if err := s.checkNewDevice(device); err != nil {
		return err
	}
	if err := s.MakeDirs(); err != nil {
		return err
	}
	return s.lockOrdering(ctx, func(o *Ordering) error {
		save := saveFunc(o.identityTx.Create)
		if s.Exists() {
			if !o.awaitsFirstWord() {
				return reason.StateExists.Because("%s already holds state, and a new mark of zero would let old campaigns back in", s.Dir()).
					Then("pawl status; if a record is lost, pawl recover --help")
			}
			save = o.identityTx.Commit
		}
		o.Identity = Identity{Device: device}
		if trust != nil {
			o.Identity.Chain = []statement.Trust{*trust}
		}
		if err := s.saveIdentity(save, o.Identity); err != nil {
			return err
		}
		o.Record.ID, o.Record.Domain, o.Record.Nonce, o.Record.Hold = s.NewID(), o.Identity.Domain(), "", nil
		o.stored.Blank = false
		return o.Commit(reason.Initialised.Because("the state of device %q was made", device).Entry(reason.Noted))
	})
}

// awaitsFirstWord reports whether the only state is what an agent made of an
// empty directory, and nobody has told it anything since.
func (o *Ordering) awaitsFirstWord() bool {
	identity, err := o.store.readIdentity(o.identityTx)
	return err == nil && identity.Handover == "" && !o.store.ledger.Exists() &&
		o.readCampaign() == nil && o.stored.Blank && o.Record.Reconciling() && o.Record.Desired == nil
}
