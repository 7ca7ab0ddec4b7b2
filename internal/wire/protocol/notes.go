package protocol

import (
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

const (
	// MaxNotesBytes bounds the text of a release's notes.
	MaxNotesBytes = 4 << 10

	maxVersionBytes = 256
)

// Notes are what a release says of itself, for a device's application to show. They travel
// beside an intent, whose bytes cannot change. They are not signed, and nothing is decided on them.
type Notes struct {
	// Bundle is the one that they describe.
	Bundle  digest.SHA256 `json:"sha256"`
	Version string        `json:"version,omitempty"`
	Text    string        `json:"notes"`
}

// For returns the notes as bounded plain text if they describe the bundle, and otherwise nil.
func (n *Notes) For(bundle digest.SHA256) *Notes {
	if n == nil || bundle == "" || n.Bundle != bundle {
		return nil
	}
	return &Notes{Bundle: bundle, Version: reason.Clip(visible.Line(n.Version), maxVersionBytes), Text: reason.Clip(visible.Lines(n.Text), MaxNotesBytes)}
}

// NotesFile names the file that holds a bundle's notes, beside an intent on a USB stick.
func NotesFile(bundle digest.SHA256) string { return bundle.Short() + ".notes.json" }

// WithoutNotes returns the status as a report has it: the fleet knows the notes.
func (s Status) WithoutNotes() Status {
	if s.Desired != nil {
		s.Desired = new(*s.Desired)
		s.Desired.Version, s.Desired.Notes = "", ""
	}
	return s
}
