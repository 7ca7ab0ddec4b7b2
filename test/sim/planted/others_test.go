//go:build planted

package planted

import "pawl/test/sim/oracle"

// otherBugs take out further rules, so that every checker is seen to object.
var otherBugs = []bug{
	// Ordering.
	{name: "no-fence", caughtBy: oracle.StaleInstall, file: "device/agent/step.go",
		at:    `err = a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {`,
		patch: `if BUG { late := &lateInstaller{Installer: a.Installer}; a.Installer = late; defer late.send(a) }; @`,
		helpers: `
			type lateInstaller struct { rauc.Installer; request *rauc.Request }
			func (l *lateInstaller) Install(_ context.Context, r rauc.Request) error { l.request = &r; return nil }
			func (l *lateInstaller) send(a *Agent) {
				if cause := recover(); cause != nil { panic(cause) }
				if a.Installer = l.Installer; l.request != nil { l.Installer.Install(context.Background(), *l.request) }
			}`},
	{name: "deleted-tombstone", caughtBy: oracle.FallenMark, file: "device/campaign/accept.go",
		at: `r.Desired = next`, patch: `@; if BUG && next.Action == statement.None { r.Desired = nil }`},
	{name: "conflict-ignored", caughtBy: oracle.StaleInstall, file: "device/campaign/accept.go",
		at: `current.ConflictingDigest = id.Digest`, patch: `if !BUG { @ }`},
	{name: "no-withdrawal", caughtBy: oracle.StaleInstall, file: "device/campaign/withdraw.go",
		at: `func (r *Record) MustWithdraw() bool {`, patch: `@ if BUG { return false }`},
	{name: "lost-record-reads-as-empty", caughtBy: oracle.FallenMark, file: "device/state/campaign_load.go",
		at: `func (tx *CampaignTx) startReconciling(cause string) []reason.Entry {`, patch: `@ if BUG { return nil }`},
	{name: "duplicate-starts-again", caughtBy: oracle.Unpermitted, file: "device/campaign/accept.go",
		at: `r.redeliver(delivery)`, patch: `if BUG { r.Desired.AttemptsUsed = 0 }; @`},
	{name: "no-approval", caughtBy: oracle.Unpermitted, file: "device/campaign/dispatch.go",
		at: `policy.Approval && !d.Approved`, patch: `@ && !BUG`},
	{name: "window-ignored", caughtBy: oracle.OutOfTime, file: "device/window/window.go",
		at: `!s.open(at)`, patch: `@ && !BUG`},
	{name: "retry-grant-dropped", caughtBy: oracle.Stuck, file: "device/campaign/grant.go",
		at: `r.Desired.RetryAfter, r.Hold = after, nil`, patch: `if !BUG { @ }`},
	{name: "refusal-not-logged", caughtBy: oracle.SilentRefusal, file: "device/state/campaign_tx.go",
		at: `return tx.store.Log(context.Background(), entries...)`, patch: `if BUG { return nil }; @`},

	// Attempts.
	{name: "idle-means-success", caughtBy: oracle.InventedOutcome, file: "device/campaign/outcome.go",
		at: `return protocol.Interrupted, `, patch: `if BUG { return written("RAUC is idle") }; @`},
	{name: "no-health-check", caughtBy: oracle.InventedOutcome, file: "device/agent/confirm.go",
		at: `len(a.Config.HealthCommand) > 0`, patch: `@ && !BUG`},
	{name: "withdrawn-slot-stays-bootable", caughtBy: oracle.InventedOutcome, file: "device/agent/marks.go",
		at: `return a.mark(ctx, rauc.MarkBad, bad)`, patch: `if BUG { return nil }; @`},
	{name: "fallback-overwritten", caughtBy: oracle.LostFallback, file: "device/campaign/dispatch.go",
		at: `case !f.Bundle.Inspected && r.Observed.Boot.Health == protocol.HealthChecking:`,
		patch: `case BUG && !f.Bundle.Inspected: return Step{Do: Inspect, Intent: d.IntentID}
			case BUG && r.Observed.Boot.Health == protocol.HealthChecking: return Step{Do: Dispatch, Intent: d.IntentID}; @`},
	{name: "stage-without-evidence", caughtBy: oracle.UnwantedStage, file: "device/campaign/stage.go",
		at: `case r.Desired == nil:`, patch: `case r.Desired == nil && BUG: return ""; @`},
	{name: "withdrawn-slot-is-confirmed", caughtBy: oracle.NotWithdrawn, file: "device/campaign/withdraw.go",
		at: `|| boot.inRescue() {`, patch: `|| BUG @`},
	{name: "mark-undoes-an-activation", caughtBy: oracle.UndoneActivation, file: "device/campaign/activation.go",
		at: `func (r *Record) PlanGoodMark(slots slot.Snapshot) GoodMark {`, patch: `@ if BUG { return GoodMark{} }`},
	{name: "boot-stage-is-not-made-up", caughtBy: oracle.UnrunEffect, file: "device/campaign/stage.go",
		at: `!boot.BootStageOwed`, patch: `@ || BUG`},

	// Effects.
	{name: "skipped-hook-untraced", caughtBy: oracle.SilentSkip, file: "device/hook/preflight.go",
		at: `s.expectHookCalls(manifest)`, patch: `if !BUG { @ }`},
	{name: "attempt-id-in-the-key", caughtBy: oracle.RepeatedEffect, file: "device/hook/bind.go",
		at: `content, err := s.plan.Content(e)`, patch: `@; if BUG { scope.Name += string(s.owner.Attempt) }`},
	{name: "receipt-before-dispatch", caughtBy: oracle.InventedOutcome, file: "device/hook/fence.go",
		at: `return s.save(ctx, at, sending)`, patch: `if early := sending; BUG { early.State = effect.Done; return s.save(ctx, at, early) }; @`},
	{name: "dispatch-not-recorded", caughtBy: oracle.RepeatedEffect, file: "device/hook/fence.go",
		at: `return s.save(ctx, at, sending)`, patch: `if BUG { return nil }; @`},
	{name: "no-key-lifetime", caughtBy: oracle.RepeatedEffect, file: "device/effect/doubt.go",
		at: `lifetime == 0`, patch: `@ || BUG`},
	{name: "untrusted-clock-believed", caughtBy: oracle.RepeatedEffect, file: "platform/clock/clock.go",
		at: `i.Trusted && earlier.Trusted`, patch: `@ || BUG`},
	{name: "no-settle-time", caughtBy: oracle.RepeatedEffect, file: "device/effect/replay.go",
		at: `wait <= 0`, patch: `(@ || BUG)`},
	{name: "only-the-lock-tells-of-a-command", caughtBy: oracle.TwoWriters, file: "device/state/ledger_keys.go",
		at: `s.options.StillRuns(tag)`, patch: `@ && !BUG`},
	{name: "lock-not-inherited", caughtBy: oracle.TwoWriters, file: "device/hook/run.go",
		at: `command.Lock = r.lock.Inheritable()`, patch: `if !BUG { @ }`},
	{name: "orphan-carries-on", caughtBy: oracle.TwoWriters, file: "device/hook/fence.go",
		at: `!s.InstallerPresent()`, patch: `@ && !BUG`},
	{name: "hook-ignores-supersession", caughtBy: oracle.StaleEffect, file: "device/hook/fence.go",
		at: `s.owner.Attempt == "" || s.point == plan.Boot`, patch: `@ || BUG`},
	{name: "new-ledger-claims-no-past", caughtBy: oracle.RepeatedEffect, file: "device/ledger.go",
		at: `stmt.Past == statement.PastLost`, patch: `@ && !BUG`},
	{name: "absent-compensation-is-sent", caughtBy: oracle.LostDoubt, file: "device/effect/replay.go",
		at: `case r.awaitsOriginal()`, patch: `@ && !BUG`},

	// Records.
	{name: "missing-sync", caughtBy: oracle.FallenMark, file: "platform/durable/tx.go",
		at: `return t.sync(i, next)`, patch: `if BUG && previous != nil { return nil }; @`},
	{name: "no-checksum", caughtBy: oracle.Stuck, file: "platform/durable/frame.go",
		at: `if !bytes.HasPrefix(read, newHeader(`, patch: `if BUG { return read }; @`},

	// The fleet.
	{name: "recall-takes-back-a-bystander", caughtBy: oracle.StrayRecall, needsFleet: true, file: "fleet/rollout/recall.go",
		at: `installedFor(d.Running)`, patch: `@ || BUG`},
	{name: "shut-wave-is-given", caughtBy: oracle.Unasked, needsFleet: true, file: "fleet/rollout/follow.go",
		at: `member.Wave <= c.OpenWave()`, patch: `(@ || BUG)`},
	{name: "failure-forgotten-at-a-handover", caughtBy: oracle.FailedAgain, needsFleet: true, file: "fleet/rollout/follow.go",
		at: `return member.Progress.IsFailure() || member`, patch: `if BUG && member.Progress.IsFailure() { return false }; @`},
	{name: "way-back-from-any-version", caughtBy: oracle.StaleKnowledge, needsFleet: true, file: "fleet/rollout/follow.go",
		at: `len(versions) > 0`, patch: `@ && !BUG`},
	{name: "stone-has-the-campaigns-transition", caughtBy: oracle.WrongTransition, needsFleet: true, file: "fleet/rollout/follow.go",
		at: `!c.owns(bundle.SHA256)`, patch: `@ && !BUG`},
	{name: "generation-from-the-mark-alone", caughtBy: oracle.ReusedGeneration, needsFleet: true, file: "fleet/rollout/issue.go",
		at: `generation := max(install.Generation, mark+1, f.usedUp(d)+1)`, patch: `@; if BUG { generation = mark+1 }`},
	{name: "any-step-lifts-the-hold", caughtBy: oracle.HoldIgnored, needsFleet: true, file: "device/campaign/hold.go",
		at: `r.Desired.Digest == r.FleetHold.Intent`, patch: `@ && !BUG`},
	{name: "restored-campaigns-run-on", caughtBy: oracle.RestoreMoved, needsFleet: true, file: "fleet/rollout/freeze.go",
		at: `tallies[c.ID]) == nil`, patch: `@ && !BUG`},
	{name: "sick-device-is-not-listed", caughtBy: oracle.Unlisted, needsFleet: true, file: "fleet/rollout/device.go",
		at: `status.Observed.Health == protocol.HealthFailed`, patch: `@ && !BUG`},
}
