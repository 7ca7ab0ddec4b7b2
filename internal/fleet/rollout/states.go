package rollout

import "slices"

// Kind is what a campaign is for.
type Kind string

// The kinds of campaign. A recall gives each device the bundle that it ran before.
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

// Speaks reports whether the server gives out the campaign's intents.
func (s State) Speaks() bool { return s == Running || s == Completed }

// Ended reports whether the campaign can never speak again.
func (s State) Ended() bool { return s == Cancelled || s == Recalled }

// Progress is how far one device has come in one campaign.
type Progress string

// The steps of a device in a campaign.
const (
	// Pending means that the device's wave is shut.
	Pending Progress = "pending"
	// Released means that the intent waits for the device to fetch it.
	Released Progress = "released"
	// Accepted means that the device has the intent, and downloads or holds.
	Accepted   Progress = "accepted"
	Installing Progress = "installing"
	Written    Progress = "written"
	Rebooting  Progress = "rebooting"
	// Verifying means that the new slot runs and is not confirmed yet.
	Verifying Progress = "verifying"
	Succeeded Progress = "succeeded"
	Failed    Progress = "failed"
	// Silent means that the device began to install and was not heard from again.
	Silent Progress = "silent"
	// InDoubt means that the attempt is unknown until an operator settles it.
	InDoubt Progress = "in-doubt"
	// Dropped means that the campaign asks nothing more of the device: it was
	// cancelled, or a newer one took over.
	Dropped Progress = "dropped"
)

// Progresses lists every step in order.
func Progresses() []Progress {
	return []Progress{Pending, Released, Accepted, Installing, Written, Rebooting, Verifying, Succeeded, Failed, Silent, InDoubt, Dropped}
}

// Failures lists the steps that count against a wave's threshold.
func Failures() []Progress { return []Progress{Failed, Silent, InDoubt} }

// Failure reports whether the step is one of Failures.
func (p Progress) Failure() bool { return slices.Contains(Failures(), p) }

// Result reports whether the device has an outcome, good or bad.
func (p Progress) Result() bool { return p == Succeeded || p.Failure() }

// Underway lists the steps between a wave's opening and a result.
func Underway() []Progress {
	return []Progress{Released, Accepted, Installing, Written, Rebooting, Verifying}
}

// Condition sums up a device in one word.
type Condition string

// The conditions of a device.
const (
	// Unseen means that the device is listed or enrolled and has never reported.
	Unseen   Condition = "unseen"
	Steady   Condition = "steady"
	Updating Condition = "updating"
	// Held means that the device names something that it waits for.
	Held Condition = "held"
	// Failing means that the last attempt did not succeed and no other will follow.
	Failing Condition = "failed"
	Drifted Condition = "drifted"
	Missing Condition = "silent"
	// Unsettled means an unresolved effect or an unknown attempt.
	Unsettled Condition = "unsettled"
	// Lost means that the device has lost its ordering or ledger, or went back in time.
	Lost Condition = "lost-state"
	// Foreign means that no handover leads from the device's epoch to the fleet's.
	Foreign Condition = "foreign"
	Revoked Condition = "revoked"
)

// Conditions lists every condition, the quiet ones first.
func Conditions() []Condition {
	return []Condition{Steady, Updating, Held, Unseen, Revoked, Failing, Drifted, Missing, Unsettled, Lost, Foreign}
}

// Alarming lists the conditions that need an operator's attention.
func Alarming() []Condition { return []Condition{Failing, Drifted, Missing, Unsettled, Lost, Foreign} }

// NeedsAttention reports whether an operator should look at the device.
func (c Condition) NeedsAttention() bool { return slices.Contains(Alarming(), c) }

// Question is the kind of an item in the queue.
type Question string

// What the queue asks of operators.
const (
	// AskEffect and AskAttempt want a verdict.
	AskEffect  Question = "effect"
	AskAttempt Question = "attempt"
	// AskOrdering, AskLedger and AskBehind want the device reconciled.
	AskOrdering Question = "lost-ordering"
	AskLedger   Question = "lost-ledger"
	AskBehind   Question = "behind"
	// AskClaim wants a new credential for a known id admitted or dismissed.
	AskClaim Question = "claim"
)

// AllQuestions lists every kind of question.
func AllQuestions() []Question {
	return []Question{AskEffect, AskAttempt, AskOrdering, AskLedger, AskBehind, AskClaim}
}
