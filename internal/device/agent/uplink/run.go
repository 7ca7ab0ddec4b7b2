package uplink

import (
	"context"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// Proxies commonly give up on a request after a minute.
	shortestPoll = 40 * time.Second
	longestPoll  = 55 * time.Second
	// pollSlack is the longest pause between two long polls.
	pollSlack = 5 * time.Second
	// flushPatience is how long the fleet can hold up a reboot.
	flushPatience = 10 * time.Second
)

// Run keeps the fleet informed and listens to it, through any outage, until the context ends.
func (u *Uplink) Run(ctx context.Context) {
	for ask := true; ctx.Err() == nil; {
		pause, err := u.checkIn(ctx, ask)
		switch {
		case err != nil:
		case u.interval > 0:
			u.untilNews(ctx, func(ctx context.Context) { _ = u.options.Clock.Sleep(ctx, pause) })
		default:
			pause, err = u.longPoll(ctx)
		}
		if err != nil {
			_ = u.options.Clock.Sleep(ctx, pause) // The loop ends with the context.
		}
		ask = err != nil || u.interval > 0
	}
}

// Flush tries for a few seconds to deliver what is unreported, as before a
// reboot. What it cannot deliver stays in the device's records.
func (u *Uplink) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	_, _ = u.checkIn(ctx, false) // Problem has the error.
}

// longPoll waits until the server or the device has news. After an error it returns the back-off.
func (u *Uplink) longPoll(ctx context.Context) (pause time.Duration, err error) {
	var (
		poll  protocol.CheckIn
		reply protocol.Reply
	)
	if err = u.converse(ctx, func(talk *conversation) error {
		poll = protocol.CheckIn{State: talk.reported, Wait: int(u.between(shortestPoll, longestPoll).Seconds())}
		return nil
	}); err != nil {
		return 0, err
	}
	interrupted := u.untilNews(ctx, func(ctx context.Context) {
		began := time.Now()
		reply, err = u.send(ctx, poll)
		switch {
		case err != nil || len(reply.Deliveries) > 0:
		case reply.Resend: // A freeze asks this of all devices at once.
			_ = u.options.Clock.Sleep(ctx, u.between(0, firstBackOff))
		case time.Since(began) < shortestPoll/2: // A server that is shutting down answers at once.
			_ = u.options.Clock.Sleep(ctx, u.between(firstBackOff/2, pollSlack))
		}
	})
	if interrupted {
		return 0, nil
	}
	if reason.Is(err, reason.NotEnrolled) {
		reply, err = protocol.Reply{Resend: true}, nil // The next check-in enrols.
	}
	err = u.converse(ctx, func(talk *conversation) error {
		if err == nil {
			err = u.take(ctx, talk, poll, reply)
		}
		pause = u.conclude(ctx, talk, err)
		return err
	})
	return pause, err
}

// untilNews runs wait, and cancels it if the device comes to have something to report.
func (u *Uplink) untilNews(ctx context.Context, wait func(context.Context)) (interrupted bool) {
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
			if u.hasNews(ctx) {
				cancel()
				<-done
				return true
			}
		}
	}
}

func (u *Uplink) hasNews(ctx context.Context) (news bool) {
	err := u.converse(ctx, func(talk *conversation) error {
		checkIn, err := u.compose(ctx, talk)
		news = checkIn.State != talk.reported
		return err
	})
	return news || err != nil
}
