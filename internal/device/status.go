package device

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Status reports the saved state. It writes only if a record turns out lost,
// so that the nonce it shows is the one that will be asked for.
func (d *Device) Status(ctx context.Context) (status protocol.Status, err error) {
	err = d.Store.ReadCampaign(ctx, func(tx *state.CampaignTx) error {
		ledger, err := d.Ledger(ctx, tx)
		unwritable := tx.Unwritable()
		if err == nil && unwritable == nil {
			err = tx.Commit()
		}
		if err != nil {
			return err
		}
		if status = describe(tx.Record); unwritable != nil {
			status = WithHold(status, reason.Of(unwritable))
		}
		status.Device, status.Campaign = tx.Identity.Device, protocol.Revision{ID: tx.Record.ID, Sequence: tx.Sequence()}
		if ledger == nil {
			return nil
		}
		status.Ledger.ID = ledger.Header().ID
		if status.Ledger.Sequence, err = d.Store.LedgerSequence(ctx); err != nil {
			return err
		}
		infos, err := ledger.NeedingAttention(d.Store.KeyLocked)
		for _, info := range infos {
			status.Ledger.Attention = append(status.Ledger.Attention, describeEffect(info))
		}
		return err
	})
	if err == nil {
		status.Data = d.dataUse(ctx)
	}
	return status.Redacted(), err
}

// WithHold returns the status with another hold.
func WithHold(status protocol.Status, hold *reason.Reason) protocol.Status {
	if hold != nil {
		status.Hold, status.HoldCode, status.HoldNext = new(hold.Text), hold.Code, hold.Next
	}
	return status
}

func describe(record *campaign.Record) protocol.Status {
	observed := record.Observed
	status := protocol.Status{
		Authority: record.Domain.Authority, Epoch: record.Domain.Epoch, Reconciling: record.Reconciling(),
		Ledger: protocol.Ledger{Nonce: record.LedgerNonce},
		Observed: protocol.Observed{
			Compatible: observed.Compatible, Booted: observed.Boot.Slot, Version: observed.Version, Health: observed.Boot.Health,
			Primary: observed.Slots.Primary, Slots: observed.Slots.Slots, Drift: record.Drifted(),
		},
		OwedStage: record.OwedStage(), Inventory: record.InventoryLabels(),
	}
	if record.Reconciling() {
		status.Nonce = new(record.Nonce)
	} else if desired := record.Desired; desired != nil {
		status.Desired = &protocol.Desired{
			Generation: desired.Generation, Digest: desired.Digest, Action: desired.Action, Artifact: desired.Artifact,
			Reconciled: desired.Reconciled, Approved: desired.Approved, RetryAfter: desired.RetryAfter, AttemptsLeft: record.AttemptsLeft(),
			StoppedDownload: record.StoppedDownload(), BudgetWaived: desired.Data.BudgetWaived,
			ReuseSlot: desired.Policy.ReuseSlot, NotReused: desired.NotReused, Version: desired.Policy.SlotVersion,
		}
		if notes := desired.Notes; notes != nil {
			status.Desired.Version, status.Desired.Notes = notes.Version, notes.Text
		}
	}
	for _, attempt := range record.Attempts {
		status.Attempts = append(status.Attempts, describeAttempt(attempt))
	}
	return WithHold(status, cmp.Or(record.BlockingHold(), record.Hold))
}

func describeAttempt(attempt campaign.Attempt) protocol.Attempt {
	described := protocol.Attempt{
		ID: attempt.ID, Epoch: attempt.Epoch, Generation: attempt.Generation, Digest: attempt.Digest,
		State: attempt.State, Reason: attempt.Why, Bundle: attempt.Bundle, Slot: attempt.Target, Since: attempt.Since.Wall,
		LeftArtifacts: attempt.LeftArtifacts(), ReusedSlot: attempt.Reused != nil,
	}
	if attempt.Manifest != nil {
		described.Version = attempt.Manifest.Version
	}
	return described
}

func describeEffect(info effect.Info) protocol.Effect {
	return protocol.Effect{Key: string(info.Key), Name: info.Name, State: string(info.State), Dispatch: int(info.Dispatch), Reason: *info.Why}
}

// Proof returns what the authority has signed for this device.
func (d *Device) Proof(ctx context.Context) (proof protocol.Proof, err error) {
	err = d.Store.ReadCampaign(ctx, func(tx *state.CampaignTx) error {
		proof.Handover = tx.Identity.Handover
		if tx.Record.Desired != nil {
			proof.Mark = tx.Record.Desired.Signed
		}
		return nil
	})
	return proof, err
}

// Log returns the oldest entries above a sequence, at most limit of them.
func (d *Device) Log(ctx context.Context, after uint64, limit int) (protocol.Log, error) {
	log, err := d.Store.ReadLogAfter(ctx, after)
	return protocol.Log{ID: log.ID, After: after, Head: log.Head, Entries: log.Entries[:min(len(log.Entries), limit)]}, err
}
