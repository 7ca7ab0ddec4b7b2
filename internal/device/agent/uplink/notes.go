package uplink

import (
	"context"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// submit hands the device one delivery. An intent's notes replace those that it has, or end them.
func (u *Uplink) submit(ctx context.Context, view *serverView, delivery protocol.Delivery) (reason.Entry, error) {
	device, content, location := u.options.Device, []byte(delivery.Statement), u.resolveLocation(delivery.Location)
	offersBundle := delivery.Location != ""
	if offersBundle {
		view.noteOffer(delivery)
	}
	if delivery.Notes != nil {
		return device.SubmitWithNotes(ctx, content, location, delivery.Notes)
	}
	entry, err := device.Submit(ctx, content, location)
	if err == nil && offersBundle && view.hasNotes && entry.Decision == reason.Duplicate {
		err = device.DropNotes(ctx)
	}
	return entry, err
}

// noteOffer stops calling the last offer heard if this one may change its notes, so that a correction can be undone.
func (v *serverView) noteOffer(offer protocol.Delivery) {
	if offer.Notes != nil || v.hasNotes {
		v.heard = slices.DeleteFunc(v.heard, func(id protocol.DeliveryID) bool { return id == v.lastOffer })
	}
	v.lastOffer = offer.ID
}
