package state

import (
	"context"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/internal/wire/visible"
)

// Init makes the identity and campaign records of a new device, with a mark of
// zero. It refuses where there is any trace of earlier state. trust may be nil.
func (s *Store) Init(ctx context.Context, device statement.DeviceID, trust *statement.Trust) error {
	if err := s.checkNewDevice(device); err != nil {
		return err
	}
	// Only a new device is held to this. One that is recovered keeps its id, and so its keys.
	if err := visible.Check(string(device)); err != nil {
		return reason.Usage.Because("the device id %v", err).Then("correct it: it enters the key of every effect, and can never change")
	}
	if err := s.MakeDirs(); err != nil {
		return err
	}
	return s.lockCampaign(ctx, func(tx *CampaignTx) error {
		save := saveFunc(tx.identityFile.Create)
		if s.Exists() {
			if !tx.isBlank() {
				return reason.StateExists.Because("%s already holds state, and a new mark of zero would let old campaigns back in", s.Dir()).
					Then("pawl status; if a record is lost, pawl recover --help")
			}
			save = tx.identityFile.Commit
		}
		tx.Identity = Identity{Device: device}
		if trust != nil {
			tx.Identity.Chain = []statement.Trust{*trust}
		}
		if err := s.saveIdentity(save, tx.Identity); err != nil {
			return err
		}
		tx.Record.ID, tx.Record.Domain, tx.Record.Nonce, tx.Record.Hold = s.NewID(), tx.Identity.Domain(), "", nil
		tx.stored.Blank, tx.Record.PastLost = false, false
		return tx.Commit(reason.Initialised.Because("the state of device %q was made", device).Entry(reason.Noted))
	})
}

// isBlank reports whether the only state is what an agent made of an
// empty directory, and nobody has told it anything since.
func (tx *CampaignTx) isBlank() bool {
	identity, err := tx.store.readIdentity(tx.identityFile)
	return err == nil && identity.Handover == "" && !tx.store.ledger.Exists() &&
		tx.readCampaign() == nil && tx.stored.Blank && tx.Record.Reconciling() && tx.Record.Desired == nil
}
