package fleet

import (
	"context"
	"encoding/base64"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// Queue lists what waits for an operator, across the fleet.
func (s *Service) Queue(ctx context.Context, by Operator, query QueueQuery) (Page[QueueItem], error) {
	return look(ctx, s, by, Read, func(v view) (Page[QueueItem], error) {
		if err := checkAmong("question", query.Question, rollout.AllQuestions()); err != nil {
			return Page[QueueItem]{}, err
		}
		var after QueueItem
		if query.After != "" {
			cursor, err := base64.RawURLEncoding.DecodeString(query.After)
			parts := strings.Split(string(cursor), "\n")
			if err != nil || len(parts) != 3 {
				return Page[QueueItem]{}, query.invalid()
			}
			after.Device, after.Question, after.Key = statement.DeviceID(parts[0]), rollout.Question(parts[1]), parts[2]
		}
		return pageOf(query.Paging, v.tx.Queue(query.Question, after, query.fetch()), queueCursor, itself), nil
	})
}

func queueCursor(item QueueItem) string {
	return base64.RawURLEncoding.EncodeToString([]byte(string(item.Device) + "\n" + string(item.Question) + "\n" + item.Key))
}

// Resolve sends a verdict to the device as a signed resolution.
func (s *Service) Resolve(ctx context.Context, by Operator, id statement.DeviceID, ruling Ruling) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Operate, id, func(c *change, r *store.Record) error {
		if err := c.world.CheckNotFrozen(); err != nil {
			return err
		}
		earlier, why := len(r.Commands.Resolutions), strings.TrimSpace(ruling.Reason)
		err := c.world.Resolve(r.Device, ruling.Question, ruling.Key, statement.Resolution{Verdict: ruling.Verdict, By: by.Name, Reason: why, Dispatch: ruling.Dispatch})
		if len(r.Commands.Resolutions) > earlier {
			c.note(r, "device.resolve", "%s %s is ruled %s: %s", ruling.Question, ruling.Key, ruling.Verdict, why)
		}
		return err
	})
}

// Reconcile lets a device that lost state go on.
func (s *Service) Reconcile(ctx context.Context, by Operator, id statement.DeviceID, request ReconcileRequest) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Operate, id, func(c *change, r *store.Record) error {
		if err := c.world.CheckNotFrozen(); err != nil {
			return err
		}
		c.tx.LoadMembers(c.world.CampaignsWithTransitions(), r)
		if err := c.world.Reconcile(r.Device, r.Members, rollout.LedgerPast(request), by.Name); err != nil {
			return err
		}
		if order := r.Commands.Ledger; order != nil {
			c.note(r, "device.reconcile", "reconciled, with a new ledger whose past is %s", order.Past)
		} else {
			c.note(r, "device.reconcile", "reconciled")
		}
		return nil
	})
}

// Admit replaces a device's credential with one that claims its id.
func (s *Service) Admit(ctx context.Context, by Operator, id statement.DeviceID, claim Claim) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Admin, id, func(c *change, r *store.Record) error { return c.admit(r, claim.Fingerprint) })
}

func (c *change) admit(r *store.Record, fingerprint string) error {
	err := r.Admit(fingerprint, c.now)
	if err == nil {
		c.note(r, "device.admit", "the credential with the fingerprint %s is admitted", fingerprint)
	}
	return err
}

// Dismiss forgets a claim. Whoever made it can make it again while their token or certificate holds.
func (s *Service) Dismiss(ctx context.Context, by Operator, id statement.DeviceID, claim Claim) (DeviceDetail, error) {
	return s.onDevice(ctx, by, Admin, id, func(c *change, r *store.Record) error {
		c.note(r, "device.dismiss", "the claim with the fingerprint %s is dismissed", claim.Fingerprint)
		return r.Dismiss(claim.Fingerprint)
	})
}

// AdmitUncontested admits every claim that is the only one on an id with no credential, as after a rebuild.
func (s *Service) AdmitUncontested(ctx context.Context, by Operator) (Affected, error) {
	return act(ctx, s, by, Admin, func(c *change) (admitted Affected, err error) {
		for after := (QueueItem{}); ; c.flush() {
			claims := c.tx.Queue(rollout.QuestionClaim, after, recordsAtOnce)
			if len(claims) == 0 {
				return admitted, nil
			}
			for _, claim := range claims {
				r, err := c.record(claim.Device)
				if err != nil {
					return admitted, err
				}
				if fingerprint, alone := r.Uncontested(); alone && c.admit(r, fingerprint) == nil {
					admitted.Devices++
				}
			}
			after = claims[len(claims)-1]
		}
	})
}
