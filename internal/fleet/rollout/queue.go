package rollout

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Item is one question about a device.
type Item struct {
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
func (i Item) Owed() bool { return i.State == protocol.EffectPlanned }

// ByPolicy stands for the operator in what the server decides by itself.
const ByPolicy = "server"

// Questions lists what the device needs of an operator.
func (d *Device) Questions() []Item {
	var items []Item
	for _, claim := range d.Claims {
		items = append(items, Item{Question: AskClaim, Key: protocol.Fingerprint(claim.Credential),
			Reason: *reason.EnrolmentPending.Because("a new credential asks to be this device; it showed %s", claim.Grounds)})
	}
	if d.Revoked {
		return items
	}
	items = append(items, d.losses()...)
	status := d.Status()
	if active := d.Active(); active != nil && active.State == protocol.Unknown {
		items = append(items, Item{Question: AskAttempt, Key: string(active.ID), Reason: *forOperator(&active.Reason)})
	}
	for _, effect := range status.Ledger.Attention {
		items = append(items, Item{Question: AskEffect, Key: effect.Key, Name: effect.Name, State: effect.State, Dispatch: effect.Dispatch, Reason: *forOperator(&effect.Reason)})
	}
	for i := range items {
		for _, resolution := range d.Orders.Resolutions {
			if d.answers(resolution, items[i]) {
				items[i].AnsweredBy = resolution.By
			}
		}
	}
	return items
}

// losses lists the lost records for which no policy has answered or will.
func (d *Device) losses() []Item {
	var items []Item
	ask := func(question Question, key statement.Nonce, answered bool, why *reason.Reason) {
		item := Item{Question: question, Key: string(key), Reason: *why.Then("reconcile the device from the fleet's queue")}
		if answered {
			item.AnsweredBy = d.Orders.ReconciledBy
		}
		if item.AnsweredBy != ByPolicy {
			items = append(items, item)
		}
	}
	status := d.Status()
	if nonce := nonceOf(status); nonce != "" && !d.FreshOrdering {
		ask(AskOrdering, nonce, d.Orders.Reconcile != nil, reason.Reconciling.Because("the device has lost its place in the order of campaigns"))
	}
	if nonce := status.Ledger.Nonce; nonce != "" && !d.FreshLedger {
		ask(AskLedger, nonce, d.Orders.Ledger != nil, reason.StateMissing.Because("the device has lost its ledger, and no longer knows which effects have run"))
	}
	if d.Behind != nil {
		ask(AskBehind, "records", false, reason.DeviceBehind.Because("%s", d.Behind.Text))
	}
	return items
}

func (d *Device) answers(resolution statement.Resolution, item Item) bool {
	if resolution.Attempt != "" {
		return item.Question == AskAttempt && item.Key == string(resolution.Attempt)
	}
	return item.Question == AskEffect && item.Key == resolution.Key && !item.Owed() &&
		item.Dispatch == *resolution.Dispatch && resolution.Ledger == d.Status().Ledger.ID
}

// Resolve orders a verdict on an effect or an attempt. The resolution brings the
// verdict, who gave it and why, and perhaps the dispatch that they saw.
func (w *World) Resolve(d *Device, question Question, key string, resolution statement.Resolution) error {
	items := d.Questions()
	i := slices.IndexFunc(items, func(item Item) bool { return item.Question == question && item.Key == key })
	if i < 0 || question != AskEffect && question != AskAttempt {
		return reason.NotFound.Because("device %s has no %s %q that waits for a verdict", d.ID, question, key)
	}
	item := items[i]
	resolution.Domain, resolution.Device = w.Trust.Domain, d.ID
	switch {
	case item.Owed():
		return reason.WrongState.Because("effect %s is owed, not in doubt: it was never dispatched, so it takes no verdict", item.Name).
			Then("install a bundle whose hook runs it")
	case question == AskAttempt:
		resolution.Attempt, resolution.Dispatch = statement.AttemptID(key), nil
	case resolution.Dispatch != nil && *resolution.Dispatch != item.Dispatch:
		return reason.WrongState.Because("the verdict is on dispatch %d of effect %s, and the one in doubt is dispatch %d", *resolution.Dispatch, item.Name, item.Dispatch)
	default:
		resolution.Ledger, resolution.Key, resolution.Dispatch = d.Status().Ledger.ID, key, &item.Dispatch
	}
	if _, err := statement.Encode(resolution); err != nil {
		return reason.BadRequest.Because("the device would reject this resolution: %v", err)
	}
	for _, earlier := range d.Orders.Resolutions {
		switch {
		case !d.answers(earlier, item):
		case earlier.Verdict == resolution.Verdict:
			return nil
		default:
			return reason.WrongState.Because("%s has already ruled %s, and the device may have acted on that", earlier.By, earlier.Verdict)
		}
	}
	d.Orders.Resolutions = append(d.Orders.Resolutions, resolution)
	return nil
}

// Reconcile answers whatever the device has lost. The ledger statement brings
// the past that a new ledger is to have; target is that of the device's campaign.
func (w *World) Reconcile(d *Device, target Target, ledger statement.Ledger, by string) error {
	if !slices.ContainsFunc(d.losses(), func(item Item) bool { return item.AnsweredBy == "" }) {
		return reason.WrongState.Because("device %s has lost nothing that waits for an operator", d.ID)
	}
	if d.Orders.Ledger == nil {
		if err := w.orderLedger(d, ledger); err != nil {
			return err
		}
	}
	w.orderReconcile(d, target)
	d.Behind, d.Orders.ReconciledBy = nil, by
	return nil
}

// ReconcileByPolicy answers a new device's first nonces, and carries earlier
// answers into a new epoch. With lenient, it also restores a lost ordering.
func (w *World) ReconcileByPolicy(d *Device, target Target, lenient bool) {
	status := d.Status()
	if w.Freeze != nil || domainOf(status) != w.Trust.Domain {
		return
	}
	if order := d.Orders.Reconcile; order != nil && order.Domain != w.Trust.Domain {
		w.orderReconcile(d, target)
	}
	// A lost ledger takes an operator in any case, who should then see the whole loss.
	lenient = lenient && (status.Ledger.Nonce == "" || d.FreshLedger) && (d.Behind == nil || !d.Behind.Ledger)
	if lenient {
		d.Behind = nil
	}
	if nonceOf(status) != "" && d.Orders.Reconcile == nil && (d.FreshOrdering || lenient) {
		w.orderReconcile(d, target)
		d.Orders.ReconciledBy = ByPolicy
	}
	if status.Ledger.Nonce != "" && d.FreshLedger && w.orderLedger(d, statement.Ledger{Past: statement.PastNone}) == nil {
		d.Orders.ReconciledBy = ByPolicy
	}
}

// orderReconcile sets the mark just below what the device should be given, or on
// top of a campaign that it has been through, lest a failed install run again.
func (w *World) orderReconcile(d *Device, target Target) {
	nonce := nonceOf(d.Status())
	if nonce == "" {
		return
	}
	order := &statement.Reconcile{Domain: w.Trust.Domain, Device: d.ID, Nonce: nonce}
	switch c := w.Campaign(d.Floor); {
	case c == nil:
	case d.Campaign != c.ID || c.State.Ended() || target.Cancelled:
		order.Generation = c.Tombstone()
	case target.Progress.Result():
		order.Generation = c.Final().Generation
	default:
		order.Generation = c.Stages[0].Generation - 1
	}
	d.Orders.Reconcile, d.FreshOrdering = order, false
}

func (w *World) orderLedger(d *Device, ledger statement.Ledger) error {
	ledger.Domain, ledger.Device, ledger.Nonce = w.Trust.Domain, d.ID, d.Status().Ledger.Nonce
	if ledger.Nonce == "" {
		return nil
	}
	if payload, err := statement.Encode(ledger); err != nil {
		return reason.BadRequest.Because("the device would reject this ledger: %v", err)
	} else if len(payload) > statement.MaxBytes/2 {
		return reason.TooLarge.Because("the releases and transitions in doubt do not fit in a statement")
	}
	d.Orders.Ledger, d.FreshLedger = &ledger, false
	return nil
}

// Retry orders one more attempt, if the device's last one in its campaign has
// ended without leaving it on the bundle, and reports whether it did.
func (w *World) Retry(d *Device, target Target) bool {
	c, last, status := w.Campaign(target.Campaign), d.Last(), d.Status()
	if d.Campaign != c.ID || target.Cancelled || last == nil || !w.attempted(c, target, *last) ||
		!last.State.Ended() || last.State.Succeeded() && !status.Observed.Drift ||
		status.Desired != nil && (status.Desired.Reconciled || status.Desired.AttemptsLeft > 0) {
		return false
	}
	d.Orders.Retry, d.Orders.RetryAfter, d.Orders.RetryIn = c.ID, last.ID, w.Trust.Epoch
	return true
}

// pruneOrders drops the orders that the device has carried out or outlived.
func (d *Device) pruneOrders() {
	status, orders := d.Status(), &d.Orders
	if orders.Reconcile != nil && orders.Reconcile.Nonce != nonceOf(status) {
		orders.Reconcile = nil
	}
	if orders.Ledger != nil && orders.Ledger.Nonce != status.Ledger.Nonce {
		orders.Ledger = nil
	}
	orders.Approvals = slices.DeleteFunc(slices.Clone(orders.Approvals), func(id ID) bool { return d.Vetted && id < d.Floor })
	if len(orders.Approvals) == 0 {
		orders.Approvals = nil
	}
	if last := d.Last(); last == nil || last.ID != orders.RetryAfter {
		orders.Retry, orders.RetryAfter, orders.RetryIn = 0, "", ""
	}
	if len(orders.Resolutions) > 0 {
		items := d.Questions()
		orders.Resolutions = slices.DeleteFunc(slices.Clone(orders.Resolutions), func(resolution statement.Resolution) bool {
			return !slices.ContainsFunc(items, func(item Item) bool { return d.answers(resolution, item) })
		})
	}
}
