package uplink

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// maxRounds bounds the requests of one check-in. The longest honest run is a
	// full log, followed by a handover, a reconciliation and an intent.
	maxRounds = 32

	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
)

// CheckIn talks to the fleet until neither side has more to say. It starts no
// goroutine and never asks the server to wait. It returns the pause that Run
// would make: the back-off after a failure, and else the interval, or zero for a long poll.
func (u *Uplink) CheckIn(ctx context.Context) (delay time.Duration, err error) {
	return u.checkIn(ctx, true)
}

// checkIn sends nothing for a state that is already reported, unless force is set.
func (u *Uplink) checkIn(ctx context.Context, force bool) (delay time.Duration, err error) {
	err = u.withView(ctx, func(view *serverView) error {
		sent, err := u.exchange(ctx, view, force)
		if sent || err != nil {
			u.noteEnd(ctx, view, err)
		}
		delay = u.nextPause(view, err)
		return err
	})
	return delay, err
}

// exchange reports whether it sent anything.
func (u *Uplink) exchange(ctx context.Context, view *serverView, force bool) (sent bool, err error) {
	u.savePendingHold(ctx, view)
	for range maxRounds {
		checkIn, err := u.buildCheckIn(ctx, view)
		if err != nil {
			return sent, err
		}
		proof := checkIn.Report.Proof
		view.held, u.pace.announced = checkIn.Report.Held, time.Duration(checkIn.Report.Interval)*time.Second
		if checkIn.State == view.reported {
			if !force {
				return sent, nil
			}
			checkIn.Report = nil
		} else {
			view.reported = "" // The server may take this report even if its reply is lost.
		}
		reply, err := u.send(ctx, checkIn)
		if reason.Is(err, reason.NotEnrolled) {
			if err = u.enrol(ctx, proof); err == nil {
				reply, err = u.send(ctx, checkIn)
			}
		}
		if err == nil {
			err = u.applyReply(ctx, view, checkIn, reply)
		}
		if err != nil {
			return true, err
		}
		sent, force = true, false
	}
	return true, reason.FleetUnreachable.Because("the fleet still has more to say after %d requests", maxRounds)
}

// deferredError is a statement that the device cannot place yet. It is no fault of the link.
type deferredError struct{ error }

func (d deferredError) Unwrap() error { return d.error }

// applyReply acts on a reply. Where there is more to say, it leaves the state unreported.
func (u *Uplink) applyReply(ctx context.Context, view *serverView, sent protocol.CheckIn, reply answer) error {
	u.pace.asked = reply.nextPoll
	switch {
	case reply.Challenge != "":
		view.challenge = reply.Challenge
	case sent.Report != nil:
		view.challenge, view.logID, view.cursor = "", sent.Report.Log.ID, reply.Cursor
		view.foreign = reply.Foreign
		u.noteLedgerBehind(reply.LedgerBehind)
		if reply.Cursor >= sent.Report.Log.Head {
			view.reported = sent.State
		}
	case reply.Resend && sent.State == view.reported:
		view.reported = ""
	}
	return u.deliverAndHold(ctx, view, reply)
}

// deliver submits statements in order.
func (u *Uplink) deliver(ctx context.Context, view *serverView, deliveries []protocol.Delivery) error {
	if len(deliveries) > 0 && u.options.OnDelivery != nil {
		defer u.options.OnDelivery()
	}
	var deferred error
	for _, delivery := range deliveries {
		entry, err := u.submit(ctx, view, delivery)
		switch {
		case err != nil:
			u.holdForUnsaved()
			return err
		case entry.Decision == reason.Deferred:
			deferred = deferredError{&entry.Reason} // It stays unheard, and so comes again after a pause.
		default:
			view.markHeard(delivery.ID)
		}
	}
	return deferred
}

// resolveLocation completes a bundle's location. That is not signed, so it may name no file of the device.
func (u *Uplink) resolveLocation(location string) string {
	if strings.HasPrefix(location, protocol.BundlePath) {
		return u.route(location).String()
	}
	if address, err := url.Parse(location); err == nil && httpclient.IsHTTP(address) {
		return location
	}
	return ""
}

// noteEnd notes how a check-in ended, unless it was called off.
func (u *Uplink) noteEnd(ctx context.Context, view *serverView, err error) {
	if _, deferred := errors.AsType[deferredError](err); deferred {
		err = nil
	}
	if err == nil && view.foreign {
		err = reason.ForeignDomain.Because("%s answers, but is not of the authority and epoch that this device follows", httpclient.Origin(u.server)).
			Then("check fleet.url; if the fleet was rebuilt, sign its handover")
	}
	if err == nil || ctx.Err() == nil {
		u.noteResult(err)
	}
}

func shortestPause(interval time.Duration) time.Duration { return interval * 4 / 5 }

// nextPause returns the pause after a check-in that ended so.
func (u *Uplink) nextPause(view *serverView, err error) time.Duration {
	if err == nil {
		view.failures = 0
		longest := u.pace.timedPause(u.interval, time.Now())
		return u.randomBetween(shortestPause(longest), longest)
	}
	longest := min(minBackoff<<min(view.failures, 20), max(maxBackoff, min(u.interval, time.Hour)))
	view.failures++
	if busy, ok := errors.AsType[busyError](err); ok {
		longest = max(longest, 2*busy.retryAfter)
	}
	return u.randomBetween(longest/2, longest)
}
