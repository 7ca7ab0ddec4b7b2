package protocol

import "slices"

// MaxAttemptsKept bounds the history in a device's record. Budgets are counted apart from it.
const MaxAttemptsKept = 64

// AttemptState is how far an attempt has come.
type AttemptState string

// The states of an active attempt.
const (
	// Dispatched means that RAUC may be writing.
	Dispatched AttemptState = "dispatched"
	// Written means that the install finished and is not confirmed yet.
	Written AttemptState = "written"
	// Unknown means that the evidence conflicts. Only an operator can resolve it.
	Unknown AttemptState = "unknown"
)

// The states in which an attempt ends.
const (
	Satisfied   AttemptState = "satisfied"
	Confirmed   AttemptState = "confirmed"
	RolledBack  AttemptState = "rolled-back"
	Unhealthy   AttemptState = "unhealthy"
	Withdrawn   AttemptState = "withdrawn"
	Failed      AttemptState = "failed"
	Interrupted AttemptState = "interrupted"
)

// Ended reports whether the state is final. A state that only a newer Pawl
// knows is not, so that it holds dispatch.
func (s AttemptState) Ended() bool {
	return slices.Contains([]AttemptState{Satisfied, Confirmed, RolledBack, Unhealthy, Withdrawn, Failed, Interrupted}, s)
}

// Succeeded reports whether the attempt left the device running its bundle.
func (s AttemptState) Succeeded() bool { return s == Confirmed || s == Satisfied }

// Health is the verdict on the running slot in this boot.
type Health string

// The verdicts.
const (
	HealthChecking Health = "checking"
	HealthPassed   Health = "confirmed"
	// HealthFailed means that the check failed and there is nothing to fall back to.
	HealthFailed Health = "unhealthy"
	// HealthFallingBack means that the check failed and the device is falling back.
	HealthFallingBack Health = "falling-back"
	// HealthRescue means that a rescue system runs, which is not checked.
	HealthRescue Health = "rescue"
)
