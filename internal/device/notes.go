package device

import (
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// SubmitWithNotes is Submit for an intent that may come with its release's notes. One commit saves both.
func (d *Device) SubmitWithNotes(ctx context.Context, content []byte, location string, notes *protocol.Notes) (reason.Entry, error) {
	answer, _, err := d.submit(ctx, content, submission{Delivery: campaign.Delivery{Location: location, Notes: notes}, heard: d.RequireHeardIntent})
	return answer, err
}

// DropNotes forgets the notes of the desired intent, which the fleet has taken back.
func (d *Device) DropNotes(ctx context.Context) error {
	return d.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		if desired := tx.Record.Desired; desired != nil {
			desired.Notes = nil
		}
		return tx.Commit()
	})
}
