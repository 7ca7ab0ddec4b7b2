package inbox

import (
	"path/filepath"

	"github.com/go-json-experiment/json"

	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// NotesBeside returns the release notes that an export has put beside the intent in a file.
// It is nil if there are none that can be read, which never holds an intent up.
func NotesBeside(path string, content []byte) *protocol.Notes {
	return notesIn(filepath.Dir(path), parseStatement(content).artifact.SHA256)
}

func notesIn(dir string, bundle digest.SHA256) *protocol.Notes {
	if bundle == "" {
		return nil
	}
	var notes protocol.Notes
	content, err := smallfile.Read(filepath.Join(dir, protocol.NotesFile(bundle)), statement.MaxBytes)
	if err != nil || json.Unmarshal(content, &notes) != nil {
		return nil
	}
	return notes.For(bundle)
}
