package protocol

import (
	"slices"

	"pawl/internal/wire/reason"
)

// Redacted returns the status with no secret in its reasons, whichever Pawl worded them.
func (s Status) Redacted() Status {
	if s.Hold != nil {
		s.Hold, s.HoldNext = new(reason.RedactQuotes(*s.Hold)), reason.Redact(s.HoldNext)
	}
	s.Attempts = slices.Clone(s.Attempts)
	for i := range s.Attempts {
		s.Attempts[i].Reason = s.Attempts[i].Redacted()
	}
	s.Ledger.Attention = slices.Clone(s.Ledger.Attention)
	for i := range s.Ledger.Attention {
		s.Ledger.Attention[i].Reason = s.Ledger.Attention[i].Redacted()
	}
	return s
}
