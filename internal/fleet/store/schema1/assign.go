package schema1

import (
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// assign stores what a campaign has or may have said to the device, and that still matters. The rest is passed.
func (u *upgrade) assign(m Member) {
	c, before := &u.old[m.Campaign-1], len(u.d.Assignments)
	for _, domain := range u.epochsOf(c.ID) {
		if c.State.Ended() || m.Cancelled {
			u.passed = append(u.passed, digest.Of(rollout.Payload(rollout.Tombstone(domain, c.tombstone(), u.d.ID))))
		}
		for _, s := range c.Stages {
			switch a := u.assignment(m, domain, s); {
			case u.isNamed(a.Digest), u.mayBeOnItsWay(m, a):
				u.d.Assignments = append(u.d.Assignments, a)
			case u.isOwn(m) && len(u.d.Assignments) == before && a.Epoch == u.status.Epoch && s.Generation == c.final().Generation:
				// The device is past its own campaign, or has forgotten it. Its page still tells of it.
				if m.Progress == rollout.Succeeded || m.Progress == rollout.Failed {
					a.Outcome = m.Progress
				}
				u.d.Assignments = append(u.d.Assignments, a)
			default:
				u.passed = append(u.passed, a.Digest)
			}
		}
	}
}

func (u *upgrade) assignment(m Member, domain statement.Domain, s stage) rollout.Assignment {
	c := &u.old[m.Campaign-1]
	intent := c.intent(domain, s, m)
	a := u.d.NewAssignment(c.ID, intent, rollout.Payload(intent), u.now)
	// Another campaign than its own may have been given to it at any version, and must select it anew.
	if a.Tombstone = c.tombstone(); !u.isOwn(m) {
		a.Version = ""
	}
	return a
}

// isNamed reports whether the device's last report has an intent as desired, or in an attempt.
func (u *upgrade) isNamed(intent digest.SHA256) bool {
	desired := u.status.Desired != nil && u.status.Desired.Digest == intent
	return desired || slices.ContainsFunc(u.status.Attempts, func(attempt protocol.Attempt) bool { return attempt.Digest == intent })
}

// mayBeOnItsWay reports whether the device could still accept an intent that the old server may have given out.
// That spoke to a device in the epoch of its last report. To one that had none, it exported in any.
func (u *upgrade) mayBeOnItsWay(m Member, a rollout.Assignment) bool {
	if u.d.Report == nil {
		return true
	}
	if a.Epoch != u.status.Epoch || a.Generation <= u.mark() || u.hasMovedOn(m) {
		return false
	}
	// A device that had its result before a handover was not given the campaign again, but for its tombstone.
	takenBack := u.Campaign(m.Campaign).State.Ended() || m.Cancelled
	return !m.Progress.HasResult() || u.mark() > 0 || u.isOwn(m) && takenBack
}

// mark is the device's, in the epoch of its last report.
func (u *upgrade) mark() statement.Generation {
	if u.status.Desired == nil {
		return 0
	}
	return u.status.Desired.Generation
}

// hasMovedOn reports whether the device has taken a later campaign, even a lost one. After a handover its mark does not show that.
func (u *upgrade) hasMovedOn(m Member) bool {
	return m.Campaign <= u.d.RestoreFloor || slices.ContainsFunc(u.was.Members, func(later Member) bool {
		return later.Campaign > m.Campaign && later.Released && later.Progress != rollout.Released && later.Progress != rollout.Dropped
	})
}
