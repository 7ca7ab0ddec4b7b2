package effect

import (
	"fmt"
	"hash/crc32"
	"time"

	"pawl/internal/platform/clock"
)

// The settle time counts from when the last process that could send was seen to be
// gone. A time-out says nothing of that, since the hook that would enforce it may be dead.

// unboundedMillis is a Doubt's SendingMillis until its senders are seen to be gone.
// The first release adds it to Last, and so comes to the same answer.
const unboundedMillis = int64(100 * 365 * 24 * time.Hour / time.Millisecond)

// Tag marks the processes of one dispatch, and all that they start. Zero is none.
type Tag uint32

// Tagged gives a tag to the dispatch that Sending announced. Until SendersGone, the
// effect is not sent again, and "absent" proves nothing.
func (r Record) Tagged() Record {
	// The top bits keep it apart from zero and from "unlimited" on a 32-bit device.
	tag := Tag(1<<30 | crc32.ChecksumIEEE(fmt.Append(nil, r.Key, r.Dispatch, r.Doubt.Last))>>2)
	return r.withDoubt(func(d *Doubt) { d.Tag = tag })
}

// Tag is that of the processes that may still be sending, if any can be.
func (r Record) Tag(now clock.Instant) Tag {
	if r.Doubt == nil || r.Doubt.Last.Boot != now.Boot {
		return 0
	}
	return r.Doubt.Tag
}

// SendersGone notes that nothing of the latest dispatch runs any more: the caller
// holds the key's lock, and has found no process with the record's Tag.
func (r Record) SendersGone(now clock.Instant) Record {
	if !r.InDoubt() || r.needsNewerPawl() || !r.Doubt.sending() {
		return r
	}
	if now.Boot != r.Doubt.Last.Boot {
		// They may have run until the reboot, and no longer.
		now.Wall, now.UptimeMillis = now.Wall.Add(-now.Uptime()), 0
	}
	return r.withDoubt(func(d *Doubt) { d.Last, d.SendingMillis, d.Tag = now, 0, 0 })
}

// interrupted is SendersGone for a dispatch of which the key's lock tells all.
func (r Record) interrupted(at Moment) Record {
	if r.Tag(at.Now) != 0 {
		return r
	}
	return r.SendersGone(at.Now)
}

// returned notes that the call of a dispatch has ended. A command that gave no
// answer may have left its work to a process in the background.
func (r Record) returned(sent Answer, at Moment) Record {
	if sent.Outcome == OutcomeUnknown && r.Tag(at.Now) != 0 {
		return r
	}
	return r.withDoubt(func(d *Doubt) { d.Last, d.SendingMillis, d.Tag = at.Now, 0, 0 })
}

// Overdue is a record in doubt whose command has outlived both its hook and
// the time-out of the next one, and still holds the key's lock.
func (r Record) Overdue(at Moment) Record {
	if r.needsNewerPawl() {
		return r
	}
	if !r.Doubt.sending() {
		r = r.withDoubt(func(d *Doubt) { d.Last, d.SendingMillis = at.Now, unboundedMillis })
	}
	return r.stillRunning(at)
}

func (r Record) stillRunning(at Moment) Record {
	return r.unresolved(r.unresolvedReason("a command of dispatch %d is still running", r.Dispatch).
		Then("wait for it, or end it; then install again, or run: %s", r.ResolveCommand()), at)
}

// sending reports whether nobody has seen the latest dispatch end.
func (d *Doubt) sending() bool { return d.SendingMillis != 0 || d.Tag != 0 }

// idleFor is a lower bound on the time since anything was last being sent.
func (d *Doubt) idleFor(now clock.Instant) time.Duration {
	if d.sending() {
		return 0
	}
	return now.AtLeastSince(d.Last)
}
