package agent

import (
	"context"
	"errors"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// verifySpare reads a slot and its children before they are reused, as far as RAUC's status cannot vouch for them.
func (a *Agent) verifySpare(ctx context.Context, record *campaign.Record, step campaign.Step, service string) error {
	for _, member := range record.SlotGroup(step.Slot) {
		err := a.Installer.Verify(ctx, member.Name)
		if errors.Is(err, rauc.ErrNotWhole) {
			return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
				record.NoteDamagedSpare(step)
				return nil
			})
		} else if err != nil {
			return err
		}
	}
	a.verifiedSpare = campaign.VerifiedSpare{Intent: step.Intent, Slot: step.Slot, Service: service}
	return nil
}

// reuseSlot only saves the attempt. A later step activates its slot.
func (a *Agent) reuseSlot(ctx context.Context, tx *state.CampaignTx, facts campaign.Facts) error {
	entries, err := a.doubtUnseenInstalls(ctx, tx, facts)
	if err != nil {
		return err
	}
	entries = append(entries, tx.Record.ReuseSlot(newAttemptID(a.Random), facts, a.settings))
	if tx.Record.Active() != nil {
		tx.Record.NoteOldFaults(a.Config.ImageFaults())
		tx.Record.NoteLinkBeforeReboot(facts.Link, a.settings)
	}
	a.checkedIn = campaign.CommandResult{}
	return tx.CommitDispatch(entries...)
}
