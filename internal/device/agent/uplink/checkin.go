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

	firstBackOff   = time.Second
	longestBackOff = 5 * time.Minute
)

// CheckIn talks to the fleet until neither side has more to say. It starts no
// goroutine and never asks the server to wait. It returns the pause that Run
// would make: the back-off after a failure, and else the interval, or zero for a long poll.
func (u *Uplink) CheckIn(ctx context.Context) (pause time.Duration, err error) {
	return u.checkIn(ctx, true)
}

// checkIn sends nothing for a state that is already reported, unless ask is set.
func (u *Uplink) checkIn(ctx context.Context, ask bool) (pause time.Duration, err error) {
	err = u.converse(ctx, func(talk *conversation) error {
		err := u.settle(ctx, talk, ask)
		pause = u.conclude(ctx, talk, err)
		return err
	})
	return pause, err
}

func (u *Uplink) settle(ctx context.Context, talk *conversation, ask bool) error {
	for range maxRounds {
		checkIn, err := u.compose(ctx, talk)
		if err != nil {
			return err
		}
		proof := checkIn.Report.Proof
		if checkIn.State == talk.reported {
			if !ask {
				return nil
			}
			checkIn.Report = nil
		} else {
			talk.reported = "" // The server may take this report even if its reply is lost.
		}
		reply, err := u.send(ctx, checkIn)
		if reason.Is(err, reason.NotEnrolled) {
			if err = u.enrol(ctx, proof); err == nil {
				reply, err = u.send(ctx, checkIn)
			}
		}
		if err != nil {
			return err
		}
		if err := u.take(ctx, talk, checkIn, reply); err != nil {
			return err
		}
		ask = false
	}
	return reason.FleetUnreachable.Because("the fleet still has more to say after %d requests", maxRounds)
}

// take acts on a reply. Where there is more to say, it leaves the state unreported.
func (u *Uplink) take(ctx context.Context, talk *conversation, sent protocol.CheckIn, reply protocol.Reply) error {
	switch {
	case reply.Challenge != "":
		talk.challenge = reply.Challenge
	case sent.Report != nil:
		talk.challenge, talk.logID, talk.cursor = "", sent.Report.Log.ID, reply.Cursor
		if reply.Cursor >= sent.Report.Log.Head {
			talk.reported = sent.State
		}
	case reply.Resend && sent.State == talk.reported:
		talk.reported = ""
	}
	if len(reply.Deliveries) > 0 && u.options.OnDelivery != nil {
		defer u.options.OnDelivery()
	}
	var deferred error
	for _, delivery := range reply.Deliveries {
		answer, err := u.options.Device.Submit(ctx, []byte(delivery.Statement), u.locate(delivery.Location))
		switch {
		case err != nil:
			return err
		case answer.Decision == reason.Deferred:
			deferred = &answer.Reason // It stays unheard, and so comes again after a pause.
		default:
			talk.hear(delivery.ID)
		}
	}
	return deferred
}

// locate completes a bundle's location. That is not signed, so it may name no file of the device.
func (u *Uplink) locate(location string) string {
	if strings.HasPrefix(location, protocol.BundlePath) {
		return u.route(location).String()
	}
	if address, err := url.Parse(location); err == nil && httpclient.IsHTTP(address) {
		return location
	}
	return ""
}

// conclude notes how a check-in ended, and returns the pause before the next.
func (u *Uplink) conclude(ctx context.Context, talk *conversation, err error) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	u.setProblem(err)
	if err == nil {
		talk.failures = 0
		return u.between(u.interval*4/5, u.interval)
	}
	longest := min(firstBackOff<<min(talk.failures, 20), max(longestBackOff, min(u.interval, time.Hour)))
	talk.failures++
	if busy, ok := errors.AsType[busyError](err); ok {
		longest = max(longest, 2*busy.retryAfter)
	}
	return u.between(longest/2, longest)
}
