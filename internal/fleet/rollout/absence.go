package rollout

import (
	"slices"
	"strconv"
	"time"
)

// Absences are the facts that only time brings about. Finding them takes a look at devices, so a tick does it, and other commits go by the last.
type Absences struct {
	// QuietSince is when a device was last heard, if every device is overdue.
	QuietSince time.Time
	// Unheard are the campaigns none of whose awaited devices checks in.
	Unheard []ID
}

// KnownAbsences are those that the open needs show.
func (f *FleetState) KnownAbsences(open []Need) (known Absences) {
	for _, need := range open {
		switch c := f.Campaign(need.Campaign); {
		case need.Kind == NeedQuiet:
			known.QuietSince = need.Since
		case c != nil && need.ID == needIn(NeedUnheard, c.ID, strconv.Itoa(c.OpenWave())):
			known.Unheard = append(known.Unheard, c.ID)
		}
	}
	return known
}

// Listening is what a server knows of when it should hear from devices.
type Listening struct {
	Now time.Time
	// Since is when this server started. No device is blamed for the time before.
	Since time.Time
	// Expected is whether any device should check in, and Interval is the commonest among those.
	Expected bool
	Interval time.Duration
	Known    Absences
}

func overdueAfter(interval time.Duration) time.Duration { return interval + 2*LastSeenLag }

func (l Listening) hasJustStarted() bool { return l.Now.Sub(l.Since) <= overdueAfter(l.Interval) }

// IsQuiet reports whether all devices are overdue, given when the last was heard. That is zero if none ever was.
func (l Listening) IsQuiet(lastHeard time.Time) bool {
	overdue := l.Expected && !lastHeard.IsZero() && l.Now.Sub(lastHeard) > overdueAfter(l.Interval)
	return overdue && (!l.hasJustStarted() || !l.Known.QuietSince.IsZero())
}

// HeardSince is the time after which a device must have been heard for a campaign to count on it.
func (l Listening) HeardSince(c *Campaign) time.Time {
	if l.hasJustStarted() && !slices.Contains(l.Known.Unheard, c.ID) {
		return time.UnixMilli(1)
	}
	return l.Now.Add(-overdueAfter(l.Interval) - time.Duration(c.Spec.SilenceSeconds)*time.Second)
}

// Awaited are the members that a campaign waits to hear from.
type Awaited struct {
	// Wave is zero for any.
	Wave    int
	Steps   []Progress
	Devices int
}

// Awaited reports false if the campaign waits for something else. A device that installs has a deadline of its own.
func (c *Campaign) Awaited(tallies Tallies, now time.Time) (awaited Awaited, waits bool) {
	open := c.OpenWave()
	if c.State != Running || open == 0 || now.Before(c.Spec.NotBefore) {
		return awaited, false
	}
	counts, wave := tallies[open], c.Waves[open-1]
	switch {
	case c.Full:
		awaited, counts = Awaited{Steps: []Progress{Released, Accepted}}, tallies.Total()
	case wave.FinishedAt.IsZero():
		awaited = Awaited{Wave: open, Steps: []Progress{Pending, Queued, Released, Accepted}}
	case !wave.SoakedAt.IsZero():
		awaited = Awaited{Wave: open, Steps: []Progress{Soaking, Released, Accepted}}
	}
	awaited.Devices = counts.Sum(awaited.Steps...)
	return awaited, awaited.Devices > 0 && counts.Sum(Installing, Written, Rebooting, Verifying) == 0
}
