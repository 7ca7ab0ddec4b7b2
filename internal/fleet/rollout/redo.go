package rollout

import (
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// PendingRedo is an order to do an effect again, until the device shows that it has taken it.
type PendingRedo struct {
	statement.Redo
	// Withheld is set while the device runs an agent that would reject it.
	Withheld bool `json:"withheld,omitzero"`
}

// Finished lists the effects that the device can be told to do again.
func (r *LastReport) Finished() []protocol.FinishedEffect {
	if r.Report == nil || r.Report.Ledger == nil {
		return nil
	}
	return r.Report.Ledger.Finished
}

// RedoOrderedBy names who has ordered an effect done again, until the device has heard it.
func (d *Device) RedoOrderedBy(key string) string {
	if i := slices.IndexFunc(d.Commands.Redos, func(redo PendingRedo) bool { return redo.Key == key }); i >= 0 {
		return d.Commands.Redos[i].By
	}
	return ""
}

// Redo orders a finished effect done again, and returns it unless that is no news. named is its name or the start of its key.
func (f *FleetState) Redo(d *Device, named, by, why string) (*protocol.FinishedEffect, error) {
	effect, err := d.finished(named)
	if err != nil {
		return nil, err
	}
	redo := statement.Redo{Domain: f.Trust.Domain, Device: d.ID, Ledger: d.Status().Ledger.ID, Key: effect.Key, Dispatch: effect.Dispatch, By: by, Reason: why}
	if _, err := statement.Encode(redo); err != nil {
		return nil, reason.BadRequest.Because("the device would reject this redo: %v", err)
	}
	if d.RedoOrderedBy(effect.Key) != "" {
		return nil, nil
	}
	d.Commands.Redos = append(slices.Clip(d.Commands.Redos), PendingRedo{Redo: redo})
	return &effect, nil
}

func (d *Device) finished(named string) (none protocol.FinishedEffect, err error) {
	const shortestKey = 6
	isNamed := func(name, key string) bool {
		startsKey := len(named) >= shortestKey && strings.HasPrefix(key, named)
		return name == named || startsKey
	}
	switch {
	case d.Revoked:
		return none, reason.WrongState.Because("the credential of device %s is revoked", d.ID)
	case d.Status().Ledger.ID == "" || d.Behind != nil:
		return none, reason.WrongState.Because("device %s has reported no ledger that can be relied on", d.ID).Then("pawl-fleet device show %s", Operand(d.ID))
	case d.Report.Ledger == nil:
		return none, reason.WrongState.Because("the Pawl on device %s is too old to do an effect again", d.ID).Then("update the device first")
	}
	for _, effect := range d.Finished() {
		if isNamed(effect.Name, effect.Key) {
			return effect, nil
		}
	}
	for _, effect := range d.Status().Ledger.Attention {
		if isNamed(effect.Name, effect.Key) {
			return none, reason.WrongState.Because("effect %s is %s on device %s, and only one that is done can be done again", effect.Name, effect.State, d.ID).
				Then("pawl-fleet device show %s", Operand(d.ID))
		}
	}
	return none, reason.NotFound.Because("device %s has reported no finished effect %q", d.ID, reason.Clip(named, 80)).Then("pawl-fleet effect list %s", Operand(d.ID))
}

// pruneRedos drops the orders that the device has taken or outlived.
func (d *Device) pruneRedos() {
	var pending []PendingRedo
	for _, redo := range d.Commands.Redos {
		redo.Withheld = d.Report.Ledger == nil
		stillDone := slices.ContainsFunc(d.Finished(), func(e protocol.FinishedEffect) bool { return e.Key == redo.Key && e.Dispatch == redo.Dispatch })
		if mayApply := stillDone || redo.Withheld; mayApply && redo.Ledger == d.Status().Ledger.ID {
			pending = append(pending, redo)
		}
	}
	d.Commands.Redos = pending
}
