package rollout

import (
	"cmp"
	"regexp"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// The states of an effect in the history.
const (
	effectDone     = "done"
	effectNotDone  = "not done"
	effectInDoubt  = "in doubt"
	effectSkipped  = "skipped"
	effectConflict = "conflict"
)

// namedEffect finds the name in an entry of an agent that has no field for it.
var namedEffect = regexp.MustCompile(`\beffect ([A-Za-z0-9][\w.-]*\w|\w)`)

// verdictGiven reads how an operator has ended a doubt. Their own words follow it.
var verdictGiven = regexp.MustCompile(`resolved effect \S+ as (done|not-done): |(dismissed) effect `)

// EffectsOf reads from log entries, oldest first, how an attempt's effects stand.
func EffectsOf(attempt string, entries []protocol.LogEntry) (effects []EffectResult) {
	for _, entry := range entries {
		if entry.Attempt == attempt {
			effects = withEffectIn(effects, entry.Entry)
		}
	}
	return effects
}

// withEffectIn adds what an entry says of an effect, if anything.
func withEffectIn(effects []EffectResult, entry reason.Entry) []EffectResult {
	effect := EffectResult{Key: entry.Effect, Name: entry.Name, State: effectState(entry)}
	if match := namedEffect.FindStringSubmatch(entry.Text); match != nil {
		effect.Name = cmp.Or(effect.Name, match[1])
	}
	if effect.State == "" || effect.Name == "" {
		return effects
	}
	return withEffect(effects, effect)
}

// effectState is empty for an entry that shows no state.
func effectState(entry reason.Entry) string {
	switch entry.Code {
	case reason.EffectDone:
		return effectDone
	case reason.EffectNotDone, reason.CheckRefused:
		return effectNotDone
	case reason.EffectUnresolved:
		return effectInDoubt
	case reason.EffectSkipped, reason.ReceiptReused, reason.EffectSuperseded:
		return effectSkipped
	case reason.EffectConflict:
		return effectConflict
	case reason.EffectAbandoned:
		return "dismissed"
	case reason.EffectResolved:
		if match := verdictGiven.FindStringSubmatch(entry.Text); match != nil && entry.Decision == reason.Accepted {
			return cmp.Or(match[2], "ruled "+match[1])
		}
	}
	return ""
}

// withUnlogged adds the effects that the ledger has finished since the last report, and whose entries a power cut has lost.
func (d *Device) withUnlogged(effects []EffectResult, last *protocol.Report, entries []protocol.LogEntry) []EffectResult {
	if last.Ledger == nil || last.Status.Ledger.ID != d.Status().Ledger.ID || d.Cursor < d.Report.Log.Head {
		return effects
	}
	for _, finished := range d.Finished() {
		logged := slices.ContainsFunc(entries, func(entry protocol.LogEntry) bool { return entry.Effect == finished.Key })
		if !logged && !slices.Contains(last.Ledger.Finished, finished) && finished.Dispatch > 0 {
			effects = withEffect(effects, EffectResult{Key: finished.Key, Name: finished.Name, State: effectDone})
		}
	}
	return effects
}

// isSame tells effects apart by their keys or, as one that is repeated has none, by their names.
func (e EffectResult) isSame(other EffectResult) bool {
	return other.Key == e.Key && other.Name == e.Name
}

func withEffect(effects []EffectResult, effect EffectResult) []EffectResult {
	effect.Key, effect.Name = reason.Clip(effect.Key, maxRowNameBytes), reason.Clip(effect.Name, maxRowNameBytes)
	switch i := slices.IndexFunc(effects, effect.isSame); {
	case i < 0 && len(effects) < maxRowEffects:
		return append(slices.Clip(effects), effect)
	// A stage that runs again skips what this very attempt has done.
	case i >= 0 && effect.State != effectSkipped:
		effects = slices.Clone(effects)
		effects[i].State = effect.State
	}
	return effects
}
