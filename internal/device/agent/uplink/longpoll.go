package uplink

import (
	"context"
	"errors"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/longpoll"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// maxPoll is the longest poll on a path of which nothing is known.
	maxPoll = longpoll.First
	// maxPollGap is the longest pause between two long polls.
	maxPollGap = 5 * time.Second
	// pollGrace is how late an answer may be before the connection counts as dead.
	pollGrace = 20 * time.Second
	// maxEarlyBreaks is how many polls in a row may break at once by chance, as on a connection that was already closed.
	maxEarlyBreaks = 2
)

// poll is one long poll.
type poll struct {
	protocol.CheckIn
	length, keepAlive time.Duration
	// before is the view at its start.
	before serverView

	reply answer
	err   error
	took  time.Duration
}

// longPoll waits until the server or the device has news. After an error it returns the back-off.
func (u *Uplink) longPoll(ctx context.Context) (delay time.Duration, err error) {
	var p poll
	if err = u.withView(ctx, func(view *serverView) error {
		p.length, p.keepAlive = u.pace.nextLongPoll()
		p.CheckIn = protocol.CheckIn{State: view.reported, Wait: int(u.randomBetween(longpoll.Shortest(p.length), p.length).Seconds())}
		p.before = *view
		return nil
	}); err != nil {
		return 0, err
	}
	if interrupted := u.waitUnlessChanged(ctx, func(ctx context.Context) { u.sendPoll(ctx, &p) }); interrupted {
		return 0, nil
	}
	if _, broken := errors.AsType[brokenError](p.err); broken {
		return u.afterBrokenPoll(ctx, &p)
	}
	return u.takePoll(ctx, &p)
}

func (u *Uplink) sendPoll(ctx context.Context, p *poll) {
	began := time.Now()
	p.reply, p.err = u.send(httpclient.WithKeepAlive(ctx, p.keepAlive), p.CheckIn)
	p.took = time.Since(began)
	switch {
	case p.err != nil || len(p.reply.Deliveries) > 0:
	case p.reply.settlesHold && (p.reply.Hold != nil) != p.before.held:
	case p.reply.Resend: // A freeze asks this of all devices at once.
		u.sleep(ctx, u.randomBetween(0, minBackoff))
	case p.took < min(p.length, maxPoll)/3: // A server that is shutting down answers at once.
		u.sleep(ctx, u.randomBetween(minBackoff/2, maxPollGap))
	}
}

func (u *Uplink) sleep(ctx context.Context, delay time.Duration) {
	_ = u.options.Clock.Sleep(ctx, delay) // The next request fails in the same way.
}

// takePoll acts on how a poll ended.
func (u *Uplink) takePoll(ctx context.Context, p *poll) (delay time.Duration, err error) {
	forgotten := reason.Is(p.err, reason.NotEnrolled)
	if forgotten {
		p.reply, p.err = answer{Reply: protocol.Reply{Resend: true}}, nil // The next check-in enrols.
	}
	err = u.withView(ctx, func(view *serverView) error {
		if overtaken := view.holdAnswers != p.before.holdAnswers; overtaken && p.reply.Hold == nil {
			p.reply.settlesHold = false // It may be older than a hold that another check-in has brought.
		}
		err := p.err
		if err == nil {
			u.pace.noteAnswered(p)
			err = u.applyReply(ctx, view, p.CheckIn, p.reply)
		}
		if !forgotten {
			u.noteEnd(ctx, view, err)
		}
		delay = u.nextPause(view, err)
		return err
	})
	return delay, err
}

// afterBrokenPoll lets a short check-in decide whether the link has failed. If that
// is answered, it has brought any news that the poll missed, and the poll was too long.
func (u *Uplink) afterBrokenPoll(ctx context.Context, p *poll) (delay time.Duration, err error) {
	u.sleep(ctx, u.randomBetween(minBackoff/2, minBackoff)) // A server that dies breaks all polls at once.
	if delay, err = u.checkIn(ctx, true); err != nil {
		return delay, err
	}
	excess := 0
	if err = u.withView(ctx, func(*serverView) error {
		u.pace.noteBroken(p, time.Now())
		excess = u.pace.earlyBreaks - maxEarlyBreaks
		return nil
	}); err != nil || excess <= 0 {
		return 0, err
	}
	// The path carries no poll at all. That must show, and must not be tried every second.
	_, err = u.takePoll(ctx, p)
	longest := min(minBackoff<<min(excess, 20), maxPoll)
	return u.randomBetween(longest/2, longest), err
}
