package device

import (
	"cmp"
	"context"
	"strings"

	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Grant is the local form of a signed grant. It is for the desired intent, which
// must have this generation unless that is zero.
func (d *Device) Grant(ctx context.Context, permission statement.Permission, generation statement.Generation, by string) (reason.Entry, error) {
	return d.decide(ctx, func(tx *state.CampaignTx, _ clock.Instant) ([]reason.Entry, error) {
		record := tx.Record
		installDesired := record.Desired != nil && record.Desired.Action == statement.Install
		if !record.Reconciling() && generation == 0 && !installDesired {
			verb, _, _ := strings.Cut(string(permission), "-")
			return []reason.Entry{reason.NotApplicable.Because("there is nothing to %s: no install is desired", verb).Entry(reason.Rejected)}, nil
		}
		grant := statement.Grant{Domain: record.Domain, Generation: record.Mark(), Grant: permission}
		if generation != 0 {
			grant.Generation = generation
		}
		if record.Desired != nil {
			grant.Digest = record.Desired.Digest
		}
		if latest := record.Latest(); latest != nil {
			grant.AfterAttempt = latest.ID
		}
		grant.AfterAttempt = cmp.Or(record.StoppedDownload(), grant.AfterAttempt)
		return []reason.Entry{record.Grant(grant, by)}, nil
	})
}

// ResolveAttempt is the local form of a signed resolution of an attempt.
func (d *Device) ResolveAttempt(ctx context.Context, verdict statement.Resolution) (reason.Entry, error) {
	return d.decide(ctx, func(tx *state.CampaignTx, now clock.Instant) ([]reason.Entry, error) {
		return tx.Record.Resolve(verdict, now), nil
	})
}

// RequestStage lets the running slot's owed confirmed stage run.
func (d *Device) RequestStage(ctx context.Context, by, because string) (reason.Entry, error) {
	return d.decide(ctx, func(tx *state.CampaignTx, now clock.Instant) ([]reason.Entry, error) {
		return []reason.Entry{tx.Record.RequestStage(by, because, now)}, nil
	})
}

// RecoverCampaign is the local form of a reconcile statement. id may be empty if
// the device still knows its own.
func (d *Device) RecoverCampaign(ctx context.Context, id statement.DeviceID, mark statement.Generation) (reason.Entry, error) {
	return d.decide(ctx, func(tx *state.CampaignTx, _ clock.Instant) ([]reason.Entry, error) {
		entries, err := tx.Record.Recover(mark)
		switch {
		case err != nil:
			return nil, err
		case len(tx.Identity.Chain) == 0:
			return nil, reason.Usage.Because("a mark counts only within an epoch, and this device trusts none").Then("add --trust FILE")
		case id != "":
			return entries, tx.SetDeviceID(id)
		case tx.Identity.Device == "":
			return nil, reason.Usage.Because("the device id was lost too").Then("add --device ID")
		}
		return entries, nil
	})
}
