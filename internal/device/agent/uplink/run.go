package uplink

import (
	"context"
	"time"

	"pawl/internal/platform/httpclient"
)

const (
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
			u.awaitTimedPoll(ctx, delay)
		default:
			delay, err = u.longPoll(ctx)
		}
		if err != nil {
			u.backOff(ctx, delay, files)
		}
		force = err != nil || u.interval > 0
	}
}

// awaitTimedPoll waits until the next check-in is due, or the device has news.
func (u *Uplink) awaitTimedPoll(ctx context.Context, delay time.Duration) {
	due := false
	u.waitUnlessChanged(ctx, func(ctx context.Context) { due = u.pause(ctx, delay) })
	if early := delay < shortestPause(u.interval); due && early {
		_ = u.withView(ctx, func(*serverView) error { // It fails only when Run ends.
			u.pace.payForEarlyPoll(time.Now())
			return nil
		})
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
	delay, err := u.checkIn(limited, true)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		u.noteResult(httpclient.Explain(u.server, limited.Err()))
	}
	if hurried := err == nil && delay < shortestPause(u.interval); hurried || u.Link().Up() != wasUp {
		raise(u.turned)
	}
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
