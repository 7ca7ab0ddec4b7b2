package agent

import (
	"context"
	"errors"
	"strings"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/device/window"
	"pawl/internal/device/zone"
	"pawl/internal/rauc"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// raucState is what RAUC said at the start of a step. It is asked before any lock
// is taken, so that a RAUC that hangs cannot keep a statement from being accepted.
type raucState struct {
	system rauc.System
	// slots is nil if RAUC is busy or unreachable.
	slots       *slot.Snapshot
	unreachable *reason.Reason
}

func (a *Agent) queryRAUC(ctx context.Context) raucState {
	var reported raucState
	slots, err := a.Installer.Slots(ctx)
	if err == nil || errors.Is(err, rauc.ErrBusy) {
		idle := err == nil
		if reported.system, err = a.Installer.System(ctx); err == nil && idle {
			reported.slots = &slots
		}
	}
	if err != nil {
		reported.unreachable = reason.InstallerUnreachable.Because("%v", err)
	}
	return reported
}

// readZone follows the device's time zone, which may change or be repaired at any time.
func (a *Agent) readZone() {
	for _, schedule := range []*window.Schedule{&a.settings.DownloadWindows, &a.settings.InstallWindows, &a.settings.RebootWindows} {
		if !schedule.Always() {
			schedule.Zone, schedule.ZoneErr = zone.Read(a.Config.TimeZone)
		}
	}
}

// gatherFacts adds what depends on the record. None of it waits for anything outside.
func (a *Agent) gatherFacts(ctx context.Context, tx *state.CampaignTx, reported raucState) (campaign.Facts, error) {
	now, err := a.Device.Clock.Now()
	if err != nil {
		return campaign.Facts{}, err
	}
	if a.justRan != nil {
		// Counted from here, its interval leaves a turn for other work however slowly RAUC answers.
		a.justRan.At, a.justRan = now, nil
	}
	record := tx.Record
	facts := campaign.Facts{
		Now: now, Compatible: reported.system.Compatible, Slots: reported.slots, Unreachable: reported.unreachable,
		Answers: a.answers, Health: a.health, Reboot: a.reboot, BootStage: a.bootStage, ConfirmedStage: a.confirmedStage,
		Verified: a.verified, VerifiedSpare: a.verifiedSpare, Link: a.link(now), MadeBootable: a.madeBootable, CheckedIn: a.checkedIn, MarksFailingFor: a.markFailures.span,
	}
	if reported.slots == nil {
		return facts, nil
	}
	active := record.Active()
	ending := active != nil && active.State == protocol.Dispatched
	if ending {
		if completion, ok := a.Installer.Completion(string(active.ID)); ok {
			facts.Completion = &campaign.Completion{Succeeded: completion.Succeeded, Error: reason.BlankSecrets(completion.Error)}
		}
	}

	// The ledger only explains and holds retries. What is wrong with it is the
	// hook's to refuse, and must not keep a bundle without effects from installing.
	ledger, _ := a.Device.Ledger(ctx, tx)
	if a.doubts.found, facts.HasLedger = false, ledger != nil; ledger == nil {
		return facts, nil
	}
	if ledger.CountsUnfinished(reported.slots.Slots) {
		a.Device.UncountUnfinishedInstall(ctx, *reported.slots)
	}
	if ending {
		summary, _ := ledger.Summary(string(active.ID))
		facts.Effects, facts.EffectsOwed = describeEffects(summary), len(summary.Owed) > 0
	}
	var attempts []string
	for _, id := range record.AttemptsOfDesired() {
		attempts = append(attempts, string(id))
	}
	facts.EffectHold, _ = ledger.Hold(attempts, now)
	unfinished, _ := ledger.Unfinished()
	for _, each := range unfinished {
		// A hook call that was made stays as a record with no reason.
		facts.HasUnfinished = facts.HasUnfinished || each.AskedIn != "" && (each.Owed() || each.Why != nil)
		if each.Owed() && each.OwedByOperator() {
			facts.Redos = append(facts.Redos, campaign.Redo{Key: string(each.Key), Name: each.Name})
		}
	}
	a.doubts.update(ledger)
	return facts, nil
}

// describeEffects is the part of a failed install's report that says what its
// hooks did, since the failure undoes none of it.
func describeEffects(summary effect.Summary) string {
	var parts []string
	add := func(label string, infos []effect.Info) {
		var names []string
		for _, info := range infos {
			names = append(names, info.Name)
		}
		if len(names) > 0 {
			parts = append(parts, "effects "+label+": "+strings.Join(names, ", "))
		}
	}
	add("unresolved", summary.Unresolved)
	add("done", summary.Done)
	add("owed", summary.Owed)
	return strings.Join(parts, "; ")
}
