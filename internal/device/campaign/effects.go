package campaign

import (
	"cmp"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// EffectOwner is the attempt that a run of effects belongs to, with its
// transition. It is zero for a system that Pawl did not install.
type EffectOwner struct {
	Attempt    statement.AttemptID
	Transition string
}

// StageOwner returns the owner of a stage. One that is run by hand names no
// attempt, and is still that of the running system's.
func (r *Record) StageOwner(named statement.AttemptID) EffectOwner {
	attempt := cmp.Or(r.Attempt(named), r.BootedAttempt())
	if attempt == nil {
		return EffectOwner{Attempt: named}
	}
	return EffectOwner{Attempt: cmp.Or(named, attempt.ID), Transition: attempt.Transition}
}

// CheckSuperseded says why an attempt's effects at a hook point are no longer wanted, or is nil.
func (r *Record) CheckSuperseded(attempt statement.AttemptID, point string) *reason.Reason {
	if r.isSuperseded(attempt) {
		return supersededReason(attempt, point)
	}
	return nil
}

// isSuperseded reports whether an attempt is not known to serve the desired
// intent. Work that belongs to no attempt has nothing that could supersede it.
func (r *Record) isSuperseded(id statement.AttemptID) bool {
	if id == "" {
		return false
	}
	attempt := r.Attempt(id)
	return attempt == nil || !r.IsDesired(attempt.IntentID)
}

func supersededReason(attempt statement.AttemptID, point string) *reason.Reason {
	return reason.EffectSuperseded.Because("the campaign of attempt %s is superseded, so its %s effects send nothing more", attempt, point)
}
