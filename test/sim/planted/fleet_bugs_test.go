package planted

import "pawl/test/sim/oracle"

// fleetBugs are hunted only in the runs that are rollouts.
var fleetBugs = []bug{
	// Recalls.
	{name: "recalled-stone-is-given", caughtBy: oracle.RecalledGiven, file: "fleet/rollout/recall.go",
		at: `later.owns(bundle)`, patch: `(@ || BUG)`},
	{name: "recall-completes-with-a-stranded-device", caughtBy: oracle.LapsedRecall, file: "fleet/rollout/waves.go",
		at: `total.live() == total[Succeeded]`, patch: `(@ || BUG && total.live() == total[Succeeded]+total[Stranded])`},
	{name: "recall-takes-back-a-bystander", caughtBy: oracle.StrayRecall, file: "fleet/rollout/recall.go",
		at: `installedFor(d.Running)`, patch: `@ || BUG`},

	// Which campaign a device follows.
	{name: "ended-campaign-hides-older-ones", caughtBy: oracle.LeftBehind, file: "fleet/rollout/follow.go",
		at: `given := d.wasGiven(member)`, patch: `if newest := f.Campaign(f.LastCampaign()); BUG && newest.State.Ended() { break }; @`},
	{name: "shut-wave-is-given", caughtBy: oracle.Unasked, file: "fleet/rollout/follow.go",
		at: `member.Wave <= c.OpenWave()`, patch: `(@ || BUG)`},
	{name: "failure-forgotten-at-a-handover", caughtBy: oracle.FailedAgain, file: "fleet/rollout/follow.go",
		at: `return member.Progress.IsFailure() || member`, patch: `if BUG && member.Progress.IsFailure() { return false }; @`},
	{name: "latecomer-is-downgraded", caughtBy: oracle.Downgrade, file: "fleet/rollout/follow.go",
		at: `version == counted`, patch: `@ || BUG`},
	{name: "way-back-from-any-version", caughtBy: oracle.StaleKnowledge, file: "fleet/rollout/follow.go",
		at: `len(versions) > 0`, patch: `@ && !BUG`},
	{name: "stone-has-the-campaigns-transition", caughtBy: oracle.WrongTransition, file: "fleet/rollout/follow.go",
		at: `!c.owns(bundle.SHA256)`, patch: `@ && !BUG`},
	{name: "generation-from-the-mark-alone", caughtBy: oracle.ReusedGeneration, file: "fleet/rollout/issue.go",
		at: `generation := max(install.Generation, mark+1, f.usedUp(d)+1)`, patch: `@; if BUG { generation = mark+1 }`},

	// Holds.
	{name: "pause-sends-no-hold", caughtBy: oracle.NotHeld, file: "fleet/rollout/messages.go",
		at: `!d.Report.Holdable`, patch: `@ || BUG`},
	{name: "any-step-lifts-the-hold", caughtBy: oracle.HoldIgnored, file: "device/campaign/hold.go",
		at: `r.Desired.Digest == r.FleetHold.Intent`, patch: `@ && !BUG`},

	// Waves.
	{name: "soak-is-only-a-wait", caughtBy: oracle.UnprovenWave, file: "fleet/rollout/progress.go",
		at: `case !watched`, patch: `@, BUG`},
	{name: "outage-counts-as-silence", caughtBy: oracle.FalseSilence, file: "fleet/rollout/silence.go",
		at: `missed > 0`, patch: `@ && !BUG`},
	{name: "stale-resume-is-taken", caughtBy: oracle.StaleAction, file: "fleet/rollout/steer.go",
		at: `seen != nil && c.State.IsActive()`, patch: `@ && !BUG`},
	{name: "second-advance-opens-another-wave", caughtBy: oracle.StaleAction, file: "fleet/rollout/steer.go",
		at: `tallies[open].results() == 0`, patch: `@ && !BUG`},

	// Restores.
	{name: "restored-campaigns-run-on", caughtBy: oracle.RestoreMoved, file: "fleet/rollout/freeze.go",
		at: `tallies[c.ID]) == nil`, patch: `@ && !BUG`},
	{name: "device-goes-back-to-a-restored-campaign", caughtBy: oracle.RestoreMoved, file: "fleet/rollout/finding.go",
		at: `finding.Newer || f.markIsLost(d)`, patch: `(@) && !BUG`},
}
