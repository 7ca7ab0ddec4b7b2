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

// NextPoll is how soon a device that has just checked in should do so again, or zero for its own interval.
func (l Link) NextPoll(ctx context.Context) time.Duration {
	seen, err := l.authenticate(ctx)
	if err != nil || seen.LacksRows(seen.device) {
		return 0
	}
	return seen.NextPoll(seen.device, l.now())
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
	a := &answering{reportID: reportID, isIdle: true}
	if err := l.answer(ctx, a); err != nil {
		return seen, nil, err
	}
	if !a.isNews {
		return a.seen, nil, nil
	}
	return a.seen, &a.reply, nil
}
