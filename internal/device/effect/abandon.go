package effect

import (
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Abandoned is campaign.Record.HasAbandoned.
type Abandoned func(first, last statement.AttemptID, transition string) (abandoned, known bool)

// FollowAbandoned dismisses the owed effects that only abandoned attempts have asked for. No hook may ever run
// those, and nobody can visit the device to say so. It takes that back if their bundle returns, whose hooks RAUC may skip.
func (l *Ledger) FollowAbandoned(hasAbandoned Abandoned, now clock.Instant) (entries []reason.Entry, err error) {
	records, err := l.Unfinished()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		var transition string
		if r.Scope.Per == PerTransition {
			transition = r.Scope.Name
		}
		abandoned, known := hasAbandoned(statement.AttemptID(r.AskedIn), statement.AttemptID(r.Attempt), transition)
		switch {
		case !known || r.State != Planned:
			continue
		case abandoned && !r.Dismissed:
			r = r.dismissed(reason.EffectAbandoned.Because("the agent dismissed effect %s: no install that asked for it is still wanted", r.Name), now)
		// The bundle may return to another slot, which has another key.
		case !abandoned && r.Dismissed && r.Why != nil && r.Why.Code == reason.EffectAbandoned && r.Scope.Per != PerSlot:
			r = r.planned(reason.EffectOwed.Because("effect %s is owed again: the bundle that asked for it is wanted or runs", r.Name), Moment{Now: now, Attempt: r.Attempt})
		default:
			continue
		}
		if err := l.Put(r); err != nil {
			return nil, err
		}
		entries = append(entries, r.Entry(reason.Noted, r.Why))
	}
	return entries, nil
}
