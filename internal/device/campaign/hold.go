package campaign

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file is about the fleet's hold, as in a pause or a halt. It delays whatever takes a device
// towards a release, and nothing that takes it back.
//
// A written slot is taken out of the boot order, and the attempt is then what it would be under
// activate-installed=false: written, and yet to be activated. Every Pawl can go on from there.

// CheckInBeforeDispatch gives the fleet the last word. A fleet that does not answer holds nobody.
const CheckInBeforeDispatch Task = "check-in-before-dispatch"

const maxCodeBytes = 64

// FleetHold is the fleet's word that the device must not go on.
type FleetHold struct {
	Why reason.Reason `json:"why"`
	// Intent is the digest of what was desired when the fleet last said so.
	Intent digest.SHA256 `json:"intent,omitempty"`
	// During is the attempt that RAUC was working on when it did, if there was one.
	During statement.AttemptID `json:"during,omitempty"`
	// StageRequested is whether an operator has asked for the confirmed stage since the hold began.
	StageRequested bool `json:"stage_requested,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// Held reports whether the fleet holds the device.
func (r *Record) Held() bool { return r.FleetHold != nil }

// SaveFleetHold takes a hold as the fleet has worded it. It returns no entry for one that it has.
func (r *Record) SaveFleetHold(said *reason.Reason, now clock.Instant) (entries []reason.Entry) {
	why := said.Redacted()
	why.Code, why.Text = reason.Code(reason.Clip(string(cmp.Or(why.Code, reason.FleetHold)), maxCodeBytes)), cmp.Or(why.Text, "no reason is given")
	if !r.Held() {
		r.FleetHold = &FleetHold{}
	}
	if !reason.Alike(&r.FleetHold.Why, &why) {
		r.FleetHold.Why = why
		entries = append(entries, reason.FleetHold.Because("the fleet holds this device: %s", why.Text).Entry(reason.Noted))
	}
	if r.Desired != nil {
		r.FleetHold.Intent = r.Desired.Digest
	}
	if a := r.Active(); a != nil && a.State == protocol.Dispatched {
		r.FleetHold.During = a.ID
	}
	// A power cut may clear a one-shot flag before the agent's next step, and that is no fall-back.
	if a := r.Active(); a != nil && a.PrimaryIn == now.Boot {
		r.deactivateIfHeld()
	}
	return entries
}

// LiftFleetHold ends the hold, if there is one. by names who has lifted it.
func (r *Record) LiftFleetHold(by string) []reason.Entry {
	if !r.Held() {
		return nil
	}
	if reason.Alike(r.Hold, &r.FleetHold.Why) {
		r.Hold = nil
	}
	r.FleetHold = nil
	return []reason.Entry{reason.HoldLifted.Because("the fleet's hold is lifted by %s", by).Entry(reason.Accepted)}
}

// liftOutdatedHold lets a newer intent lift the hold, also one that an older Pawl has accepted.
func (r *Record) liftOutdatedHold() []reason.Entry {
	if !r.Held() || r.Desired == nil || r.Desired.Reconciled || r.Desired.Digest == r.FleetHold.Intent {
		return nil
	}
	return r.LiftFleetHold("a newer intent")
}

// ObservePendingHold takes a hold that the link has heard and may not have saved.
func (r *Record) ObservePendingHold(link Link, now clock.Instant) []reason.Entry {
	if link.PendingHold == nil {
		return nil
	}
	return r.SaveFleetHold(link.PendingHold, now)
}

// heldStep is the step of whatever the hold delays. A config with no fleet lifts nothing,
// since a release or a mistake can take the fleet out of it.
func (r *Record) heldStep(f Facts) Step {
	why := r.FleetHold.Why
	if !f.Link.HasFleet {
		why.Next = "set fleet.url again or, if the fleet is gone for good, run: pawl hold lift --reason TEXT"
	}
	return Step{Hold: &why}
}

// holdsStage reports whether the hold keeps the running slot's confirmed stage from running.
func (r *Record) holdsStage(confirmed *ConfirmedSlot) bool {
	if !r.Held() {
		return false
	}
	overruled := confirmed != nil && confirmed.StageRequested && r.FleetHold.StageRequested
	return !overruled
}

// MustDeactivate reports whether the device is held, and the active attempt's slot could boot next.
func (r *Record) MustDeactivate() bool {
	a, boot, slots := r.Active(), r.Observed.Boot, r.Observed.Slots
	mayWait := boot.Activated.MayWait
	switch {
	case !r.Held() || a == nil || a.Booted || a.Target == "" || a.Target == boot.Slot:
		return false
	case boot.inRescue() && r.regularSlotBesides(a.Target) == "":
		return false // Nothing else would boot.
	case a.State == protocol.Unknown:
		activated := slots.Primary == a.Target || boot.activatedSpare() == a.Target || mayWait == a.Target
		return activated && !a.NotInSlot && !a.overwritten(slots)
	}
	mayBeActiveAgain := a.Deactivated && mayWait == a.Target
	return a.State == protocol.Written && (a.PrimaryIn != "" || mayBeActiveAgain)
}

// deactivateIfHeld decides that the slot leaves the boot order. Second place in it would
// not do: under GRUB, one power cut before the running slot's check would start it.
func (r *Record) deactivateIfHeld() {
	if r.Discard == "" && r.MustDeactivate() && !r.MustWithdraw() {
		a := r.Active()
		a.Deactivated, r.Discard = true, a.Target
	}
}

// isDeactivating reports whether the attempt's slot is being discarded only for a hold.
func (r *Record) isDeactivating(a *Attempt) bool {
	return a != nil && a.Deactivated && !a.Barred && a.Target == r.Discard
}

// noteDeactivated records that the marks are made, so that a boot of another slot is no fall-back.
func (a *Attempt) noteDeactivated() []reason.Entry {
	a.PrimaryIn = ""
	// The boot order can no longer tell of an install that broke off.
	a.ForeignInstallSeen, a.MayBeTorn = a.ForeignInstallSeen || a.MayBeTorn, false
	return []reason.Entry{a.entry(reason.Noted, reason.SlotDeactivated.Because("slot %s is out of the boot order while the fleet holds this device", a.Target))}
}
