package trial

import (
	"fmt"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
	"pawl/internal/wire/digest"
)

// fakeTarget stands in for a target. It does what the plan promises of that
// target and nothing more: it acts on every dispatch unless it is keyed, and
// forgets a key the moment that it may.
type fakeTarget struct {
	class    effect.Class
	contract effect.Contract
	known    map[effect.Key]knownKey
	acts     int
}

type knownKey struct {
	fingerprint digest.SHA256
	since       time.Time
	receipt     string
}

func (s *fakeTarget) query(call runner.Call, now time.Time) effect.Answer {
	known, found := s.known[call.Key]
	lapsed := s.contract.LifetimeMillis > 0 && now.Sub(known.since).Milliseconds() >= s.contract.LifetimeMillis
	switch {
	case found && !lapsed && known.fingerprint == call.Fingerprint:
		return effect.Answer{Outcome: effect.OutcomeDone, Receipt: known.receipt}
	case found && !lapsed && s.class != effect.Assign:
		return effect.Answer{Outcome: effect.OutcomeConflict, Detail: "the key has other inputs"}
	}
	return effect.Answer{Outcome: effect.OutcomeAbsent, Detail: "not found"}
}

func (s *fakeTarget) dispatch(call runner.Call, now time.Time) effect.Answer {
	if answer := s.query(call, now); s.contract.Keyed && answer.Outcome != effect.OutcomeAbsent {
		return answer
	}
	s.acts++
	s.known[call.Key] = knownKey{fingerprint: call.Fingerprint, since: now, receipt: fmt.Sprint("act ", s.acts)}
	return s.query(call, now)
}
