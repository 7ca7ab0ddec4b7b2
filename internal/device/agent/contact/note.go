// Package contact tells other processes how the link to the fleet stands, without
// wearing the flash. A running agent answers from memory, on a socket. For the time
// when none runs, it leaves a note of each change in the state directory.
//
// Nothing is decided from either: they are only for people.
package contact

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/platform/smallfile"
)

const (
	noteFile = "fleet-contact"
	// A link that comes and goes gets freeWrites in a run of the agent, and then one each writeInterval.
	freeWrites    = 16
	writeInterval = 6 * time.Hour
)

// Read returns the running agent's word, or else the note. Its zero value means that nothing is known.
func Read(ctx context.Context, stateDir string) uplink.Contact {
	if live, err := ask(ctx, stateDir, wantState, askTimeout); err == nil {
		return live
	}
	return ReadNote(stateDir)
}

// ReadNote takes a damaged note for none.
func ReadNote(stateDir string) (noted uplink.Contact) {
	content, err := smallfile.Read(filepath.Join(stateDir, noteFile), smallfile.Document)
	if err != nil || json.Unmarshal(content, &noted) != nil {
		return uplink.Contact{}
	}
	return noted
}

// Note writes the note of one state directory. It is safe for concurrent use.
type Note struct {
	StateDir string

	mu        sync.Mutex
	writes    int
	lastWrite time.Time
}

// Save writes the note, unless that would be too often. A state directory that cannot take it is reported elsewhere.
func (n *Note) Save(contact uplink.Contact) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.writes >= freeWrites && time.Since(n.lastWrite) < writeInterval {
		return
	}
	n.writes, n.lastWrite = n.writes+1, time.Now()
	path := filepath.Join(n.StateDir, noteFile)
	if content, err := json.Marshal(contact); err == nil && os.WriteFile(path+".new", content, 0o600) == nil {
		_ = os.Rename(path+".new", path)
	}
}
