package console

import "pawl/internal/fleet/rollout"

// tone is the colour of a state. The state's name always stands beside it.
type tone string

// The tones, which are classes of the style sheet.
const (
	good    tone = "good"
	busy    tone = "busy"
	waiting tone = "waiting"
	bad     tone = "bad"
	quiet   tone = "quiet"
)

// tones goes by name, since conditions, steps, attempts and decisions that
// share a word mean the same by it.
var tones = map[string]tone{
	"steady": good, "succeeded": good, "completed": good, "confirmed": good, "satisfied": good, "done": good, "current": good, "active": good,

	"updating": busy, "running": busy, "released": busy, "accepted": busy, "installing": busy, "dispatched": busy,
	"written": busy, "rebooting": busy, "verifying": busy, "checking": busy, "install": busy, "in-flight": busy,

	"held": waiting, "hold": waiting, "stop": waiting, "paused": waiting, "deferred": waiting, "drifted": waiting, "recalled": waiting, "interrupted": waiting,
	"unsettled": waiting, "unresolved": waiting, "claimed": waiting, "falling-back": waiting, "suspended": waiting,

	"failed": bad, "halted": bad, "silent": bad, "in-doubt": bad, "unknown": bad, "lost-state": bad, "foreign": bad,
	"rolled-back": bad, "unhealthy": bad, "rejected": bad, "conflict": bad, "proven": bad, "stranded": bad,
}

func toneOf(state string) tone {
	if found, known := tones[state]; known {
		return found
	}
	return quiet
}

var conditionMeanings = map[rollout.Condition]string{
	rollout.ConditionSteady:    "Nothing is asked of it",
	rollout.ConditionUpdating:  "Working on a campaign",
	rollout.ConditionHeld:      "Waits for something that it names",
	rollout.ConditionUnseen:    "Has never checked in",
	rollout.ConditionRevoked:   "Its credential is revoked",
	rollout.ConditionFailed:    "Its last attempt failed, and no other will follow",
	rollout.ConditionDrifted:   "No longer runs what it last installed",
	rollout.ConditionSilent:    "Not heard from since it began to install",
	rollout.ConditionUnsettled: "Has an effect or an attempt in doubt",
	rollout.ConditionLostState: "Lost its records, or they went back in time",
	rollout.ConditionForeign:   "Follows an epoch with no handover to this one",
	rollout.ConditionStranded:  "Runs a recalled bundle, and has no way back",
}

var questionTitles = map[rollout.Question]string{
	rollout.QuestionEffect:       "Effect in doubt",
	rollout.QuestionAttempt:      "Attempt in doubt",
	rollout.QuestionLostOrdering: "Lost ordering",
	rollout.QuestionLostLedger:   "Lost ledger",
	rollout.QuestionBehind:       "Records went back",
	rollout.QuestionClaim:        "New credential",
	rollout.QuestionStranded:     "No way back",
	rollout.QuestionRelease:      "Waits to be released",
}
