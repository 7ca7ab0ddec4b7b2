// Package device is what can be said to a device and asked of it, by a person
// at its shell, by its inbox or by its fleet. Each operation takes the state's
// locks and commits before it answers, so none needs the agent to be running.
package device

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Device is one device's state, with what is needed to decide about it.
type Device struct {
	Store *state.Store
	Clock clock.Clock
	// Compatible asks RAUC for the system's compatible, and returns "" if it cannot say.
	Compatible func(context.Context) string
	// Slots lists what RAUC knows of its slots. It is nil on a device that has no RAUC to ask.
	Slots func(context.Context) []slot.Slot
	// ImageVersion is campaign.Settings.ImageVersion.
	ImageVersion string
	// RequireHeardIntent is campaign.Settings.RequireHeardIntent.
	RequireHeardIntent bool
	// DataLimits are shown beside the bytes that it has used.
	DataLimits usage.Limits
}

// Init makes the state of a device on which no effect has ever run. trust may be nil where only the hook is used.
func (d *Device) Init(ctx context.Context, id statement.DeviceID, trust *statement.Trust) error {
	return d.InitWithPast(ctx, id, trust, nil)
}

// InitWithPast is Init for a device that may have been in service before it had Pawl.
func (d *Device) InitWithPast(ctx context.Context, id statement.DeviceID, trust *statement.Trust, past *effect.UnknownPast) error {
	if err := d.Store.Init(ctx, id, trust); err != nil {
		return err
	}
	return d.Store.CreateLedger(ctx, id, past)
}

// decide runs one decision on the campaign record and commits it. The decision's
// last entry is the answer.
func (d *Device) decide(ctx context.Context, decision func(*state.CampaignTx, clock.Instant) ([]reason.Entry, error)) (answer reason.Entry, err error) {
	err = d.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		now, err := d.Clock.Now()
		if err != nil {
			return err
		}
		entries, err := decision(tx, now)
		if err != nil || len(entries) == 0 {
			return err
		}
		answer = entries[len(entries)-1]
		return tx.CommitStatement(entries...)
	})
	return answer, err
}
