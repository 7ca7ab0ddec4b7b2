package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Move is a device's way from its hawkBit client to the agent, and back if that image falls back.
type Move struct {
	// Shared lets a gateway token speak for the device though an agent has enrolled, until that agent's image passes its check.
	Shared bool `json:"shared,omitzero"`
	// Carried is the stand-in's last attempt. It stays in the agent's reports until the agent makes another after CarriedAfter.
	Carried      *protocol.Attempt   `json:"carried,omitempty"`
	CarriedAfter statement.AttemptID `json:"carried_after,omitempty"`
	// Agent is the agent's last report while the stand-in speaks, so that its return shows any records that went back.
	Agent *protocol.Report `json:"agent,omitempty"`
	// LeftAt is the version that the agent ran when the client last took over.
	LeftAt string `json:"left_at,omitempty"`
}

func (d *Device) hasAgent() bool { return d.Report != nil && !d.Hawkbit.Speaks }

// hasLostAgent judges the version that a hawkBit client reports. One that still runs beside the agent, with
// a version that never changes, is believed only once.
func (d *Device) hasLostAgent(version string, now time.Time) bool {
	differs := version != "" && version != d.version() && d.Hawkbit.Move.LeftAt != d.version()
	return differs || !d.Online(now)
}

// sharesGateway also holds while the agent installs an image that may have only the hawkBit client, lest the device be locked out.
func (f *FleetState) sharesGateway(d *Device) bool {
	if d.SecretHash == "" || d.Hawkbit.Move.Shared {
		return true
	}
	active := d.ActiveAttempt()
	if active == nil || !d.Hawkbit.Known || active.State == protocol.Dispatched && !d.Silent {
		return false
	}
	a := d.AssignmentWith(active.Digest)
	return a != nil && f.Campaign(a.Cause).Kind == KindRecall || active.Version != "" && active.Version == d.Hawkbit.From
}

// takeOver makes the stand-in's first report. After an agent it goes on from that one's intent and attempts.
func (s *StandIn) takeOver() {
	d, h, agent := s.device, &s.device.Hawkbit, s.device.Report
	d.Carried, d.Report, d.ReportID, d.Refusal = nil, &protocol.Report{Status: protocol.Status{Device: d.ID}, Fields: allFields, Agent: HawkbitAgent}, "", ""
	if h.Known, h.Speaks = true, true; agent == nil {
		return
	}
	before, status := ownCopy(agent).Status, &d.Report.Status
	h.Move = Move{Shared: true, Agent: agent, LeftAt: before.Observed.Version}
	h.From, h.WorkedAt, d.Foreign = before.Observed.Version, s.now, false
	status.Attempts, status.Desired, status.Observed.Version = before.Attempts, before.Desired, before.Observed.Version
	s.note(reason.FleetActed.Because("the hawkBit client speaks for the device again, in place of the agent"))
	// An answer that the agent has not fetched is due again if it comes back.
	if d.Commands.ReconciledBy == ByPolicy {
		d.FreshOrdering, d.FreshLedger = d.FreshOrdering || d.Commands.Reconcile != nil, d.FreshLedger || d.Commands.Ledger != nil
	}
	active := d.ActiveAttempt()
	if desired := status.Desired; desired != nil {
		if desired.AttemptsLeft = min(desired.AttemptsLeft, 1); active != nil && active.Digest == desired.Digest {
			desired.AttemptsLeft = 0
		}
	}
	if left := h.Attributes[s.settings.VersionKey] != before.Observed.Version; left && active != nil && hasBooted(*active, before.Observed) {
		s.end(protocol.RolledBack, reason.FellBack.Because("%s booted, and the device is back on its hawkBit client", s.activeTitle()))
	} else if last := d.lastSuccess(); left && last != nil {
		status.Observed.Drift = last.Version == before.Observed.Version
	}
}

// agentsLast is the report that an agent's next one follows, or nil.
func (d *Device) agentsLast() *protocol.Report {
	if d.Hawkbit.Speaks {
		return d.Hawkbit.Move.Agent
	}
	return d.Report
}

// withoutStale is for an agent that a hawkBit client has brought back. Until it has looked at the
// slots, it reports what it saw before it left: its old version, and no sign of the client's install.
func (d *Device) withoutStale(observed protocol.Observed) protocol.Observed {
	brought, leftAt := d.Hawkbit.Move.Carried, d.Hawkbit.Move.LeftAt
	if d.Hawkbit.Speaks {
		brought = d.LastAttempt()
	}
	if brought == nil || !isAction(*brought) {
		return observed
	}
	// Nor is that install a drift from the agent's own last one.
	if observed.Drift = observed.Drift && observed.Version != brought.Version; ShownState(*brought).Ended() || leftAt == "" {
		return observed
	}
	showsInstall := observed.Version == brought.Version || slices.ContainsFunc(observed.Slots, func(s slot.Slot) bool { return s.Version == brought.Version })
	if observed.Version != leftAt || showsInstall {
		return observed
	}
	return protocol.Observed{Compatible: observed.Compatible, Version: d.version(), Health: protocol.HealthChecking}
}

