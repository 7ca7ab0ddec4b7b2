package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Queue is the questions that wait for an operator, and their answers.
type Queue struct{ *core }

// List lists what waits, across the fleet.
func (s Queue) List(ctx context.Context, by fleet.Operator, query fleet.QueueQuery) (fleet.Page[fleet.QueueItem], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.QueueItem], err error) {
		after, err := parseQueueCursor(query.Paging)
		if err := cmp.Or(checkAmong("question", query.Question, rollout.AllQuestions()), err); err != nil {
			return page, err
		}
		items, err := v.tx.Queue(query.Question, after, fetchSize(query.Paging))
		return pageOf(query.Paging, items, queueCursor, apiQueueItem), err
	})
}

func queueCursor(item store.QueueItem) string {
	return base64.RawURLEncoding.EncodeToString([]byte(string(item.Device) + "\n" + string(item.Question) + "\n" + item.Key))
}

func parseQueueCursor(paging fleet.Paging) (after store.QueueCursor, err error) {
	if paging.After == "" {
		return after, nil
	}
	cursor, err := base64.RawURLEncoding.DecodeString(paging.After)
	parts := strings.Split(string(cursor), "\n")
	if err != nil || len(parts) != 3 {
		return after, badCursor(paging)
	}
	after.Device, after.Question, after.Key = statement.DeviceID(parts[0]), rollout.Question(parts[1]), parts[2]
	return after, nil
}

// Resolve sends a verdict to the device as a signed resolution. One that agrees with an earlier changes nothing, and says so.
func (s Queue) Resolve(ctx context.Context, by fleet.Operator, id statement.DeviceID, ruling fleet.Ruling) (fleet.DeviceDetail, error) {
	var unchanged string
	detail, err := s.onDevice(ctx, by, operateInScope, id, func(c *change, r *store.Record) error {
		if err := c.state.CheckNotFrozen(); err != nil {
			return err
		}
		item, _ := r.Asks(ruling.Question, ruling.Key)
		earlier := r.PendingVerdict(item)
		resolution := statement.Resolution{Verdict: ruling.Verdict, By: by.Name, Reason: strings.TrimSpace(ruling.Reason), Dispatch: ruling.Dispatch}
		if err := c.state.Resolve(r.Device, ruling.Question, ruling.Key, resolution); err != nil {
			return err
		}
		if earlier != nil {
			unchanged = earlier.String()
			return nil
		}
		verdict := *r.PendingVerdict(item)
		c.remember(r, verdict)
		c.note(r, "device.resolve", "%s is ruled %s: %s", verdict.Subject(), verdict.Deed, verdict.Reason)
		return nil
	})
	detail.Unchanged = unchanged
	return detail, err
}

// Reconcile lets a device that lost state go on.
func (s Queue) Reconcile(ctx context.Context, by fleet.Operator, id statement.DeviceID, request fleet.ReconcileRequest) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, operateInScope, id, func(c *change, r *store.Record) error {
		if err := c.state.CheckNotFrozen(); err != nil {
			return err
		}
		if err := store.LoadAllRows(c.tx, r); err != nil {
			return err
		}
		if err := r.CheckLosses(request.Keys); err != nil {
			return err
		}
		losses := r.OpenLosses()
		past := rollout.LedgerPast{Releases: request.Releases, Transitions: request.Transitions, NeverRan: request.NeverRan, Only: request.Only}
		if err := c.state.Reconcile(r.Device, past, by.Name); err != nil {
			return err
		}
		for _, loss := range losses {
			c.remember(r, loss.Answered(rollout.DeedReconciled))
		}
		switch ledger := r.Commands.Ledger; {
		case ledger == nil && request.NeverRan:
			c.note(r, "device.reconcile", "reconciled, on the word that its ledger has forgotten nothing")
		case ledger == nil:
			c.note(r, "device.reconcile", "reconciled")
		case ledger.Ledger != "":
			c.note(r, "device.reconcile", "reconciled; its ledger is to doubt what it may have forgotten")
		default:
			c.note(r, "device.reconcile", "reconciled, with a new ledger whose past is %s", ledger.Past)
		}
		return nil
	})
}

// Release lets a device move that has waited for an operator since an upgrade of the server or a restore.
func (s Queue) Release(ctx context.Context, by fleet.Operator, id statement.DeviceID, seen fleet.ReleaseRequest) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, operateInScope, id, func(c *change, r *store.Record) error { return c.release(r, seen.Reason) })
}

