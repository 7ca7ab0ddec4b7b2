package schema1

import (
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Device is what schema 1 kept of a device that rollout.Device has no field for.
type Device struct {
	// Campaign was the highest one released to it. None up to Floor was released to it any more.
	Campaign, Floor rollout.ID
	// Members are in order of campaign.
	Members []Member
	Dossier struct {
		Orders struct {
			// RetryIn was the epoch in which a retry passed a pause.
			RetryIn statement.Epoch `json:"retry_in"`
		} `json:"orders"`
	}
}

// Member is a device's place in a campaign. Released meant that it may have been given any of the campaign's intents.
type Member struct {
	rollout.Member
	Released bool
	// Bundle is what a recall gave it.
	Bundle digest.SHA256
}

// UpgradeDevice gives a device its members and assignments. It returns the digests of the
// statements that the device is past, and could show only if its state went back in time.
func (f *Fleet) UpgradeDevice(d *rollout.Device, old Device, now time.Time) (passed []digest.SHA256) {
	for _, m := range old.Members {
		c := f.Campaign(m.Campaign)
		if version := d.Status().Observed.Version; c.Kind == rollout.KindRecall || f.IsDowngrade(version, f.Bundles[digest.SHA256(c.Spec.Bundle)].Version) {
			m.From = version
		}
		if d.PutMember(m.Member); m.Released {
			passed = append(passed, f.assign(d, m, m.Campaign == old.Campaign, now)...)
		}
	}
	f.noteRuns(d, old)
	if c := f.Campaign(d.Commands.Retry); c != nil && !c.State.IsActive() && old.Dossier.Orders.RetryIn == f.Trust.Epoch {
		d.Commands.Passes = rollout.Stop{Campaign: c.ID, Number: c.Stops}
	}
	d.ReportedAt = d.SeenAt
	f.park(d, old, now)
	return passed
}

// assign stores what a campaign has or may have said to the device, and that still matters. own is whether it was the device's campaign.
func (f *Fleet) assign(d *rollout.Device, m Member, own bool, now time.Time) (passed []digest.SHA256) {
	c, status := &f.old[m.Campaign-1], d.Status()
	for _, domain := range f.epochsOf(c.ID) {
		if c.State.Ended() || m.Cancelled {
			passed = append(passed, digest.Of(rollout.Payload(rollout.Tombstone(domain, c.tombstone(), d.ID))))
		}
		for _, s := range c.dueLast(status, m) {
			intent := c.intent(domain, s, m)
			payload := rollout.Payload(intent)
			a := d.NewAssignment(c.ID, intent, payload, now)
			if a.Tombstone = c.tombstone(); isNamed(status, a.Digest) || f.mayBeOnItsWay(status, m, own, &a) {
				d.Assignments = append(d.Assignments, a)
			} else {
				passed = append(passed, a.Digest)
			}
		}
	}
	return passed
}

// dueLast lists a campaign's stages with the one last that the old server would give now.
func (c *Campaign) dueLast(status protocol.Status, m Member) []stage {
	due := len(c.Stages) - 1
	for i, s := range c.Stages {
		if slices.Contains(s.FromVersions, status.Observed.Version) && m.Progress != rollout.Succeeded {
			due = i
		}
	}
	for i, s := range c.Stages {
		if n := len(status.Attempts); n > 0 && status.Attempts[n-1].Generation == s.Generation {
			if last := status.Attempts[n-1]; !last.State.Succeeded() {
				due = i
			} else {
				due = max(due, min(i+1, len(c.Stages)-1))
			}
		}
	}
	return append(slices.Delete(slices.Clone(c.Stages), due, due+1), c.Stages[due])
}

func isNamed(status protocol.Status, intent digest.SHA256) bool {
	desired := status.Desired != nil && status.Desired.Digest == intent
	return desired || slices.ContainsFunc(status.Attempts, func(attempt protocol.Attempt) bool { return attempt.Digest == intent })
}

// mayBeOnItsWay reports whether the device could still accept an intent that the old server may have given out.
func (f *Fleet) mayBeOnItsWay(status protocol.Status, m Member, own bool, a *rollout.Assignment) bool {
	c := f.Campaign(m.Campaign)
	if a.Epoch != status.Epoch && a.Epoch != f.Trust.Epoch {
		return false
	}
	mark := statement.Generation(0)
	if status.Desired != nil && a.Epoch == status.Epoch {
		mark = status.Desired.Generation
	}
	// A device that had ended a campaign before a handover was not given it again.
	over := m.Progress.HasResult() || m.Progress == rollout.Dropped
	takenBack := c.State.Ended() || m.Cancelled
	return a.Generation > mark && (!over || mark > 0 || own && takenBack)
}

// noteRuns pieces together what the device has run, oldest first.
func (f *Fleet) noteRuns(d *rollout.Device, old Device) {
	status := d.Status()
	if d.PreviousVersion != "" {
		d.AddRun(rollout.Run{Version: d.PreviousVersion})
	}
	// Successes that the device has forgotten.
	for _, m := range old.Members {
		c := &f.old[m.Campaign-1]
		intent := c.intent(f.Trust.Domain, c.Stages[len(c.Stages)-1], m)
		remembered := slices.ContainsFunc(status.Attempts, func(a protocol.Attempt) bool { return a.Generation == intent.Generation })
		if bundle := intent.Artifact.SHA256; m.Progress == rollout.Succeeded && !remembered {
			d.AddRun(rollout.Run{Bundle: bundle, Version: f.Bundles[bundle].Version, Cause: c.ID, Transition: intent.Transition})
		}
	}
	d.NoteRuns(nil)
}

// park keeps the new rules from starting an install that the old ones had ruled out.
func (f *Fleet) park(d *rollout.Device, old Device, now time.Time) {
	if d.Parked.Below = old.Floor; old.Campaign != old.Floor {
		d.Parked.Below++
	}
	goal := f.Reconsider(d, now)
	c := f.Campaign(goal.Cause)
	if c != nil && c.Kind == rollout.KindRecall && c.ID != old.Campaign && !goal.Settled {
		d.Parked.Recall, d.Oldest = c.ID, 0
		f.Reconsider(d, now)
	}
}
