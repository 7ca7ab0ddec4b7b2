package uplink

import (
	"time"

	"pawl/internal/wire/longpoll"
	"pawl/internal/wire/protocol"
)

const (
	// A device that long-polls announces one of these intervals. Each change costs a report, so there are only two.
	shortInterval = maxPoll + maxPollGap
	longInterval  = longpoll.Longest + pollGrace + 3*maxPollGap
	// watchedFor is how long an attempt keeps polls short after its last step.
	watchedFor = time.Hour

	// The fleet can bring on one timed poll in each earlyPollEvery, and a day's worth of them in a row.
	earlyPollEvery = 30 * time.Minute
	earlyPollBurst = 24 * time.Hour
)

// pace is how often a device checks in. It is only in memory, and viewLock guards it.
type pace struct {
	path longpoll.Path
	// announced is the interval in the last report. No poll outlasts it, or the fleet would take the device for offline.
	announced time.Duration
	// logHead is the device's newest log entry, which was first seen at loggedAt.
	logHead  uint64
	loggedAt time.Time
	// watched is set while an attempt makes progress. The fleet then times the device's silence, and a hold must not be late.
	watched bool
	// earlyBreaks counts the polls in a row that broke too early to blame their length.
	earlyBreaks int

	// asked is when the fleet last wanted the next timed poll, or zero.
	asked time.Duration
	// paidUntil moves on by earlyPollEvery with each poll that came early.
	paidUntil time.Time
}

// announceInterval gives the Interval of a report.
func (u *Uplink) announceInterval(status protocol.Status, logHead uint64) int {
	p, now := &u.pace, time.Now()
	if logHead != p.logHead || p.loggedAt.IsZero() {
		p.logHead, p.loggedAt = logHead, now
	}
	last := status.LastAttempt()
	installing := last != nil && !last.State.Ended()
	p.path, p.watched = p.path.At(now), installing && now.Sub(p.loggedAt) < watchedFor
	interval := longInterval
	switch {
	case u.interval > 0:
		interval = u.interval
	case p.watched || p.path.Next() <= maxPoll:
		interval = shortInterval
	}
	return int(interval.Round(time.Second).Seconds())
}

// nextLongPoll gives the length of a long poll, and its keep-alive.
func (p *pace) nextLongPoll() (length, keepAlive time.Duration) {
	length, keepAlive = p.path.Next(), p.path.KeepAlive()
	if p.announced < longInterval {
		length = min(length, maxPoll)
	}
	if p.watched {
		keepAlive = longpoll.Frequent
	}
	return length, keepAlive
}

// noteBroken learns from a poll that broke on a link that works.
func (p *pace) noteBroken(broken *poll, now time.Time) {
	if broken.took < longpoll.EarliestCut {
		p.earlyBreaks++
		return
	}
	p.earlyBreaks = 0
	if unanswered := broken.took >= time.Duration(broken.Wait)*time.Second+pollGrace; unanswered {
		p.path.Dropped(broken.length, now)
	} else {
		p.path.Cut(broken.took, now)
	}
}

// noteAnswered learns from a poll that was answered, unless it had more keep-alives than the path's own.
func (p *pace) noteAnswered(answered *poll) {
	p.earlyBreaks = 0
	if answered.keepAlive == p.path.KeepAlive() {
		p.path.Passed(answered.took)
	}
}

// timedPause is the longest pause before the next timed poll. What the fleet asks
// is not signed, so it can only shorten the pause, and only within an allowance.
func (p *pace) timedPause(interval time.Duration, now time.Time) time.Duration {
	if p.asked <= 0 {
		return interval
	}
	untilAllowed := p.paidUntil.Sub(now.Add(earlyPollBurst))
	return min(interval, max(p.asked, protocol.MinNextPoll, untilAllowed))
}

// payForEarlyPoll takes one poll from the allowance.
func (p *pace) payForEarlyPoll(now time.Time) {
	if p.paidUntil.Before(now) {
		p.paidUntil = now
	}
	p.paidUntil = p.paidUntil.Add(earlyPollEvery)
}
