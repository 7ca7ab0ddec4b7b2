// Package longpoll learns how long a request may wait on a path. Longer polls cost
// less data, but proxies cut them, and a NAT forgets a quiet connection without a word.
//
// It is pure: the caller says what became of each poll, and when.
package longpoll

import (
	"cmp"
	"time"
)

const (
	// First is what every proxy must allow.
	First = 55 * time.Second
	// Longest stays below five minutes, which is all that a server grants, and a common setting of proxies.
	Longest = 295 * time.Second
	// EarliestCut is the soonest that a break can be taken for a limit of the path.
	EarliestCut = 10 * time.Second
	// Frequent is the keep-alive that any NAT is content with.
	Frequent = 15 * time.Second

	// margin keeps a poll clear of a limit.
	margin = 5 * time.Second
	// An outage can look like a limit, and paths change, so a lesson lasts only so long. One that is learnt again lasts longer.
	shortestLesson = 15 * time.Minute
	longestLesson  = 24 * time.Hour
)

// Shortest is the least that a poll of a length is shortened to, at random, so that devices drift apart.
func Shortest(length time.Duration) time.Duration { return (length - length/16).Truncate(time.Second) }

// Path is what polls have shown. The zero value knows nothing.
type Path struct {
	// proven is the longest wait that has passed.
	proven time.Duration
	// suspect is where the last poll broke, if a wait that long should have passed. Once is taken for chance.
	suspect time.Duration

	// ceiling and keepAlive are the lesson, which lasts until a time. Zero is none.
	ceiling, keepAlive time.Duration
	until              time.Time
	lasts              time.Duration
}

// At returns the path without a lesson that is over.
func (p Path) At(now time.Time) Path {
	if now.Before(p.until) {
		return p
	}
	if p.keepAlive > 0 {
		p.proven = min(p.proven, p.keepAlive) // The rest may be owed to the keep-alives.
	}
	p.ceiling, p.keepAlive = 0, 0
	return p
}

// Proven is the longest wait that has passed.
func (p Path) Proven() time.Duration { return p.proven }

// Ceiling is the longest wait that is worth a try.
func (p Path) Ceiling() time.Duration { return cmp.Or(p.ceiling, Longest) }

// KeepAlive is how long the connection may be quiet before TCP must probe it. Zero is for ever.
func (p Path) KeepAlive() time.Duration { return p.keepAlive }

// Next is the length of the next poll. It grows by steps, each just below a
// common limit, since a device is deaf from a silent drop to the end of its poll.
func (p Path) Next() time.Duration {
	for _, step := range [...]time.Duration{First, 115 * time.Second, 235 * time.Second} {
		if p.proven < Shortest(step) {
			return min(step, p.Ceiling())
		}
	}
	return p.Ceiling()
}

// Passed takes a poll that was answered after this long.
func (p *Path) Passed(after time.Duration) {
	if p.proven = max(p.proven, after); after >= Shortest(p.suspect) {
		p.suspect = 0
	}
	if after >= Shortest(Longest) && p.keepAlive == 0 {
		p.lasts = 0
	}
}

// Cut takes a poll that was closed, reset or answered with a gateway's error after this long.
func (p *Path) Cut(after time.Duration, now time.Time) {
	if after < EarliestCut {
		return
	}
	if shouldPass := after <= max(p.proven, First); shouldPass && p.suspect == 0 {
		p.suspect = after
		return
	}
	p.lower(max(after, p.suspect)-margin, now)
}

// Dropped takes a poll of this length of which nothing more was heard. Keep-alives
// are tried before shorter polls: they satisfy a NAT at a sixth of the bytes.
func (p *Path) Dropped(length time.Duration, now time.Time) {
	shouldPass := Shortest(length) <= p.proven
	// quiet is how long a connection is known to last with nothing on it.
	quiet := p.proven
	if shouldPass || quiet < Frequent {
		quiet = 0
	}
	switch {
	case shouldPass && p.suspect == 0:
		p.suspect = length
	case p.keepAlive == 0, quiet == 0 && p.keepAlive > Frequent:
		p.keepAlive, p.proven = max(quiet, Frequent), quiet
		p.learn(now)
	case quiet > 0:
		p.lower(quiet, now)
	default:
		p.lower(length/2, now)
	}
}

func (p *Path) lower(ceiling time.Duration, now time.Time) {
	p.ceiling = min(max(ceiling.Truncate(time.Second), EarliestCut-margin), Longest)
	p.proven = min(p.proven, p.ceiling)
	p.learn(now)
}

func (p *Path) learn(now time.Time) {
	if isNew := !now.Before(p.until); isNew {
		p.lasts = min(max(4*p.lasts, shortestLesson), longestLesson)
	}
	p.suspect, p.until = 0, now.Add(max(p.lasts, shortestLesson))
}
