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

// Resolve records a verdict on an effect or an attempt. The resolution brings the
// verdict, who gave it and why, and perhaps the dispatch that they saw.
func (f *FleetState) Resolve(d *Device, question Question, key string, resolution statement.Resolution) error {
	items := d.Questions()
	i := slices.IndexFunc(items, func(item QueueItem) bool { return item.Question == question && item.Key == key })
	takesVerdict := question == QuestionEffect || question == QuestionAttempt
	if i < 0 || !takesVerdict {
		return reason.NotFound.Because("device %s has no %s %q that waits for a verdict", d.ID, question, key)
	}
	item := items[i]
	resolution.Domain, resolution.Device = f.Trust.Domain, d.ID
	switch {
	case item.Owed():
		return reason.WrongState.Because("effect %s is owed, not in doubt: it was never dispatched, so it takes no verdict", item.Name).
			Then("install a bundle whose hook runs it")
	case question == QuestionAttempt:
		resolution.Attempt, resolution.Dispatch = statement.AttemptID(key), nil
	case resolution.Dispatch != nil && *resolution.Dispatch != item.Dispatch:
		return reason.WrongState.Because("the verdict is on dispatch %d of effect %s, and the one in doubt is dispatch %d", *resolution.Dispatch, item.Name, item.Dispatch)
	default:
		resolution.Ledger, resolution.Key, resolution.Dispatch = d.Status().Ledger.ID, key, &item.Dispatch
	}
	if _, err := statement.Encode(resolution); err != nil {
		return reason.BadRequest.Because("the device would reject this resolution: %v", err)
	}
	for _, earlier := range d.Commands.Resolutions {
		switch {
		case !d.answers(earlier, item):
		case earlier.Verdict == resolution.Verdict:
			return nil
		default:
			return reason.WrongState.Because("%s has already ruled %s, and the device may have acted on that", earlier.By, earlier.Verdict)
		}
	}
	d.Commands.Resolutions = append(d.Commands.Resolutions, resolution)
	return nil
}
