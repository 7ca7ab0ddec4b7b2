package uplink

import (
	"cmp"
	"context"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// answer is a reply, with what it can be taken to say of the hold.
type answer struct {
	protocol.Reply
	// settlesHold is whether the device is to be held as Hold says, or else as it was.
	settlesHold bool
	// nextPoll is how soon the fleet wants the next timed poll, or zero.
	nextPoll time.Duration
}

// deliverAndHold submits an answer's deliveries, and settles the hold around them. It is saved
// before the first and lifted after the last, so that no power cut lets a cancelled install go on.
func (u *Uplink) deliverAndHold(ctx context.Context, view *serverView, said answer) error {
	// Another authority's fleet, as at a site's wrong URL, knows nothing of the pause.
	if strangerLifts := view.foreign && said.Hold == nil; !said.settlesHold || strangerLifts {
		return u.deliver(ctx, view, said.Deliveries)
	}
	view.holdAnswers++
	u.setPendingHold(said.Hold)
	if said.Hold != nil && len(said.Deliveries) > 0 {
		if err := u.options.Device.SetHold(ctx, said.Hold); err != nil {
			return err
		}
	}
	if err := u.deliver(ctx, view, said.Deliveries); err != nil {
		return err
	}
	// A delivery may have lifted the hold that it came with.
	return u.saveHold(ctx, view, said.Hold)
}

// holdForUnsaved stops the device for a statement that it could not save, which may have been a cancel.
// The next answer brings that again, and lifts the hold.
func (u *Uplink) holdForUnsaved() {
	u.setPendingHold(cmp.Or(u.Link().PendingHold, reason.FleetHold.Because("the fleet has sent a statement that could not be saved, and has yet to send it again")))
}

func (u *Uplink) saveHold(ctx context.Context, view *serverView, hold *reason.Reason) error {
	err := u.options.Device.SetHold(ctx, hold)
	if err == nil {
		u.setPendingHold(nil)
	}
	if u.options.OnDelivery != nil && (hold != nil || view.held) {
		u.options.OnDelivery()
	}
	return err
}

// savePendingHold tries again to save a hold, which then no longer depends on this process.
// A failure must not keep the device from reporting it.
func (u *Uplink) savePendingHold(ctx context.Context, view *serverView) {
	if hold := u.Link().PendingHold; hold != nil {
		_ = u.saveHold(ctx, view, hold)
	}
}

func (u *Uplink) setPendingHold(hold *reason.Reason) {
	u.update(func(state *linkState) { state.link.PendingHold = hold })
}
