package rollout

import (
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// NoteLedgerLoss compares a device's new report with its last. If its ledger has
// forgotten anything in between, no "not done" that stands now holds for it any more.
func (f *FleetState) NoteLedgerLoss(d *Device, last *protocol.Report) {
	if last == nil || last.Status.Ledger.ID == "" {
		return
	}
	before, after := last.Status.Ledger, d.Report.Status.Ledger
	if before.ID != after.ID || after.Sequence < before.Sequence {
		d.LostAfterAssumption = f.Assumptions.Last
	}
}

// ApplyAssumptions prepares what the standing assumptions have to tell a device, and
// returns those that now answer a doubt in its report.
//
// An agent that takes assumptions gets them ahead of its doubts, and so fails no
// install. An older one gets a resolution for each doubt that it reports.
func (f *FleetState) ApplyAssumptions(d *Device, now time.Time) (answering []statement.Assumption) {
	if d.Report == nil || f.Freeze != nil {
		return nil
	}
	list := f.Assumptions.For(d)
	if d.Report.Ledger != nil {
		answering = d.prepareAssumptions(list)
	} else {
		d.Commands.Assumptions, answering = nil, f.resolveByAssumptions(d, list)
	}
	for _, a := range answering {
		for _, doubt := range d.pastDoubts() {
			if last := d.LastAttempt(); last != nil && speaksOf(a, doubt) && stoppedBy(last, doubt.Name) {
				d.Commands.Excused = last.ID
			}
		}
	}
	f.giveBackAttempt(d, now)
	return answering
}

func (d *Device) prepareAssumptions(list []statement.Assumption) (answering []statement.Assumption) {
	past, pending := d.Report.Ledger.Past, d.Commands.Assumptions
	d.Commands.Assumptions = nil
	if past == nil || d.Status().Ledger.ID == "" || past.Assumed == statement.DigestOfAssumptions(list) {
		return nil
	}
	d.Commands.Assumptions = &statement.Assumptions{Device: d.ID, Ledger: d.Status().Ledger.ID, Revision: past.Revision + 1, Assume: list}
	for _, a := range list {
		alreadySent := pending != nil && slices.Contains(pending.Assume, a)
		if !alreadySent && slices.ContainsFunc(d.pastDoubts(), func(doubt protocol.Effect) bool { return speaksOf(a, doubt) }) {
			answering = append(answering, a)
		}
	}
	return answering
}

func (f *FleetState) resolveByAssumptions(d *Device, list []statement.Assumption) (answering []statement.Assumption) {
	for _, a := range list {
		earlier := len(d.Commands.Resolutions)
		for _, doubt := range d.pastDoubts() {
			if doubt.Name == a.Effect {
				// It is refused if an operator has given this doubt a verdict of its own, which stands.
				_ = f.Resolve(d, QuestionEffect, doubt.Key, statement.Resolution{Verdict: a.Verdict, By: a.By, Reason: a.Reason})
			}
		}
		if len(d.Commands.Resolutions) > earlier {
			answering = append(answering, a)
		}
	}
	return answering
}

// speaksOf reports whether an assumption is about an effect in doubt, or about the original that it waits for.
func speaksOf(a statement.Assumption, doubt protocol.Effect) bool {
	return doubt.Name == a.Effect || strings.Contains(doubt.Text, "it compensates "+a.Effect+",")
}

// pastDoubts lists the reported effects that are in doubt only because the ledger's past is unknown.
func (r *LastReport) pastDoubts() []protocol.Effect {
	return slices.DeleteFunc(slices.Clone(r.Status().Ledger.Attention), func(e protocol.Effect) bool {
		if detail := r.Report.Ledger; detail != nil {
			return detail.Past == nil || !slices.Contains(detail.Past.Doubts, e.Key)
		}
		// An agent without the detail says so only in these words, which it drops at its first dispatch.
		return e.Dispatch != 1 || !strings.HasPrefix(e.Text, "effect "+e.Name+" is unresolved: it may have happened before this ledger began")
	})
}

// assumedBy names who gave the assumption that is on its way to answer an item, if one is.
func (d *Device) assumedBy(item QueueItem) string {
	if pending := d.Commands.Assumptions; pending != nil {
		for _, a := range pending.Assume {
			if slices.ContainsFunc(d.pastDoubts(), func(e protocol.Effect) bool { return e.Key == item.Key && speaksOf(a, e) }) {
				return a.By
			}
		}
	}
	return ""
}

// stoppedBy reports whether the attempt has failed of an effect, or may be about to.
func stoppedBy(attempt *protocol.Attempt, effect string) bool {
	failedOfIt := attempt.State == protocol.Failed && strings.Contains(attempt.Text, effect)
	return failedOfIt || attempt.State == protocol.Dispatched
}

// giveBackAttempt grants one more attempt where the last was spent on a doubt that is
// answered. Unlike an operator's retry, it waits out a pause or a halt.
func (f *FleetState) giveBackAttempt(d *Device, now time.Time) {
	last, desired := d.LastAttempt(), d.Status().Desired
	excused := last != nil && last.ID == d.Commands.Excused
	if excused && !last.State.Ended() {
		return
	}
	d.Commands.Excused = ""
	spent := excused && last.State == protocol.Failed && desired != nil && desired.AttemptsLeft == 0
	if accepted := d.accepted(); spent && accepted != nil && d.Commands.Retry == 0 {
		f.grantRetry(d, f.Campaign(accepted.Cause), now)
	}
}
