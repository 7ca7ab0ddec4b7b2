package service

import (
	"context"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// maxReportIDBytes bounds a device's name for its report.
	maxReportIDBytes = 64
	// maxPolls bounds the long polls of one device. Those of its last boot may linger.
	maxPolls = 4
	// maxRounds bounds how often an answer is made again because it was overtaken.
	maxRounds = 8
	// trustedFor is how long a replica answers without word from the database.
	// One that is cut off must not go on giving out a campaign that has halted.
	trustedFor = 10 * time.Second
)

// CheckIn answers a device. It returns nil if an idle one has waited and there is no news.
func (l Link) CheckIn(ctx context.Context, in protocol.CheckIn) (*protocol.Reply, error) {
	switch {
	case len(in.State) > maxReportIDBytes, in.State == "" && in.Report != nil:
		return nil, reason.BadRequest.Because("the check-in's state must have 1 to %d bytes", maxReportIDBytes)
	case in.Wait < 0:
		return nil, reason.BadRequest.Because("the check-in's wait must not be negative")
	case in.Report != nil:
		return l.report(ctx, in)
	}
	seen, reply, err := l.news(ctx, in.State)
	if err != nil {
		return nil, err
	}
	seen.presence.seen.Store(true)
	if reply != nil || in.Wait == 0 {
		return reply, nil
	}
	return l.wait(ctx, in, seen)
}

func (l Link) wait(ctx context.Context, in protocol.CheckIn, seen cachedView) (reply *protocol.Reply, err error) {
	polls, waiting := &seen.presence.polls, &l.replica.waiting
	defer polls.Add(-1)
	if polls.Add(1) > maxPolls {
		return nil, nil
	}
	waiting.Add(1)
	defer waiting.Add(-1)
	timer := time.NewTimer(time.Duration(min(in.Wait, int(protocol.MaxWait/time.Second))) * time.Second)
	defer timer.Stop()
	for reply == nil && err == nil && l.draining.Err() == nil {
		select {
		case <-seen.changed:
		case <-seen.replaced:
		case <-timer.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		seen, reply, err = l.news(ctx, in.State)
	}
	return reply, err
}

// news returns no reply if the fleet has nothing to say to a device whose last report has this id.
func (l Link) news(ctx context.Context, reportID string) (cachedView, *protocol.Reply, error) {
	seen, err := l.authenticate(ctx)
	switch {
	case err != nil:
		return seen, nil, err
	case seen.NeedsReport(seen.device, reportID):
		return seen, &protocol.Reply{Resend: true}, nil
	case seen.quietIn.Load() == seen.FleetState:
		return seen, nil, nil
	}
	stop := seen.StopAtOnce(seen.device, l.now())
	if unheard := stop.Unheard(seen.device); len(unheard) > 0 && l.replica.age() < trustedFor {
		deliveries, err := seen.signer.deliver(unheard)
		return seen, &protocol.Reply{Hold: stop.Hold, Deliveries: deliveries}, err
	}
	seen, reply, isNews, err := l.answer(ctx, reportID)
	if !isNews {
		reply = nil
	}
	return seen, reply, err
}

// answer is what the fleet has to say to the device now. It stores an assignment before it signs it.
func (l Link) answer(ctx context.Context, reportID string) (seen cachedView, reply *protocol.Reply, isNews bool, err error) {
	for range maxRounds {
		if seen, err = l.authenticateInFull(ctx); err != nil {
			return seen, nil, false, err
		}
		d, now, writable := seen.device, l.now(), l.canWrite()
		goal := seen.Goal(d, now)
		if seen.NeedsReport(d, reportID) {
			return seen, &protocol.Reply{Resend: true, Hold: seen.HoldMeanwhile(d, goal, now)}, true, nil
		}
		answer := seen.Answer(d, goal, now)
		if !writable {
			answer = seen.AnswerUnsaved(d, goal, now)
		}
		switch unheard := answer.Unheard(d); {
		case len(unheard) == 0 && !answer.ChangesHold(d):
			if writable {
				seen.quietIn.Store(seen.FleetState)
			}
			return seen, &protocol.Reply{Hold: answer.Hold}, false, nil
		case answer.New != nil:
			err = l.saveAssignment(ctx, l.id)
		case l.replica.age() >= trustedFor:
			err = l.catchUp(ctx)
		default:
			deliveries, err := seen.signer.deliver(unheard)
			return seen, &protocol.Reply{Hold: answer.Hold, Deliveries: deliveries}, true, err
		}
		if err != nil {
			return seen, nil, false, err
		}
	}
	return seen, nil, false, reason.BadDatabase.Because("the fleet changed too often while device %s was answered", l.id)
}

// authenticateInFull also reads the device's older rows, if a recall has come to need them.
func (l Link) authenticateInFull(ctx context.Context) (cachedView, error) {
	seen, err := l.authenticate(ctx)
	if err != nil || !seen.LacksRows(seen.device) {
		return seen, err
	}
	if seen, err = l.reload(ctx, l.id); err != nil {
		return seen, err
	}
	return seen, l.refusal(seen.cachedDevice)
}
