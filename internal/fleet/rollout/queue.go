package rollout

import (
	"cmp"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// QueueItem is one question about a device.
type QueueItem struct {
	Question Question `json:"question"`
	// Key is an effect's key, an attempt's id, a nonce or a credential's fingerprint.
	Key string `json:"key"`
	// Name, State and Dispatch describe an effect. An owed one, in state planned, takes no verdict.
	Name     string `json:"name,omitempty"`
	State    string `json:"state,omitempty"`
	Dispatch int    `json:"dispatch,omitzero"`
	reason.Reason
	// AnsweredBy is set once an operator has answered and the device has yet to hear it.
	AnsweredBy string `json:"answered_by,omitempty"`
}

// Owed reports whether the item is an effect that was never dispatched.
func (i QueueItem) Owed() bool { return i.State == protocol.EffectPlanned }

// ByPolicy stands for the operator in what the server decides by itself.
const ByPolicy = "server"

// Questions lists what the device needs of an operator.
func (d *Device) Questions() []QueueItem {
	var items []QueueItem
	for _, claim := range d.Claims {
		items = append(items, QueueItem{Question: QuestionClaim, Key: protocol.Fingerprint(claim.Credential),
			Reason: *reason.EnrolmentPending.Because("a new credential asks to be this device; it showed %s", claim.Grounds)})
	}
	if d.Revoked {
		return items
	}
	if items = append(items, d.losses()...); d.Notice != nil {
		items = append(items, *d.Notice)
	}
	status := d.Status()
	if active := d.ActiveAttempt(); active != nil && active.State == protocol.Unknown {
		items = append(items, QueueItem{Question: QuestionAttempt, Key: string(active.ID), Reason: *forOperator(&active.Reason)})
	}
	for _, effect := range status.Ledger.Attention {
		if effect.State == protocol.EffectPlanned && status.HoldCode == reason.EffectLater {
			continue // Its turn comes by itself.
		}
		items = append(items, QueueItem{Question: QuestionEffect, Key: effect.Key, Name: effect.Name, State: effect.State, Dispatch: effect.Dispatch, Reason: *forOperator(&effect.Reason)})
	}
	for i := range items {
		items[i].AnsweredBy = cmp.Or(items[i].AnsweredBy, d.assumedBy(items[i]))
		for _, resolution := range d.Commands.Resolutions {
			if d.answers(resolution, items[i]) {
				items[i].AnsweredBy = resolution.By
			}
		}
	}
	return items
}

// losses lists the lost records for which no policy has answered or will.
func (d *Device) losses() []QueueItem {
	var items []QueueItem
	ask := func(question Question, key statement.Nonce, answered bool, why *reason.Reason) {
		item := QueueItem{Question: question, Key: string(key), Reason: *why.Then("reconcile the device from the fleet's queue")}
		if answered {
			item.AnsweredBy = d.Commands.ReconciledBy
		}
		if item.AnsweredBy != ByPolicy {
			items = append(items, item)
		}
	}
	status := d.Status()
	if nonce := nonceOf(status); nonce != "" && !d.FreshOrdering {
		ask(QuestionLostOrdering, nonce, d.Commands.Reconcile != nil, reason.Reconciling.Because("the device has lost its place in the order of campaigns"))
	}
	if nonce := status.Ledger.Nonce; nonce != "" && !d.FreshLedger {
		ask(QuestionLostLedger, nonce, d.Commands.Ledger != nil, reason.StateMissing.Because("the device has lost its ledger, and no longer knows which effects have run"))
	}
	if d.Behind != nil {
		ask(QuestionBehind, "records", false, reason.DeviceBehind.Because("%s", d.Behind.Text))
	}
	return items
}

func (d *Device) answers(resolution statement.Resolution, item QueueItem) bool {
	if resolution.Attempt != "" {
		return item.Question == QuestionAttempt && item.Key == string(resolution.Attempt)
	}
	return item.Question == QuestionEffect && item.Key == resolution.Key && !item.Owed() &&
		item.Dispatch == *resolution.Dispatch && resolution.Ledger == d.Status().Ledger.ID
}

// Asks returns the device's question of this kind and key.
func (d *Device) Asks(question Question, key string) (item QueueItem, asked bool) {
	items := d.Questions()
	if i := slices.IndexFunc(items, func(item QueueItem) bool { return item.Question == question && item.Key == key }); i >= 0 {
		return items[i], true
	}
	return item, false
}

// PendingVerdict returns the verdict on an item that the device has yet to hear, or nil.
func (d *Device) PendingVerdict(item QueueItem) *Act {
	for _, resolution := range d.Commands.Resolutions {
		if d.answers(resolution, item) {
			act := item.Answered(Deed(resolution.Verdict))
			act.By, act.Reason = resolution.By, resolution.Reason
			if last := d.LastAttempt(); last != nil {
				act.Attempt = last.ID
			}
			return &act
		}
	}
	return nil
}

// Resolve records a verdict on an effect or an attempt. The resolution brings the verdict,
// who gave it and why, and perhaps the dispatch that they saw. One that agrees with an earlier changes nothing.
func (f *FleetState) Resolve(d *Device, question Question, key string, resolution statement.Resolution) error {
	item, asked := d.Asks(question, key)
	answer := d.lastAnswer(question, key)
	resolution.Domain, resolution.Device = f.Trust.Domain, d.ID
	switch takesVerdict := question == QuestionEffect || question == QuestionAttempt; {
	case !asked && answer != nil && resolution.Dispatch != nil:
		return reason.Stale.Because("%s", answer.explain("device %s is no longer in doubt", d.ID))
	case !asked || !takesVerdict:
		return reason.NotFound.Because("%s", answer.explain("device %s has no %s %q that waits for a verdict", d.ID, question, key))
	case item.Owed():
		return reason.WrongState.Because("effect %s is owed, not in doubt: it was never dispatched, so it takes no verdict", item.Name).
			Then("install a bundle whose hook runs it")
	case question == QuestionAttempt:
		resolution.Attempt, resolution.Dispatch = statement.AttemptID(key), nil
	case resolution.Dispatch != nil && *resolution.Dispatch != item.Dispatch:
		return reason.WrongState.Because("%s", answer.explain("the verdict is on dispatch %d of effect %s, and the one in doubt is dispatch %d", *resolution.Dispatch, item.Name, item.Dispatch))
	default:
		resolution.Ledger, resolution.Key, resolution.Dispatch = d.Status().Ledger.ID, key, &item.Dispatch
	}
	if resolution.Reason == "" {
		return reason.BadRequest.Because("the verdict has no reason").Then("say how you know")
	}
	if _, err := statement.Encode(resolution); err != nil {
		return reason.BadRequest.Because("the device would reject this verdict: %v", err)
	}
	switch earlier := d.PendingVerdict(item); {
	case earlier == nil:
		d.Commands.Resolutions = append(d.Commands.Resolutions, resolution)
	case earlier.Deed != Deed(resolution.Verdict):
		return reason.WrongState.Because("%s, and the device may have acted on that", earlier)
	}
	return nil
}

// CheckRelease refuses to release a device that somebody has released, or that
// would do something else than its operator read. seen is that sentence, or empty.
func (d *Device) CheckRelease(seen string) error {
	waits := d.Notice != nil && d.Notice.Question == QuestionRelease
	switch released := d.lastDeed(DeedReleased, 0); {
	case !waits && released != nil:
		return reason.WrongState.Because("%s", released.explain("device %s does not wait to be released", d.ID))
	case waits && seen != "" && seen != d.Notice.Text:
		return reason.Stale.Because("device %s waits for something else now: %s", d.ID, d.Notice.Text)
	}
	return nil
}
