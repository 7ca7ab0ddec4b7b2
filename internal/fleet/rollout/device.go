package rollout

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Device is what the fleet keeps of one device.
type Device struct {
	ID statement.DeviceID `json:"id"`
	Credential
	Placement
	LastReport
	Runs
	RestoreEvidence
	Hawkbit  Hawkbit         `json:"hawkbit,omitzero"`
	Commands PendingCommands `json:"orders,omitzero"`
	// Acts are the last few things that operators did about it, oldest first.
	Acts []Act `json:"acts,omitempty"`
	// ListedCompatible is what an import says of its board. The device's own word outranks it.
	ListedCompatible string `json:"listed_compatible,omitempty"`
	// Retired means that it is out of service: it is given no install, and counts for nothing.
	Retired bool `json:"retired,omitzero"`
	// HistoryRows numbers its rows in the history.
	HistoryRows int `json:"history_rows,omitzero"`
	// HandEffects are those of an install by hand that has yet to write a slot, and so to get its row.
	HandEffects []EffectResult `json:"hand_effects,omitempty"`
	// Approval is the last that its log has told of.
	Approval TakenApproval `json:"approval,omitzero"`
}

// NewDevice is a device of which nothing is known but that it is new.
func NewDevice(id statement.DeviceID) *Device {
	return &Device{ID: id, Credential: Credential{FreshOrdering: true, FreshLedger: true}}
}

// RebuiltDevice is a device from the list of a rebuild.
func RebuiltDevice(id statement.DeviceID) *Device {
	return &Device{ID: id, Credential: Credential{Rebuilt: true}}
}

// Compatible is the device's board, or empty if that is not known.
func (d *Device) Compatible() string {
	if d.Report == nil {
		return d.ListedCompatible
	}
	return cmp.Or(d.Report.Status.Observed.Compatible, d.ListedCompatible)
}

// Online reports whether the device's next check-in is not overdue, with room for the lag of SeenAt.
func (d *Device) Online(now time.Time) bool {
	return d.Report != nil && d.Carried == nil && !d.Revoked && now.Sub(d.SeenAt) <= overdueAfter(d.interval())
}

// OpenQuestions are those that the queue lists. A retired device asks none, but a claim on its id is still news.
func (d *Device) OpenQuestions() []QueueItem {
	return slices.DeleteFunc(d.Questions(), func(item QueueItem) bool { return d.Retired && item.Question != QuestionClaim })
}

// Condition sums the device up. The gravest condition wins.
func (d *Device) Condition() Condition {
	status := d.Status()
	asks := func(questions ...Question) bool {
		return slices.ContainsFunc(d.Questions(), func(item QueueItem) bool { return slices.Contains(questions, item.Question) })
	}
	switch {
	case d.Retired:
		return ConditionRetired
	case d.Revoked:
		return ConditionRevoked
	case d.Report == nil:
		return ConditionUnseen
	case d.Foreign:
		return ConditionForeign
	case asks(QuestionLostOrdering, QuestionLostLedger, QuestionBehind):
		return ConditionLostState
	case asks(QuestionEffect, QuestionAttempt):
		return ConditionUnsettled
	case asks(QuestionStranded):
		return ConditionStranded
	case d.Silent:
		return ConditionSilent
	case d.hasFailed() || isPermanentHold(status.HoldCode):
		return ConditionFailed
	case d.ActiveAttempt() != nil:
		return ConditionUpdating
	case status.Observed.Health == protocol.HealthFailed, status.HoldCode == reason.WrongVersion:
		return ConditionFailed
	case status.Observed.Drift, d.Drifted:
		return ConditionDrifted
	case status.Hold != nil || asks(QuestionRelease):
		return ConditionHeld
	case status.Desired != nil && status.Desired.AttemptsLeft > 0:
		return ConditionUpdating
	}
	return ConditionSteady
}

// hasFailed reports whether the last attempt did not succeed and no other will follow.
// A failure is history once the device has been given something newer.
func (r *LastReport) hasFailed() bool {
	last, desired := r.LastAttempt(), r.Status().Desired
	switch {
	case last == nil || !last.State.Ended() || last.State.Succeeded():
		return false
	case last.Code == reason.LinkUndecided || last.Code == reason.AttemptGivenBack:
		return false
	case desired == nil:
		return last.State != protocol.Withdrawn
	}
	return desired.Digest == last.Digest && desired.AttemptsLeft == 0
}

// isPermanentHold reports whether only another campaign can lift the hold.
func isPermanentHold(hold reason.Code) bool {
	return hold == reason.WindowExpired || hold == reason.BundleUnsupported || hold == reason.GenerationConflict || hold == reason.NoSlotToReuse
}
