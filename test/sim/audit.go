package sim

import (
	"context"
	"slices"
	"strings"
	"time"

	"pawl/internal/device"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/pairs"
	"pawl/test/sim/sched"
)

// hear checks each change of an attempt as the device logs it.
func (b *board) hear(entry reason.Entry) {
	if entry.Code == reason.SlotReused {
		b.reused(entry.Attempt, b.position(statement.Epoch(entry.Epoch), statement.Generation(entry.Generation)))
	}
	if state := protocol.AttemptState(entry.Decision); state.Ended() || state == protocol.Written || state == protocol.Unknown {
		b.tally("attempt " + string(state))
		b.stint.Enter(pairs.State(state))
		b.truth.Claimed(entry.Attempt, b.position(statement.Epoch(entry.Epoch), statement.Generation(entry.Generation)), string(state))
	}
	if entry.Decision == reason.Decision(protocol.Unhealthy) {
		b.truth.Stays(b.bootable())
	}
	if entry.Code == reason.HealthPassed && strings.Contains(entry.Text, string(b.rauc.Booted())) {
		b.truth.ProofRecorded()
	}
	if entry.Decision == reason.Decision(protocol.Satisfied) {
		b.truth.Satisfied(b.position(statement.Epoch(entry.Epoch), statement.Generation(entry.Generation)), func(version string) bool {
			r := b.release(version)
			return r == nil || !r.bundle.Manifest().ImagesOnly
		})
		mayBeOld := !b.stepped || b.logLost
		b.truth.SatisfiedWith(b.wouldBoot(), mayBeOld || b.install != nil || b.blows != b.blowsAtStep)
	}
}

// status is pawl status, checked.
func (b *board) status(d *device.Device) (protocol.Status, error) {
	status, err := d.Status(context.Background())
	if err != nil {
		return status, err
	}
	mark := b.position(status.Epoch, 0)
	if status.Desired != nil {
		mark.Generation = uint64(status.Desired.Generation)
	}
	b.truth.Reported(mark, status.Reconciling)
	b.truth.LedgerReported(status.Ledger.ID != "")
	for _, attempt := range status.Attempts {
		b.truth.Claimed(string(attempt.ID), b.position(attempt.Epoch, attempt.Generation), string(attempt.State))
		if attempt.Code == reason.AttemptGivenBack {
			b.truth.GivenBack(string(attempt.ID))
		}
	}
	return status, nil
}

// audit checks what the device has saved, at the end of a run.
func (b *board) audit(task *sched.Task) {
	b.spawn("audit", func(p *process) {
		d, ctx := p.device(), context.Background()
		b.auditSkips(must(b.status(d)))
		for _, record := range must(must(d.Store.Ledger(ctx)).Records()) {
			if record.Class.AtMostOnce() {
				b.truth.Recorded(string(record.Key), string(record.State))
			}
		}
		var logged []oracle.Reason
		for _, entry := range must(d.Store.ReadLog(ctx)).Entries {
			logged = append(logged, oracle.Reason{Code: string(entry.Code), Text: entry.Text})
		}
		b.truth.Logged(logged)
	}).await(task, time.Hour)
}

// auditSkips checks that the hooks which RAUC skipped in the latest install have left a trace.
func (b *board) auditSkips(status protocol.Status) {
	if b.latest == nil || b.latest != b.written || !b.latest.release.bundle.InstallCheck {
		return
	}
	// The agent may have dismissed the work of an attempt that came to nothing.
	stands := func(a protocol.Attempt) bool {
		return string(a.ID) == b.latest.attempt && (!a.State.Ended() || a.State.Succeeded())
	}
	if b.latest.attempt != "" && !slices.ContainsFunc(status.Attempts, stands) {
		return
	}
	var (
		work  []oracle.Work
		shown []string
	)
	for _, k := range b.latest.release.kinds {
		each := oracle.Work{Effect: k.name, Hook: hookName(k.on, k.slotClass)}
		if k.per != "slot" {
			each.Deed = k.deed(b.latest.release, 0)
		}
		if k.on.IsSlotHook() && k.per != "" {
			work = append(work, each)
		}
	}
	for _, owed := range status.Ledger.Attention {
		shown = append(shown, owed.Text)
	}
	b.truth.Owed(work, shown)
}

// atRest reports whether a status shows nothing left to do or to decide.
func (b *board) atRest(status protocol.Status) bool {
	for _, attempt := range status.Attempts {
		if !attempt.State.Ended() {
			return false
		}
	}
	for _, needy := range status.Ledger.Attention {
		if needy.State != "planned" {
			return false
		}
	}
	return b.powered && b.install == nil && status.Hold == nil && !status.Reconciling && status.Ledger.ID != ""
}

// runs reports whether the board truly runs a release, confirmed.
func (b *board) runs(r *release) bool {
	version, confirmed := b.truth.Runs()
	return version == r.version && confirmed
}

// hasDone reports whether a release that is wanted, runs and is at rest has had all its effects.
func (b *board) hasDone(r *release) bool {
	var wanted []oracle.Deed
	for _, k := range r.kinds {
		// auditSkips judges the hooks that RAUC may skip.
		if k.per != "" && !k.optional && k.compensates == "" && (k.on.IsStage() || !b.SkipsSame) {
			wanted = append(wanted, k.deed(r, 1-b.truth.Spare()))
		}
	}
	return b.truth.RestsWith(wanted)
}

// verdictOnEffect is what an operator finds at the target, once nothing is on its way there.
func (b *board) verdictOnEffect(key string) (verdict statement.Verdict, known bool) {
	deed := b.truth.Deed(key)
	if b.truth.Happened(deed) {
		return statement.Done, true
	}
	if b.pending[deed] > 0 {
		return statement.NotDone, false
	}
	b.truth.Inspected(deed)
	return statement.NotDone, true
}

// verdictOnAttempt is what an operator finds in the slot that the status names.
func (b *board) verdictOnAttempt(id statement.AttemptID, status protocol.Status) statement.Verdict {
	b.truth.Ruled(string(id))
	elsewhere := func(a protocol.Attempt) bool { return a.ID == id && a.Slot != "" && a.Slot != b.written.target }
	if b.written != nil && b.written.attempt == string(id) && !slices.ContainsFunc(status.Attempts, elsewhere) && !b.operator.Cautious {
		return statement.Done
	}
	return statement.NotDone
}
