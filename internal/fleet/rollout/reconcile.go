package rollout

import (
	"slices"
	"strings"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// OpenLosses lists the lost records that wait for an operator.
func (d *Device) OpenLosses() []QueueItem {
	return slices.DeleteFunc(d.losses(), func(item QueueItem) bool { return item.AnsweredBy != "" })
}

// CheckLosses refuses to reconcile a device that has lost other records than its operator saw. seen are the starts of their keys, or none.
func (d *Device) CheckLosses(seen []string) error {
	if len(seen) == 0 {
		return nil
	}
	open := d.OpenLosses()
	if len(open) == 0 {
		return reason.Stale.Because("%s", d.lostNothing())
	}
	for _, item := range open {
		if !slices.ContainsFunc(seen, func(start string) bool { return start != "" && strings.HasPrefix(item.Key, start) }) {
			return reason.Stale.Because("device %s has a loss that you have not seen: %s", d.ID, item.Text)
		}
	}
	return nil
}

func (d *Device) lostNothing() string {
	return d.lastDeed(DeedReconciled, 0).explain("device %s has lost nothing that waits for an operator", d.ID)
}

// Reconcile answers whatever the device has lost. It needs all of the device's rows.
func (f *FleetState) Reconcile(d *Device, past LedgerPast, by string) error {
	describes := len(past.Releases)+len(past.Transitions) > 0 || past.Only
	if past.NeverRan && describes {
		return reason.BadRequest.Because("never_ran excludes releases and transitions, and only")
	}
	if len(d.OpenLosses()) == 0 {
		return reason.WrongState.Because("%s", d.lostNothing())
	}
	ledger := d.Status().Ledger
	lost := ledger.Nonce != "" && d.Commands.Ledger == nil
	wentBack := ledger.ID != "" && d.Behind != nil && d.Behind.Ledger
	saysPast := describes || past.NeverRan
	if saysPast && !lost && !wentBack {
		return reason.WrongState.Because("device %s waits for no new ledger, and only one that is lost or went back can be told what has run", d.ID).
			Then("reconcile it without naming a past")
	}
	if forgot := wentBack && !past.NeverRan; lost || forgot {
		if err := f.prepareLedger(d, f.ledgerWith(d, past)); err != nil {
			return err
		}
	}
	f.prepareReconcile(d)
	d.Behind, d.Commands.ReconciledBy = nil, by
	if wentBack && past.NeverRan {
		d.ReportID = "" // There is no statement, so only the reply to a report can tell the device.
	}
	return nil
}

// LedgerBehind reports whether the device's ledger went back in time, and has not been told so yet.
func (d *Device) LedgerBehind() bool {
	found := d.Behind != nil && d.Behind.Ledger
	return d.Status().Ledger.ID != "" && (found || d.Commands.Ledger != nil)
}

// needsReconcile reports whether the device must not install: it has no ledger, or is behind.
func (d *Device) needsReconcile() bool {
	return d.Report != nil && (d.Behind != nil || d.Report.Status.Ledger.Nonce != "" || d.ledgerStatement() != nil)
}

// ReconcileByPolicy answers a new device's first nonces, and carries earlier answers into a new
// epoch. With lenient, it also restores a lost ordering, and reports whether it did.
func (f *FleetState) ReconcileByPolicy(d *Device, lenient bool) (restored bool) {
	status := d.Status()
	if f.Freeze != nil || domainOf(status) != f.Trust.Domain {
		return false
	}
	if command := d.Commands.Reconcile; command != nil && command.Domain != f.Trust.Domain {
		f.prepareReconcile(d)
	}
	// A lost ledger takes an operator in any case, who should then see the whole loss.
	ledgerLost := status.Ledger.Nonce != "" && !d.FreshLedger
	ledgerBehind := d.Behind != nil && d.Behind.Ledger
	lenient = lenient && !ledgerLost && !ledgerBehind
	if lenient && d.Behind != nil {
		d.Behind, restored = nil, true
	}
	mayAnswer := d.FreshOrdering || lenient
	if nonceOf(status) != "" && d.Commands.Reconcile == nil && mayAnswer {
		restored = restored || !d.FreshOrdering
		f.prepareReconcile(d)
		d.Commands.ReconciledBy = ByPolicy
	}
	if status.Ledger.Nonce != "" && d.FreshLedger {
		if ledger, known := f.firstLedger(d); known && f.prepareLedger(d, ledger) == nil {
			d.Commands.ReconciledBy = ByPolicy
		}
	}
	return restored
}

// prepareReconcile sets the mark above all that the device has been given, lest a late copy install
// again. Only a last intent that has no outcome and still stands is left open, for it may be on a stick.
func (f *FleetState) prepareReconcile(d *Device) {
	nonce := nonceOf(d.Status())
	if nonce == "" {
		return
	}
	command := &statement.Reconcile{Domain: f.Trust.Domain, Device: d.ID, Nonce: nonce}
	switch last := d.lastAssignment(); {
	case last == nil && d.FreshOrdering:
	case last != nil && last.Bundle != "" && last.Outcome == "" && !f.accountsForTombstone(d, last) && last.Tombstone == d.highestAssigned():
		command.Generation = last.Generation - 1
	default:
		command.Generation = f.usedUp(d)
	}
	d.Commands.Reconcile, d.FreshOrdering = command, false
}

func (f *FleetState) prepareLedger(d *Device, ledger statement.Ledger) error {
	asked := d.Status().Ledger
	ledger.Domain, ledger.Device, ledger.Nonce, ledger.Ledger = f.Trust.Domain, d.ID, asked.Nonce, asked.ID
	if payload, err := statement.Encode(ledger); err != nil {
		return reason.BadRequest.Because("the device would reject this ledger: %v", err)
	} else if len(payload) > statement.MaxBytes/2 {
		return reason.TooLarge.Because("the releases and transitions in doubt do not fit in a statement")
	}
	d.Commands.Ledger, d.FreshLedger = &ledger, false
	return nil
}