func (c *change) release(r *store.Record, seen string) error {
	c.state.Reconsider(r.Device, c.now)
	notice := r.Notice
	if err := cmp.Or(c.state.CheckNotFrozen(), r.CheckRelease(seen)); err != nil {
		return err
	}
	if err := r.Release(); err != nil {
		return err
	}
	c.remember(r, notice.Answered(rollout.DeedReleased))
	c.note(r, "device.release", "released, though %s", notice.Text)
	return nil
}

// ReleaseAll releases every device that waits for that.
func (s Queue) ReleaseAll(ctx context.Context, by fleet.Operator, seen fleet.AllRequest) (fleet.Affected, error) {
	if _, err := readAs(ctx, s.core, by, operateInScope, func(v view) (bool, error) { return true, v.state.CheckNotFrozen() }); err != nil {
		return fleet.Affected{}, err
	}
	return s.answerAll(ctx, by, operateInScope, rollout.QuestionRelease, seen, func(c *change, r *store.Record) bool { return c.release(r, "") == nil })
}

// Admit replaces a device's credential with one that claims its id.
func (s Queue) Admit(ctx context.Context, by fleet.Operator, id statement.DeviceID, claim fleet.Claim) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, adminInScope, id, func(c *change, r *store.Record) error { return c.admit(r, claim.Fingerprint) })
}

func (c *change) admit(r *store.Record, fingerprint string) error {
	err := r.Admit(fingerprint, c.now)
	if err == nil {
		c.remember(r, rollout.Act{Deed: rollout.DeedAdmitted, Question: rollout.QuestionClaim, Key: fingerprint})
		c.note(r, "device.admit", "the credential with the fingerprint %s is admitted", fingerprint)
	}
	return err
}

// Dismiss forgets a claim. Whoever made it can make it again while their token or certificate holds.
func (s Queue) Dismiss(ctx context.Context, by fleet.Operator, id statement.DeviceID, claim fleet.Claim) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, adminInScope, id, func(c *change, r *store.Record) error {
		if err := r.Dismiss(claim.Fingerprint); err != nil {
			return err
		}
		c.remember(r, rollout.Act{Deed: rollout.DeedDismissed, Question: rollout.QuestionClaim, Key: claim.Fingerprint})
		c.note(r, "device.dismiss", "the claim with the fingerprint %s is dismissed", claim.Fingerprint)
		return nil
	})
}

// AdmitUncontested admits every claim that is the only one on an id with no credential, as after a rebuild.
func (s Queue) AdmitUncontested(ctx context.Context, by fleet.Operator, seen fleet.AllRequest) (fleet.Affected, error) {
	return s.answerAll(ctx, by, adminInScope, rollout.QuestionClaim, seen, func(c *change, r *store.Record) bool {
		fingerprint, alone := r.Uncontested()
		return alone && c.admit(r, fingerprint) == nil
	})
}

// answerAll visits every device with a question, a batch at a time, and counts those that were answered.
func (s Queue) answerAll(ctx context.Context, by fleet.Operator, needs fleet.Access, question rollout.Question, seen fleet.AllRequest, answer func(*change, *store.Record) bool) (fleet.Affected, error) {
	var done fleet.Affected
	for after := (store.QueueCursor{}); ; {
		answered := 0
		items, err := writeBatchAs(ctx, s.core, by, needs, func(c *change) ([]store.QueueItem, error) {
			if err := c.checkQuestions(question, seen); err != nil {
				return nil, err
			}
			items, err := c.narrowed().tx.Queue(question, after, jobBatch)
			ids := slices.Compact(convertAll(items, func(item store.QueueItem) statement.DeviceID { return item.Device }))
			if err := cmp.Or(err, c.load(ids...)); err != nil {
				return nil, err
			}
			for _, id := range ids {
				if answer(c, c.records[id]) {
					answered++
				}
			}
			return items, nil
		})
		switch {
		case err != nil && done.Devices > 0:
			return done, s.stoppedMidway(fmt.Sprintf("%d devices are done", done.Devices), err)
		case err != nil:
			return done, err
		}
		if done.Devices += answered; len(items) < jobBatch {
			countReached(&done, false, fmt.Sprintf("the queue has no %s question that can be answered this way", question))
			return done, nil
		}
		after, seen = items[len(items)-1].Cursor(), fleet.AllRequest{}
	}
}

func (c *change) checkQuestions(question rollout.Question, seen fleet.AllRequest) error {
	if seen.Questions == nil {
		return nil
	}
	counts, err := store.CountQuestions(c.narrowed().tx)
	if err == nil && counts[question] != *seen.Questions {
		return reason.Stale.Because("the queue has %s now, not %d", english.Plural(counts[question], string(question)+" question", ""), *seen.Questions).
			Then("the audit log says who has answered any")
	}
	return err
}
