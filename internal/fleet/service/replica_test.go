package service

import (
	"testing"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// On PostgreSQL a commit's announcement can overtake its answer. A whole wave would then be read again.
func TestAReplicaKeepsWhatItWroteThoughAReaderSawTheCommitFirst(t *testing.T) {
	own := store.Head{}.Next()
	for name, c := range map[string]struct {
		readerAt store.Head
		kept     bool
	}{"at that commit": {own, true}, "past it": {own.Next(), false}} {
		r, ids, written := newReplica(time.Now, func() {}), []statement.DeviceID{"gw-1"}, &cachedDevice{}
		r.track("gw-1")
		r.advance(c.readerAt, nil, ids, nil)
		r.commit(store.Head{}, own, nil, ids, map[statement.DeviceID]*cachedDevice{"gw-1": written})
		if kept := r.lookUp("gw-1").cachedDevice == written; kept != c.kept {
			t.Errorf("with the reader %s, kept is %v", name, kept)
		}
	}
}
