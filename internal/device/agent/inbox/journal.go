package inbox

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/device/config"
	"pawl/internal/device/state"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// journal is what the inbox tells people. It keeps a note in the state directory, so that a statement
// is logged once however often the agent starts, and so that pawl status need not read a stick.
// Nothing is decided from the note: without it, a few things are logged again.
type journal struct {
	path string
	note note
	// told has the keys of note.Told, and unsaved is whether the note has changed.
	told    map[string]bool
	unsaved bool

	pending    []reason.Entry
	passedOver int
}

type note struct {
	Faults []*reason.Reason `json:"faults,omitempty"`
	// Told has a key for each thing that was logged, oldest first.
	Told []string `json:"told"`
}

const (
	noteFile = "inbox-note"
	// maxEntriesAtOnce is how many entries one scan may add to the log, before one that counts the rest.
	maxEntriesAtOnce = 8
	// maxTold has room for full directories, with what came and went beside them.
	maxTold = 4 * maxStatements
)

// Faults lists what the agent last found wrong with its inbox.
func Faults(c config.Config) []*reason.Reason {
	if len(c.InboxDirs) == 0 {
		return nil
	}
	return readNote(filepath.Join(c.StateDir, noteFile)).Faults
}

// readNote takes a damaged note for none.
func readNote(path string) (read note) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err != nil || json.Unmarshal(content, &read) != nil || slices.Contains(read.Faults, nil) {
		return note{}
	}
	return read
}

func (j *journal) load(stateDir string) {
	j.path, j.told = filepath.Join(stateDir, noteFile), map[string]bool{}
	j.note = readNote(j.path)
	for _, key := range j.note.Told {
		j.told[key] = true
	}
}

// isNews also notes that the thing has been told.
func (j *journal) isNews(thing string) bool {
	key := digest.Of([]byte(thing)).Short()
	if j.told[key] {
		return false
	}
	j.told[key], j.note.Told, j.unsaved = true, append(j.note.Told, key), true
	if len(j.note.Told) > maxTold {
		delete(j.told, j.note.Told[0])
		j.note.Told = j.note.Told[1:]
	}
	return true
}

// addAnswer queues the answer to a statement, if that is news and is not in the log.
func (j *journal) addAnswer(content digest.SHA256, answer reason.Entry, logged bool) {
	outcome := answer.Code
	// A statement that is taken, then known, then overtaken has only grown old.
	if d := answer.Decision; d == reason.Accepted || d == reason.Duplicate || d == reason.Superseded || outcome == reason.RetiredDomain {
		outcome = ""
	}
	if j.isNews(string(content)+string(outcome)) && !logged {
		j.queue(answer)
	}
}

// addRemark queues a remark on a directory, unless it has been made before.
func (j *journal) addRemark(why *reason.Reason) {
	if j.isNews(why.Text) {
		j.queue(unauthenticated(why))
	}
}

func (j *journal) queue(entry reason.Entry) {
	if len(j.pending) < maxEntriesAtOnce {
		j.pending = append(j.pending, entry)
	} else {
		j.passedOver++
	}
}

// setFaults queues the faults that are new. errs may have nils.
func (j *journal) setFaults(errs []error) {
	var faults []*reason.Reason
	for _, err := range errs {
		if err == nil {
			continue
		}
		fault := reason.Of(err)
		if faults = append(faults, fault); !slices.ContainsFunc(j.note.Faults, func(old *reason.Reason) bool { return *old == *fault }) {
			j.queue(unauthenticated(fault))
			j.unsaved = true
		}
	}
	j.note.Faults, j.unsaved = faults, j.unsaved || len(faults) != len(j.note.Faults)
}

// flush logs what is queued in one commit, and then saves the note. It writes nothing if nothing has changed.
func (j *journal) flush(ctx context.Context, store *state.Store) error {
	entries := j.pending
	if j.passedOver > 0 {
		entries = append(entries, unauthenticated(reason.InboxPassedOver.Because("%d more statements in the inbox are old or cannot be used, and changed nothing", j.passedOver)))
	}
	if err := store.Log(ctx, entries...); err != nil {
		return err
	}
	if j.pending, j.passedOver = nil, 0; !j.unsaved {
		return nil
	}
	j.unsaved = false // A full disk is not tried again until there is more to say.
	content, err := json.Marshal(&j.note, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return replaceFile(j.path, content, 0o600)
}

// unauthenticated makes an entry of what anyone with a stick could cause.
func unauthenticated(why *reason.Reason) reason.Entry {
	entry := why.Entry(reason.Noted)
	entry.Unauthenticated = true
	return entry
}
