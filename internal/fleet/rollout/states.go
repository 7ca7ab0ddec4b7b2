package rollout

import "slices"

// Kind is what a campaign is for.
type Kind string

// The kinds of campaign.
const (
	KindInstall Kind = "install"
	KindRecall  Kind = "recall"
)

// State is where a campaign stands.
type State string

// The states of a campaign. A completed one still serves devices that come late.
const (
	Running   State = "running"
	Paused    State = "paused"
	Halted    State = "halted"
	Completed State = "completed"
	Cancelled State = "cancelled"
	Recalled  State = "recalled"
)

// States lists every state.
func States() []State { return []State{Running, Paused, Halted, Completed, Cancelled, Recalled} }

// IsActive reports whether the server gives out the campaign's intents.
func (s State) IsActive() bool { return s == Running || s == Completed }

// Ended reports whether the campaign can never be active again.
func (s State) Ended() bool { return s == Cancelled || s == Recalled }

// Progress is how far one device has come in one campaign.
type Progress string

// The steps of a device in a campaign.
const (
	// Pending means that the device's wave is shut.
	Pending Progress = "pending"
	// Queued means that its wave is open, and it waits for room among those in flight. It is shown as Pending.
	Queued Progress = "queued"
	// Released means that the intent waits for the device to fetch it.
	Released Progress = "released"
	// Accepted means that the device has the intent, and downloads or holds.
	Accepted   Progress = "accepted"
	Installing Progress = "installing"
	Written    Progress = "written"
	Rebooting  Progress = "rebooting"
	// Verifying means that the new slot runs and is not confirmed yet.
	Verifying Progress = "verifying"
	// Soaking means that it has succeeded, and has yet to be heard at the end of the soak. It is shown as Succeeded.
	Soaking   Progress = "soaking"
	Succeeded Progress = "succeeded"
	Failed    Progress = "failed"
	// Silent means that the device began to install and was not heard from again.
	Silent Progress = "silent"
	// InDoubt means that the attempt is unknown until an operator resolves it.
	InDoubt Progress = "in-doubt"
	// Stranded means that it runs a recalled bundle, and has no way back.
	Stranded Progress = "stranded"
	// Dropped means that the campaign asks nothing of the device: it was cancelled,
	// a newer one took over, or it would be a downgrade or need a recalled bundle.
	Dropped Progress = "dropped"
)

// Progresses lists in order the steps that operators are shown.
func Progresses() []Progress {
	return []Progress{Pending, Released, Accepted, Installing, Written, Rebooting, Verifying, Succeeded, Failed, Silent, InDoubt, Stranded, Dropped}
}

// StoredProgresses lists every step.
func StoredProgresses() []Progress { return append(Progresses(), Queued, Soaking) }

// Failures lists the steps that count against a wave's threshold.
func Failures() []Progress { return []Progress{Failed, Silent, InDoubt, Stranded} }

// IsFailure reports whether the step is one of Failures.
func (p Progress) IsFailure() bool { return slices.Contains(Failures(), p) }

// IsSuccess reports whether the device has confirmed the bundle.
func (p Progress) IsSuccess() bool { return p == Succeeded || p == Soaking }

// HasResult reports whether the device has an outcome, good or bad.
func (p Progress) HasResult() bool { return p.IsSuccess() || p.IsFailure() }

// InFlight lists the steps between a wave's opening and a result.
func InFlight() []Progress {
	return []Progress{Released, Accepted, Installing, Written, Rebooting, Verifying}
}

// Condition sums up a device in one word.
type Condition string

// The conditions of a device.
const (
	// ConditionUnseen means that the device is listed or enrolled and has never reported.
	ConditionUnseen   Condition = "unseen"
	ConditionSteady   Condition = "steady"
	ConditionUpdating Condition = "updating"
	// ConditionHeld means that the device names something that it waits for.
	ConditionHeld Condition = "held"
	// ConditionFailed means that the last attempt did not succeed and no other will follow, that
	// the device cannot install what it was given, or that what it runs fails its check.
	ConditionFailed  Condition = "failed"
	ConditionDrifted Condition = "drifted"
	ConditionSilent  Condition = "silent"
	// ConditionUnsettled means an unresolved effect or an unknown attempt.
	ConditionUnsettled Condition = "unsettled"
	// ConditionLostState means that the device has lost its ordering or ledger, or went back in time.
	ConditionLostState Condition = "lost-state"
	// ConditionForeign means that no handover leads from the device's epoch to the fleet's.
	ConditionForeign Condition = "foreign"
	ConditionRevoked Condition = "revoked"
	// ConditionStranded means that the device runs a recalled bundle, and has no way back.
	ConditionStranded Condition = "stranded"
	// ConditionRetired is not among Conditions: only a list that asks for it has such a device.
	ConditionRetired Condition = "retired"
)

// Conditions lists every condition, the quiet ones first.
func Conditions() []Condition {
	return []Condition{ConditionSteady, ConditionUpdating, ConditionHeld, ConditionUnseen, ConditionRevoked, ConditionFailed, ConditionDrifted, ConditionSilent, ConditionUnsettled, ConditionLostState, ConditionForeign, ConditionStranded}
}

// AttentionConditions lists the conditions that need an operator's attention.
func AttentionConditions() []Condition {
	return []Condition{ConditionFailed, ConditionDrifted, ConditionSilent, ConditionUnsettled, ConditionLostState, ConditionForeign, ConditionStranded}
}

// NeedsAttention reports whether an operator should look at the device.
func (c Condition) NeedsAttention() bool { return slices.Contains(AttentionConditions(), c) }

// Question is the kind of an item in the queue.
type Question string

// What the queue asks of operators.
const (
	// QuestionEffect and QuestionAttempt want a verdict.
	QuestionEffect  Question = "effect"
	QuestionAttempt Question = "attempt"
	// QuestionLostOrdering, QuestionLostLedger and QuestionBehind want the device reconciled.
	QuestionLostOrdering Question = "lost-ordering"
	QuestionLostLedger   Question = "lost-ledger"
	QuestionBehind       Question = "behind"
	// QuestionClaim wants a new credential for a known id admitted or dismissed.
	QuestionClaim Question = "claim"
	// QuestionStranded wants a bundle or a fallback for a recall.
	QuestionStranded Question = "stranded"
	// QuestionRelease wants an operator's word before a device moves, after an upgrade of the server or a restore.
	QuestionRelease Question = "release"
)

// AllQuestions lists every kind of question.
func AllQuestions() []Question {
	return []Question{QuestionEffect, QuestionAttempt, QuestionLostOrdering, QuestionLostLedger, QuestionBehind, QuestionClaim, QuestionStranded, QuestionRelease}
}