// carriedAction is the attempt from before the device's move, if its hawkBit client made that.
func (d *Device) carriedAction() *protocol.Attempt {
	if carried := d.Hawkbit.Move.Carried; carried != nil && isAction(*carried) {
		return carried
	}
	return nil
}

// isFromBeforeClient reports whether the agent still has an intent from before the hawkBit client installed what runs.
func (d *Device) isFromBeforeClient(a *Assignment) bool {
	carried := d.carriedAction()
	runs := carried != nil && carried.State.Succeeded()
	return runs && a != nil && a == d.accepted() && a.Epoch == carried.Epoch && a.Generation < carried.Generation
}

// hasFromClient reports whether the device's last install was of this bundle, and by its hawkBit client.
func (d *Device) hasFromClient(bundle digest.SHA256) bool {
	carried := d.carriedAction()
	return carried != nil && carried.Bundle == bundle
}

// isClientsInstall is for the row that an agent's log makes of an install that it did not dispatch.
func (d *Device) isClientsInstall(row HistoryRow) bool {
	carried := d.carriedAction()
	return carried != nil && row.ToVersion == carried.Version
}

// carry hands the device to an agent that reports, and returns its attempts with the one that brought its image.
func (d *Device) carry(status protocol.Status, now time.Time) []protocol.Attempt {
	h, own := &d.Hawkbit, LastReport{Report: &protocol.Report{Status: status}}
	var ownLast statement.AttemptID
	if last := own.LastAttempt(); last != nil {
		ownLast = last.ID
	}
	if h.Speaks {
		h.Move.Agent, h.Move.Carried, h.Move.CarriedAfter = nil, d.LastAttempt(), ownLast
		if h.Action.ID != 0 {
			h.Closed = append(slices.Clone(h.Closed), h.Action.ID)
		}
		h.Speaks, h.Action, h.WorkedAt = false, HawkbitAction{}, time.Time{}
		h.Move.Shared = h.Move.Shared || status.Observed.Health != ""
	}
	if d.Refusal = ""; status.Observed.Health == protocol.HealthPassed {
		h.Move.Shared = false
	}
	isOwn := func(a protocol.Attempt) bool { return a.ID == h.Move.Carried.ID }
	if h.Move.Carried == nil || ownLast != h.Move.CarriedAfter || slices.ContainsFunc(status.Attempts, isOwn) {
		h.Move.Carried, h.Move.CarriedAfter = nil, ""
		return status.Attempts
	}
	h.Move.Carried = new(d.judgeCarried(*h.Move.Carried, status.Observed, now))
	return append(slices.Clone(status.Attempts), *h.Move.Carried)
}

// judgeCarried goes by the agent's check of the running system, which is better evidence than an attribute.
func (d *Device) judgeCarried(attempt protocol.Attempt, observed protocol.Observed, now time.Time) protocol.Attempt {
	state, why := d.verdictOn(&attempt)
	final := !d.mayYetBoot(attempt) && ShownState(attempt) != protocol.Written
	switch runs := attempt.Version != "" && attempt.Version == observed.Version && !final; {
	case runs && observed.Health == protocol.HealthPassed:
		state, why = protocol.Confirmed, reason.HealthPassed.Because("%s has passed the check of its agent", attempt.Version)
	case runs && observed.Health == protocol.HealthFailed:
		state, why = protocol.Unhealthy, reason.HealthFailed.Because("%s has failed the check of its agent", attempt.Version)
	case runs:
		state, why = protocol.Written, reason.AwaitingHealth.Because("its agent has yet to pass it")
	case why == nil && !attempt.State.Ended() && attempt.State != protocol.Unknown && observed.Health == protocol.HealthPassed:
		state, why = protocol.Unknown, reason.OutcomeUnheard.Because("the hawkBit client was given %s, and the device now has an agent that runs %q", attempt.Version, observed.Version)
		why = why.Then("find out what the device runs, then give a verdict from the fleet's queue")
	}
	if why == nil {
		return attempt
	}
	if state != attempt.State {
		attempt.Since = now
		d.overrule(attempt)
	}
	if attempt.State, attempt.Reason = state, *why; attempt.Version == observed.Version {
		attempt.Slot = observed.Booted
	}
	return attempt
}

// carries reports whether the agent has a campaign's bundle on trial that the hawkBit client installed. It needs no intent for that.
func (d *Device) carries(campaign ID) bool {
	return d.Hawkbit.Move.Carried != nil && d.attempting(campaign) != nil
}

// takesOnlyOwnSecret keeps an enrolment token from taking over a hawkBit device. Such an applicant gets a claim.
func (d *Device) takesOnlyOwnSecret(applicant Applicant) bool {
	return d.Hawkbit.Known && !applicant.AsHawkbit
}

// beginMove notes that an agent has enrolled for a device that had a hawkBit client.
func (d *Device) beginMove() {
	last := d.LastAttempt()
	d.Hawkbit.Move.Shared = d.Hawkbit.Speaks && last != nil && (!last.State.Ended() || last.Code == reason.CountedWritten)
}
