package effect

import (
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// DismissAbandoned dismisses the owed effects that only abandoned attempts have asked for.
// No hook may ever run those, and nobody can visit the device to say so.
func (l *Ledger) DismissAbandoned(abandoned func(first, last statement.AttemptID) bool, now clock.Instant) (entries []reason.Entry, err error) {
	records, err := l.Owed()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if !abandoned(statement.AttemptID(r.AskedIn), statement.AttemptID(r.Attempt)) {
			continue
		}
		r, entry := r.dismissed("the agent", "no install that asked for it is still wanted", now)
		if err := l.Put(r); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
