package effect

import (
	"bytes"
	"slices"
	"strings"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Info is what a report says about one effect: enough to sign a resolution.
type Info struct {
	Ledger   string `json:"ledger"`
	Key      Key    `json:"key"`
	Name     string `json:"name"`
	State    State  `json:"state"`
	Dispatch uint64 `json:"dispatch"`
	Attempt  string `json:"attempt,omitempty"`
	// Why is absent for an effect that is done.
	Why *reason.Reason `json:"why,omitzero"`
}

// Summary is what one attempt's hooks left behind. A failed install undoes none of it.
type Summary struct {
	Done       []Info `json:"done,omitempty"`
	Unresolved []Info `json:"unresolved,omitempty"`
	Owed       []Info `json:"owed,omitempty"`
}

// Reason says why the effect is not done, and is nil if it is.
func (r Record) Reason() *reason.Reason {
	switch {
	case r.Why != nil || r.State == Done:
		return r.Why
	case r.State == Planned:
		return reason.EffectOwed.Because("effect %s is owed: its hook has not run it", r.Name)
	}
	return r.unresolvedReason("%s", r.cause())
}

func (l *Ledger) info(r Record) Info {
	return Info{Ledger: l.header.ID, Key: r.Key, Name: r.Name, State: r.State, Dispatch: r.Dispatch, Attempt: r.Attempt, Why: r.Reason()}
}

// Select finds the one record that an operator means by a key, the start of a
// key, or a name. A name means the last redo, if there is one.
func (l *Ledger) Select(text string) (Record, error) {
	const shortestPrefix = 6
	records, err := l.Named(text)
	records = slices.DeleteFunc(records, l.redone)
	if err == nil && len(records) == 0 && len(text) >= shortestPrefix {
		prefix := []byte(keyPrefix + strings.ToLower(text))
		records, err = l.decodeWhere(func(line []byte) bool { return bytes.HasPrefix(line, prefix) })
	}
	switch {
	case err != nil:
		return Record{}, err
	case len(records) == 0:
		return Record{}, reason.NoSuchEffect.Because("the ledger has no effect with the key or name %q", text)
	case len(records) > 1:
		return Record{}, reason.NoSuchEffect.Because("%d effects match %q; name one by its key", len(records), text)
	}
	return records[0], nil
}

// Summary lists the effects that were last touched in an attempt.
func (l *Ledger) Summary(attempt string) (Summary, error) {
	records, err := l.findByMember("attempt", attempt, func(r Record) bool { return r.Attempt == attempt })
	var summary Summary
	for _, record := range records {
		switch {
		case record.InDoubt():
			summary.Unresolved = append(summary.Unresolved, l.info(record))
		case record.Owed():
			summary.Owed = append(summary.Owed, l.info(record))
		case record.State == Done:
			summary.Done = append(summary.Done, l.info(record))
		}
	}
	return summary, err
}

// NeedingAttention lists the effects that are unresolved, owed, or in flight with
// nobody left to finish them. running reports whether a key's lock is held.
func (l *Ledger) NeedingAttention(running func(Key) bool) ([]Info, error) {
	records, err := l.Unfinished()
	var infos []Info
	for _, record := range records {
		if record.Dismissed {
			continue
		}
		if underWay := record.State == InFlight && running(record.Key); !underWay {
			infos = append(infos, l.info(record))
		}
	}
	return infos, err
}

// Hold returns why a retry of these attempts would only fail again: one of them
// left an effect in doubt that neither a query nor its key can resolve. It is
// nil if there is none.
func (l *Ledger) Hold(attempts []string, now clock.Instant) (*reason.Reason, error) {
	records, err := l.Unfinished()
	for _, record := range records {
		if record.InDoubt() && slices.Contains(attempts, record.Attempt) && !record.retryCanSettle(now) {
			return record.unresolvedReason("%s, and a retry cannot resolve it", record.cause()), nil
		}
	}
	return nil, err
}

// Detail is what a fleet needs for an assumption or a redo.
func (l *Ledger) Detail() (detail protocol.LedgerDetail, err error) {
	if l.header.UnknownPast != nil {
		if detail.Past, err = l.describePast(); err != nil {
			return detail, err
		}
	}
	newest, err := l.newestOfEachName()
	for _, r := range newest {
		if r.State == Done && r.Class.AtMostOnce() {
			detail.Finished = append(detail.Finished, protocol.FinishedEffect{Key: string(r.Key), Name: r.Name, Dispatch: int(r.Dispatch)})
		}
	}
	detail.Finished = detail.Finished[max(len(detail.Finished)-protocol.MaxFinished, 0):]
	return detail, err
}

func (l *Ledger) describePast() (*protocol.Past, error) {
	assumed := l.Assumed()
	past := &protocol.Past{Revision: assumed.Revision, Assumed: statement.DigestOfAssumptions(assumed.List)}
	unfinished, err := l.Unfinished()
	for _, r := range unfinished {
		if r.assumable() && len(past.Doubts) < protocol.MaxAttention {
			past.Doubts = append(past.Doubts, string(r.Key))
		}
	}
	return past, err
}

// newestOfEachName decodes one record for each effect, however many releases the ledger has seen.
func (l *Ledger) newestOfEachName() ([]Record, error) {
	nameOf := func(line []byte) string {
		_, rest, _ := bytes.Cut(line, []byte(`"name":"`))
		name, _, _ := bytes.Cut(rest, []byte(`"`))
		return string(name)
	}
	left := map[string]int{}
	_, body, _ := bytes.Cut(l.encoded, []byte("\n"))
	for line := range bytes.Lines(body) {
		left[nameOf(line)]++
	}
	return l.decodeWhere(func(line []byte) bool {
		name := nameOf(line)
		left[name]--
		return left[name] == 0
	})
}
