package device

import (
	"context"

	"pawl/internal/device/state"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// AdmitInstall answers RAUC's pre-install handler. A refusal stands even if it
// could not be saved.
func (d *Device) AdmitInstall(ctx context.Context, transaction statement.AttemptID, refuseForeign bool) (refusal *reason.Reason, err error) {
	err = d.Store.ReadCampaign(ctx, func(tx *state.CampaignTx) error {
		now, err := d.Clock.Now()
		if err != nil {
			return err
		}
		entry, refused := tx.Record.AdmitInstall(transaction, now.Boot, refuseForeign)
		if !refused {
			return nil
		}
		refusal = &entry.Reason
		return tx.CommitStatement(entry)
	})
	return refusal, err
}

// RecordReceipt saves the word of RAUC's post-install handler.
func (d *Device) RecordReceipt(ctx context.Context, transaction statement.AttemptID) error {
	return d.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		tx.Record.RecordReceipt(transaction)
		return tx.Commit()
	})
}
