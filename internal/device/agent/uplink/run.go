package uplink

import (
	"context"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// Proxies commonly give up on a request after a minute.
	minPoll = 40 * time.Second
	maxPoll = 55 * time.Second
	// maxPollGap is the longest pause between two long polls.
	maxPollGap = 5 * time.Second
	// flushTimeout is how long the fleet can hold up a dispatch or a reboot.
	flushTimeout = 10 * time.Second
	// CheckInTimeout bounds a check-in that a person waits for.
	CheckInTimeout = requestTimeout
	// fileRecheck is how often a failing link looks whether its files have changed.
	fileRecheck = 2 * time.Second
)

// Run keeps the fleet informed and listens to it, through any outage, until the context ends.
func (u *Uplink) Run(ctx context.Context) {
	for force := true; ctx.Err() == nil; {
		files := u.stampFiles()
		delay, err := u.checkIn(ctx, force)
		switch {
		case err != nil:
		case u.interval > 0:
			u.waitUnlessChanged(ctx, func(ctx context.Context) { u.pause(ctx, delay) })
		default:
			delay, err = u.longPoll(ctx)
		}
		if err != nil {
			u.backOff(ctx, delay, files)
		}
		force = err != nil || u.interval > 0
	}
}

// pause waits, and reports whether it did so to the end.
func (u *Uplink) pause(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-u.turned:
	case <-ctx.Done():
	}
	return false
}

// backOff waits after a failure, but no longer than the link's files have this stamp.
func (u *Uplink) backOff(ctx context.Context, delay time.Duration, files string) {
	for delay > 0 && u.pause(ctx, min(delay, fileRecheck)) && u.stampFiles() == files {
		delay -= fileRecheck
	}
}

func (u *Uplink) stampFiles() string {
	return httpclient.Stamp(append(tlsFiles(u.options.Config).Files(), u.options.Config.EnrolmentTokenFile, u.options.Config.HawkbitConfig)...)
}

// Flush tries for a few seconds to check in, as before a dispatch or a reboot. Link has the result.
// What it cannot deliver stays in the device's records.
func (u *Uplink) Flush(ctx context.Context) { u.checkInWithin(ctx, flushTimeout) }

// CheckInNow checks in whatever the back-off or the interval, beside Run or without it.
func (u *Uplink) CheckInNow(ctx context.Context) Contact {
	u.checkInWithin(ctx, CheckInTimeout)
	return u.Contact()
}

func (u *Uplink) checkInWithin(ctx context.Context, limit time.Duration) {
	wasUp := u.Link().Up()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if _, err := u.checkIn(limited, true); err != nil && limited.Err() != nil && ctx.Err() == nil {
		u.noteResult(httpclient.Explain(u.server, limited.Err()))
	}
	if u.Link().Up() != wasUp {
		raise(u.turned)
	}
}

// longPoll waits until the server or the device has news. After an error it returns the back-off.
func (u *Uplink) longPoll(ctx context.Context) (delay time.Duration, err error) {
	var (
		poll  protocol.CheckIn
		reply answer
		// before is the view at the start of the poll.
		before serverView
	)
	if err = u.withView(ctx, func(view *serverView) error {
		poll = protocol.CheckIn{State: view.reported, Wait: int(u.randomBetween(minPoll, maxPoll).Seconds())}
		before = *view
		return nil
	}); err != nil {
		return 0, err
	}
	interrupted := u.waitUnlessChanged(ctx, func(ctx context.Context) {
		began := time.Now()
		reply, err = u.send(ctx, poll)
		switch {
		case err != nil || len(reply.Deliveries) > 0:
		case reply.settlesHold && (reply.Hold != nil) != before.held:
		case reply.Resend: // A freeze asks this of all devices at once.
			_ = u.options.Clock.Sleep(ctx, u.randomBetween(0, minBackoff))
		case time.Since(began) < minPoll/2: // A server that is shutting down answers at once.
			_ = u.options.Clock.Sleep(ctx, u.randomBetween(minBackoff/2, maxPollGap))
		}
	})
	if interrupted {
		return 0, nil
	}
	forgotten := reason.Is(err, reason.NotEnrolled)
	if forgotten {
		reply, err = answer{Reply: protocol.Reply{Resend: true}}, nil // The next check-in enrols.
	}
	err = u.withView(ctx, func(view *serverView) error {
		if overtaken := view.holdAnswers != before.holdAnswers; overtaken && reply.Hold == nil {
			reply.settlesHold = false // It may be older than a hold that another check-in has brought.
		}
		if err == nil {
			err = u.applyReply(ctx, view, poll, reply)
		}
		if !forgotten {
			u.noteEnd(ctx, view, err)
		}
		delay = u.nextPause(view, err)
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
