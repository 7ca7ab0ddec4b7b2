package schema1

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Device is what schema 1 kept of a device that rollout.Device has no field for.
type Device struct {
	// Campaign was its own: the highest one released to it. None up to Floor was released to it any more.
	Campaign, Floor rollout.ID
	// Members are in order of campaign.
	Members []Member
	// Events are those of its timeline that tell of installs, oldest first.
	Events  []store.Event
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

// upgrade is the conversion of one device.
type upgrade struct {
	*Fleet
	d      *rollout.Device
	status protocol.Status
	was    Device
	now    time.Time
	passed []digest.SHA256
}

// UpgradeDevice gives a device its members and assignments. It returns the digests of the other statements
// that the old server may have signed for it, so that none of them is taken for the proof of a restore.
func (f *Fleet) UpgradeDevice(d *rollout.Device, was Device, now time.Time) (passed []digest.SHA256) {
	u := &upgrade{Fleet: f, d: d, status: d.Status(), was: was, now: now}
	for _, m := range was.Members {
		if d.PutMember(u.member(m)); m.Released {
			u.assign(m)
		}
	}
	u.noteRuns()
	d.Commands.Approvers = f.approvers[d.ID]
	if c := f.Campaign(d.Commands.Retry); c != nil && !c.State.IsActive() && was.Dossier.Orders.RetryIn == f.Trust.Epoch {
		d.Commands.Passes = rollout.Stop{Campaign: c.ID, Number: c.Stops}
	}
	d.ReportedAt, d.HadLostCampaign = d.SeenAt, d.RestoreFloor > 0
	u.settle()
	return u.passed
}

func (u *upgrade) isOwn(m Member) bool { return m.Campaign == u.was.Campaign }

func (u *upgrade) member(m Member) rollout.Member {
	c, version := u.Campaign(m.Campaign), u.status.Observed.Version
	if c.Kind == rollout.KindRecall {
		m.From = cmp.Or(u.Bundles[c.Recall.Bundles[0].SHA256].Version, version)
	} else if u.IsDowngrade(version, u.Bundles[digest.SHA256(c.Spec.Bundle)].Version) {
		m.From = version
	}
	// The old server did not ask at the end of a soak. Those that have yet to end will.
	awaitsSoak := c.InProgress() && c.Spec.SoakSeconds > 0 && m.Wave == c.OpenWave() && m.Wave < len(c.Waves)
	if awaitsSoak && u.isOwn(m) && m.Progress == rollout.Succeeded {
		m.Progress = rollout.Soaking
	}
	return m.Member
}

// noteRuns pieces together what the device has run, oldest first.
func (u *upgrade) noteRuns() {
	attempted := func(pick func(protocol.Attempt) bool) bool { return slices.ContainsFunc(u.status.Attempts, pick) }
	// An attempt knows better: the version before may be one that failed its check.
	if before := u.d.PreviousVersion; before != "" && !attempted(func(a protocol.Attempt) bool { return a.Version == before }) {
		u.d.AddRun(rollout.Run{Version: before})
	}
	for _, m := range u.was.Members {
		c := &u.old[m.Campaign-1]
		intent := c.intent(u.Trust.Domain, c.final(), m)
		if m.Progress == rollout.Succeeded && !attempted(func(a protocol.Attempt) bool { return a.Generation == intent.Generation }) {
			u.addRun(intent.Artifact.SHA256, c.ID, intent.Transition)
		}
		// A recall also took back devices that had its bundle from an earlier recall. It goes on doing so.
		if recalled := u.Campaign(c.Recalls); recalled != nil && u.isOwn(m) && m.Progress != rollout.Succeeded {
			u.addRun(digest.SHA256(recalled.Spec.Bundle), recalled.ID, recalled.Spec.Transition)
		}
	}
	u.d.NoteRuns(nil)
}

func (u *upgrade) addRun(bundle digest.SHA256, cause rollout.ID, transition string) {
	u.d.AddRun(rollout.Run{Bundle: bundle, Version: u.Bundles[bundle].Version, Cause: cause, Transition: transition})
}
