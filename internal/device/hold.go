package device

import (
	"context"

	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// Held reports whether a hold of the fleet's is saved.
func (d *Device) Held(ctx context.Context) (held bool, err error) {
	err = d.Store.ReadCampaign(ctx, func(tx *state.CampaignTx) error {
		held = tx.Record.Held()
		return nil
	})
	return held, err
}

// SetHold saves the fleet's hold, or lifts it if that is nil. It writes only
// what is news, so a device whose state is read-only can still check in.
func (d *Device) SetHold(ctx context.Context, hold *reason.Reason) error {
	return d.Store.ReadCampaign(ctx, func(tx *state.CampaignTx) error {
		now, err := d.Clock.Now()
		if err != nil {
			return err
		}
		var entries []reason.Entry
		if hold == nil {
			entries = tx.Record.LiftFleetHold("the fleet")
		} else {
			entries = tx.Record.SaveFleetHold(hold, now)
		}
		if entries == nil && hold == nil {
			return nil
		}
		return tx.CommitStatement(entries...)
	})
}

// LiftHold ends the fleet's hold on the word of an operator at the device.
func (d *Device) LiftHold(ctx context.Context, by, because string) (reason.Entry, error) {
	return d.decide(ctx, func(tx *state.CampaignTx, _ clock.Instant) ([]reason.Entry, error) {
		if !tx.Record.Held() {
			return []reason.Entry{reason.AlreadyAccepted.Because("the fleet does not hold this device").Entry(reason.Duplicate)}, nil
		}
		return tx.Record.LiftFleetHold(by + ": " + because), nil
	})
}
