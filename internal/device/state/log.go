package state

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/durable"
	"pawl/internal/platform/memo"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// logBytes is claimed when the log is made, so a full disk cannot silence it.
	logBytes = 256 << 10
	// historyBytes is the share of entries that needed a trusted party.
	historyBytes = 192 << 10
	// maxUnauthenticatedEntries is the quota of entries that anyone could have caused.
	maxUnauthenticatedEntries = 32
	// maxUnauthenticatedTextBytes bounds the text of each of those.
	maxUnauthenticatedTextBytes = 400
	// latestEntries is how many other entries make an old one news again.
	latestEntries = 16
)

// Log is a device's saved reasons, oldest first.
type Log struct {
	// ID is new whenever the log is, since its sequence then restarts.
	ID      string
	Entries []protocol.LogEntry
	// Head is the sequence of the newest entry.
	Head uint64
}

// storedLog is the log on disk. What changes with every entry comes last, so
// that an append rewrites only the first block and the last.
type storedLog struct {
	header
	ID      string        `json:"id"`
	Entries []storedEntry `json:"entries"`
	Last    uint64        `json:"last"`
	// Copied is the last batch that came from the campaign record.
	Copied batchID `json:"copied,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

type storedEntry struct {
	protocol.LogEntry
	Unknown jsontext.Value `json:",embed"`

	// encoded is the entry's part of the payload, if this process wrote that.
	encoded []byte
}

// batchID names the reasons of one change to one campaign record.
type batchID struct {
	Record string `json:"record"`
	Batch  uint64 `json:"batch"`
}

// Log saves entries in one commit.
func (s *Store) Log(ctx context.Context, entries ...reason.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return s.append(ctx, batchID{}, entries)
}

// LogNews is Log for work that is tried again and again. It leaves out what the
// latest entries already say, so that waiting writes nothing.
func (s *Store) LogNews(ctx context.Context, entries ...reason.Entry) error {
	log, err := s.ReadLog(ctx)
	if err != nil {
		return err
	}
	latest := log.Entries[max(len(log.Entries)-len(entries)-latestEntries, 0):]
	return s.Log(ctx, slices.DeleteFunc(slices.Clone(entries), func(entry reason.Entry) bool {
		return slices.ContainsFunc(latest, func(old protocol.LogEntry) bool {
			alike := reason.Alike(&old.Reason, &entry.Reason)
			old.Reason, old.Output = entry.Reason, entry.Output // An output may differ at every try.
			return alike && old.Entry == entry
		})
	})...)
}

// ReadLog returns the log, which is empty if it is lost.
func (s *Store) ReadLog(ctx context.Context) (Log, error) { return s.ReadLogAfter(ctx, 0) }

// ReadLogAfter is ReadLog for only the entries above a sequence.
func (s *Store) ReadLogAfter(ctx context.Context, after uint64) (Log, error) {
	log, repairs, err := s.readLog(ctx, after)
	if len(repairs) > 0 && s.Log(ctx, repairs...) == nil {
		log, _, err = s.readLog(ctx, after)
	}
	return log, err
}

func (s *Store) readLog(ctx context.Context, after uint64) (log Log, repairs []reason.Entry, err error) {
	err = s.log.lock(ctx, func(tx *durable.Tx) error {
		stored, err := s.loadLog(tx)
		repairs = s.log.repairs(tx)
		log.ID = stored.ID
		for _, entry := range stored.Entries {
			if log.Head = entry.Sequence; entry.Sequence > after {
				entry.Reason = entry.Redacted() // An older Pawl may have saved a secret.
				log.Entries = append(log.Entries, entry.LogEntry)
			}
		}
		return err
	})
	if IsLost(err) {
		return Log{}, nil, nil
	}
	return log, repairs, err
}

// loadLog returns a log whose entries are shared with other readers.
func (s *Store) loadLog(tx *durable.Tx) (storedLog, error) {
	payload, err := s.log.read(tx)
	if err != nil {
		return storedLog{}, err
	}
	stored, err := logs.Get(payload, decodeLog)
	if err != nil {
		return storedLog{}, err
	}
	return *stored, nil
}

func decodeLog(payload []byte) (*storedLog, error) {
	stored := new(storedLog)
	return stored, decode("log", payload, stored)
}

// append saves entries, once only if they are a batch. The log decides nothing,
// so unlike the other records it simply starts again when it is lost.
func (s *Store) append(ctx context.Context, batch batchID, entries []reason.Entry) error {
	now, _ := s.options.Clock.Now() // A reason is worth saving without its time.
	return s.log.lock(ctx, func(tx *durable.Tx) error {
		stored, err := s.loadLog(tx)
		save := saveFunc(tx.Commit)
		switch {
		case IsLost(err):
			save, stored = tx.Create, storedLog{header: header{format}, ID: s.NewID()}
			if reason.Is(err, reason.StateDamaged) {
				entries = slices.Insert(slices.Clone(entries), 0, reason.Of(err).Then("").Entry(reason.Noted))
			}
		case err != nil:
			return err
		}
		if batch != (batchID{}) {
			if batch == stored.Copied {
				entries = nil
			}
			stored.Copied = batch
		}
		if entries = append(s.log.repairs(tx), entries...); len(entries) == 0 {
			return nil
		}
		stored.Entries = append(make([]storedEntry, 0, len(stored.Entries)+len(entries)), stored.Entries...)
		for _, entry := range entries {
			stored.add(entry, now.Wall)
		}
		payload, err := stored.encodeTrimmed()
		if err != nil {
			return err
		}
		if err := save(payload, max(logBytes-durable.OverheadBytes-len(payload), 0)); err != nil {
			return s.log.explain(err)
		}
		logs.Put(payload, &stored)
		s.notify(entries)
		return nil
	})
}

func (s *Store) notify(entries []reason.Entry) {
	if s.options.OnLog == nil {
		return
	}
	for _, entry := range entries {
		s.options.OnLog(entry)
	}
}

// add appends an entry in place of an identical earlier one, and of the oldest
// unauthenticated one if that quota is full.
func (l *storedLog) add(entry reason.Entry, now time.Time) {
	if entry.Unauthenticated {
		entry.Text = reason.Clip(entry.Text, maxUnauthenticatedTextBytes)
	}
	l.Last++
	added := storedEntry{LogEntry: protocol.LogEntry{Sequence: l.Last, Time: now, Entry: entry}}
	if i := slices.IndexFunc(l.Entries, func(old storedEntry) bool { return old.Entry == entry }); i >= 0 {
		added.Repeats = l.Entries[i].Repeats + 1
		l.Entries = slices.Delete(l.Entries, i, i+1)
	}
	l.Entries = append(l.Entries, added)
	if entry.Unauthenticated && len(l.Entries)-len(l.history()) > maxUnauthenticatedEntries {
		oldest := slices.IndexFunc(l.Entries, storedEntry.isUnauthenticated)
		l.Entries = slices.Delete(l.Entries, oldest, oldest+1)
	}
}

// encodeTrimmed encodes the log, first dropping its oldest quarter while the history is
// over its share. Dropping in bulk keeps whole rewrites rare.
func (l *storedLog) encodeTrimmed() ([]byte, error) {
	for {
		payload, err := l.encode()
		if err != nil || len(payload) <= historyBytes {
			return payload, err
		}
		if history, err := encode(l.history()); err != nil || len(history) <= historyBytes {
			return payload, err
		}
		l.Entries = l.Entries[max(len(l.Entries)/4, 1):]
	}
}

// encode gives the same bytes as encoding the whole log would, at the cost of its new entries
// alone. It leaves the log as those bytes decode.
func (l *storedLog) encode() ([]byte, error) {
	empty := *l
	empty.Entries = nil
	outline, err := encode(&empty)
	if err != nil {
		return nil, err
	}
	size := len(outline)
	for i := range l.Entries {
		if err := l.Entries[i].encodeOnce(); err != nil {
			return nil, err
		}
		size += len(l.Entries[i].encoded) + len(",")
	}
	const opening = `"entries":[` // No string holds this, since its quotes would be escaped.
	list := bytes.Index(outline, []byte(opening)) + len(opening)
	payload := append(make([]byte, 0, size), outline[:list]...)
	for i := range l.Entries {
		if i > 0 {
			payload = append(payload, ',')
		}
		entry, start := &l.Entries[i], len(payload)
		payload = append(payload, entry.encoded...)
		entry.encoded = payload[start:] // So that no entry keeps an older payload in memory.
	}
	return append(payload, outline[list:]...), nil
}

// encodeOnce reads the entry back if encoding may have changed it, as it does text that is not UTF-8.
func (e *storedEntry) encodeOnce() error {
	if e.encoded != nil {
		return nil
	}
	line, err := encode(e)
	if err != nil {
		return err
	}
	if !memo.RoundTrips(e) {
		*e = storedEntry{}
		err = json.Unmarshal(line, e)
	}
	e.encoded = bytes.TrimSpace(line)
	return err
}

func (l *storedLog) history() []storedEntry {
	return slices.DeleteFunc(slices.Clone(l.Entries), storedEntry.isUnauthenticated)
}

func (e storedEntry) isUnauthenticated() bool { return e.Unauthenticated }
