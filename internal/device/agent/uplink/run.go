package uplink

import (
	"context"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// Proxies commonly give up on a request after a minute.
	minPoll = 40 * time.Second
	maxPoll = 55 * time.Second
	// maxPollGap is the longest pause between two long polls.
	maxPollGap = 5 * time.Second
	// flushTimeout is how long the fleet can hold up a reboot.
	flushTimeout = 10 * time.Second
)

// Run keeps the fleet informed and listens to it, through any outage, until the context ends.
func (u *Uplink) Run(ctx context.Context) {
	for force := true; ctx.Err() == nil; {
		delay, err := u.checkIn(ctx, force)
		switch {
		case err != nil:
		case u.interval > 0:
			u.waitUnlessChanged(ctx, func(ctx context.Context) { _ = u.options.Clock.Sleep(ctx, delay) })
		default:
			delay, err = u.longPoll(ctx)
		}
		if err != nil {
			_ = u.options.Clock.Sleep(ctx, delay) // The loop ends with the context.
		}
		force = err != nil || u.interval > 0
	}
}

// Flush tries for a few seconds to deliver what is unreported, as before a
// reboot. What it cannot deliver stays in the device's records.
func (u *Uplink) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	_, _ = u.checkIn(ctx, false) // Problem has the error.
}

// longPoll waits until the server or the device has news. After an error it returns the back-off.
func (u *Uplink) longPoll(ctx context.Context) (delay time.Duration, err error) {
	var (
		poll  protocol.CheckIn
		reply protocol.Reply
	)
	if err = u.withView(ctx, func(view *serverView) error {
		poll = protocol.CheckIn{State: view.reported, Wait: int(u.randomBetween(minPoll, maxPoll).Seconds())}
		return nil
	}); err != nil {
		return 0, err
	}
	interrupted := u.waitUnlessChanged(ctx, func(ctx context.Context) {
		began := time.Now()
		reply, err = u.send(ctx, poll)
		switch {
		case err != nil || len(reply.Deliveries) > 0:
		case reply.Resend: // A freeze asks this of all devices at once.
			_ = u.options.Clock.Sleep(ctx, u.randomBetween(0, minBackoff))
		case time.Since(began) < minPoll/2: // A server that is shutting down answers at once.
			_ = u.options.Clock.Sleep(ctx, u.randomBetween(minBackoff/2, maxPollGap))
		}
	})
	if interrupted {
		return 0, nil
	}
	if reason.Is(err, reason.NotEnrolled) {
		reply, err = protocol.Reply{Resend: true}, nil // The next check-in enrols.
	}
	err = u.withView(ctx, func(view *serverView) error {
		if err == nil {
			err = u.applyReply(ctx, view, poll, reply)
		}
		delay = u.finishCheckIn(ctx, view, err)
		return err
	})
	return delay, err
}

// waitUnlessChanged runs wait, and cancels it if the device comes to have something to report.
func (u *Uplink) waitUnlessChanged(ctx context.Context, wait func(context.Context)) (interrupted bool) {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait(waiting)
	}()
	for {
		select {
		case <-done:
			return false
		case <-u.changed:
			if u.hasUnreported(ctx) {
				cancel()
				<-done
				return true
			}
		}
	}
}

func (u *Uplink) hasUnreported(ctx context.Context) (unreported bool) {
	err := u.withView(ctx, func(view *serverView) error {
		checkIn, err := u.buildCheckIn(ctx, view)
		unreported = checkIn.State != view.reported
		return err
	})
	return unreported || err != nil
}
