package planted

import "pawl/test/sim/oracle"

// bug is a patch to one file under internal/. It replaces the text at, for which
// "@" stands in it. "BUG" is true only while this bug is turned on.
type bug struct {
	name            string
	caughtBy        oracle.Checker
	file, at, patch string
	// helpers go at the end of the file.
	helpers string
}

var bugs = []bug{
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
	{name: "satisfied-with-a-hook-left", caughtBy: oracle.SkippedWork, file: "device/campaign/satisfy.go",
		at: `manifest.ImagesOnly || hooksHaveRun`, patch: `@ || BUG`},
	{name: "withdrawal-waits-for-a-command", caughtBy: oracle.NotWithdrawn, file: "device/agent/withdraw.go",
		at: `a.Meanwhile == nil`, patch: `@ || BUG`},
	{name: "withdrawn-slot-is-confirmed", caughtBy: oracle.NotWithdrawn, file: "device/campaign/withdraw.go",
		at: `; !withdrawn`, patch: `@ || BUG`},

	// Booting.
	{name: "install-from-a-slot-that-will-not-boot", caughtBy: oracle.NothingBoots, file: "device/campaign/bootable.go",
		at: `func (r *Record) awaitBootable(f Facts, s Settings) (step Step, waits bool) {`, patch: `@ if BUG { return }`},
	{name: "mark-undoes-an-activation", caughtBy: oracle.UndoneActivation, file: "device/campaign/activation.go",
		at: `func (r *Record) PlanGoodMark(slots slot.Snapshot) GoodMark {`, patch: `@ if BUG { return GoodMark{} }`},
	{name: "rescue-slot-is-confirmed", caughtBy: oracle.RescueMarked, file: "device/campaign/rescue.go",
		at: `slices.Contains(s.ReadOnly, root.Name)`, patch: `@ && !BUG`},
	{name: "no-mark-without-state", caughtBy: oracle.LeftUnmarked, file: "device/agent/standby.go",
		at: `!state.IsUnusable(failure)`, patch: `@ || BUG`},
	{name: "proof-lost-over-a-failed-read", caughtBy: oracle.LostProof, file: "device/campaign/proof.go",
		at: `func (c ConfirmedSlot) matches(now slot.Slot, boot Boot) bool {`, patch: `@ if BUG && !now.Good && now.State != slot.Booted { return false }`},
	{name: "confirmed-without-the-fleet", caughtBy: oracle.UnreachableKept, file: "device/campaign/link.go",
		at: `a == nil || a.Link.Passed`, patch: `@ || BUG`},
	{name: "confirmed-with-faulty-settings", caughtBy: oracle.FaultyKept, file: "device/agent/boot_stage.go",
		at: `fault != nil`, patch: `@ && !BUG`},
	{name: "endless-fall-backs", caughtBy: oracle.EndlessReboots, file: "device/campaign/fallback.go",
		at: `r.Observed.Boot.FailedFallBacks >= maxFallBacks`, patch: `@ && !BUG`},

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
	{name: "settle-counts-from-the-time-out", caughtBy: oracle.EarlyRepeat, file: "device/effect/senders.go",
		at: `if now.Boot != r.Doubt.Last.Boot {`, patch: `if BUG && now.Boot == r.Doubt.Last.Boot { now.UptimeMillis = min(now.UptimeMillis, r.Doubt.Last.UptimeMillis+r.Doubt.Contract.TimeoutMillis) }; @`},
	{name: "only-the-lock-tells-of-a-command", caughtBy: oracle.TwoWriters, file: "device/state/ledger_keys.go",
		at: `s.options.StillRuns(tag)`, patch: `@ && !BUG`},
	{name: "cache-believed", caughtBy: oracle.FalseAnswer, file: "device/effect/inquiry.go",
		at: `reply := ask(WithNonce)`, patch: `@; if BUG { reply = ask(AsWritten) }`},
	{name: "no-decoy", caughtBy: oracle.FalseAnswer, file: "device/effect/inquiry.go",
		at: `func checkAgainstDecoy(reply, decoy Reply) Answer {`, patch: `@ if BUG { return reply.Answer }`},
	{name: "lock-not-inherited", caughtBy: oracle.TwoWriters, file: "device/hook/run.go",
		at: `command.Lock = r.lock.Inheritable()`, patch: `if !BUG { @ }`},
	{name: "orphan-carries-on", caughtBy: oracle.TwoWriters, file: "device/hook/fence.go",
		at: `!s.InstallerPresent()`, patch: `@ && !BUG`},
	{name: "hook-ignores-supersession", caughtBy: oracle.StaleEffect, file: "device/hook/fence.go",
		at: `s.owner.Attempt == "" || s.point == plan.Boot`, patch: `@ || BUG`},
	{name: "new-ledger-claims-no-past", caughtBy: oracle.RepeatedEffect, file: "device/ledger.go",
		at: `stmt.Past == statement.PastLost`, patch: `@ && !BUG`},
	{name: "only-named-releases-in-doubt", caughtBy: oracle.ForgottenEffect, file: "device/effect/past.go",
		at: `named || p.Evidence == nil`, patch: `@ || BUG`},
	{name: "unknown-original-taken-for-not-done", caughtBy: oracle.LostDoubt, file: "device/effect/compensation.go",
		at: `l.header.UnknownPast != nil`, patch: `@ && !BUG`},
	{name: "absent-compensation-is-sent", caughtBy: oracle.LostDoubt, file: "device/effect/replay.go",
		at: `case r.awaitsOriginal()`, patch: `@ && !BUG`},

	// Records.
	{name: "missing-sync", caughtBy: oracle.FallenMark, file: "platform/durable/tx.go",
		at: `return t.sync(i, next)`, patch: `if BUG && previous != nil { return nil }; @`},
	{name: "no-checksum", caughtBy: oracle.Stuck, file: "platform/durable/frame.go",
		at: `if !bytes.HasPrefix(read, newHeader(`, patch: `if BUG { return read }; @`},
}
