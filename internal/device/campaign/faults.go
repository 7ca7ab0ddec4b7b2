package campaign

import (
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// A fault of the settings that the old slot has too, such as a certificate that is lost from the
// data partition, is not the release's. To fall back for it would bar every update.

// maxOldFaults bounds what an attempt keeps of them.
const maxOldFaults = 16

// NoteOldFaults tells the attempt just dispatched what is wrong with the running system's settings.
func (r *Record) NoteOldFaults(faults []*reason.Reason) {
	a := r.Active()
	for _, fault := range faults[:min(len(faults), maxOldFaults)] {
		a.OldFaults = append(a.OldFaults, digest.Of([]byte(fault.Text)))
	}
}

// FirstNewFault returns the first of the running slot's faults that came with it, or nil.
func (r *Record) FirstNewFault(faults []*reason.Reason) *reason.Reason {
	a := r.BootedAttempt()
	for _, fault := range faults {
		if a == nil || !slices.Contains(a.OldFaults, digest.Of([]byte(fault.Text))) {
			return fault
		}
	}
	return nil
}
