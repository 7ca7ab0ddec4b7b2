package schema1

import (
	"slices"

	"pawl/internal/fleet/rollout"
)

// settle applies the new rules. They go on with an install that the old ones asked for, and any other waits for an operator.
func (u *upgrade) settle() {
	d := u.d
	if d.Parked.Below = u.was.Floor; u.was.Campaign != u.was.Floor {
		d.Parked.Below++
	}
	switch goal := u.Reconsider(d, u.now); {
	case goal.Cause == 0 || goal.Settled:
		return
	case u.wasAskedFor(goal):
		u.putLast(goal)
	default:
		d.Parked.Cause = goal.Cause
	}
	d.Oldest = 0 // It has all its rows.
	u.Reconsider(d, u.now)
}

// wasAskedFor reports whether the old server would have had the device install the goal's bundle.
func (u *upgrade) wasAskedFor(goal rollout.Goal) bool {
	own := slices.IndexFunc(u.was.Members, u.isOwn)
	if own < 0 || goal.Cause != u.was.Campaign || u.hasInheritedFailure() {
		return false
	}
	m, c := u.was.Members[own], &u.old[goal.Cause-1]
	return slices.ContainsFunc(c.Stages, func(s stage) bool {
		intent := c.intent(u.Trust.Domain, s, m)
		inEpoch := u.status.Epoch == u.Trust.Epoch
		accepted := u.mark() == s.Generation && !u.status.Desired.Reconciled
		return intent.Artifact.SHA256 == goal.Bundle.SHA256 && (!inEpoch || accepted || u.mark() < s.Generation)
	})
}

// hasInheritedFailure reports whether the device counts another campaign's attempts, from
// before a handover, against its intent. The old server left it at that; the new one grants a retry.
func (u *upgrade) hasInheritedFailure() bool {
	last, desired := u.d.LastAttempt(), u.status.Desired
	if last == nil || desired == nil || desired.AttemptsLeft > 0 || last.Epoch == u.status.Epoch || last.Bundle != desired.Artifact.SHA256 {
		return false
	}
	attempted := u.d.AssignmentWith(last.Digest)
	return attempted == nil || attempted.Cause != u.was.Campaign
}

// putLast makes the goal's stage the last assignment, which is the one that is given again as it is.
func (u *upgrade) putLast(goal rollout.Goal) {
	all := u.d.Assignments
	for i, a := range slices.Backward(all) {
		if a.Cause == goal.Cause && a.Bundle == goal.Bundle.SHA256 {
			all = append(slices.Delete(all, i, i+1), a)
			break
		}
	}
	for i := range all {
		all[i].Number = i + 1
	}
	u.d.Assignments = all
}
