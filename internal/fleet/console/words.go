package console

import (
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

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
	"unsettled": waiting, "unresolved": waiting, "claimed": waiting, "falling-back": waiting, "suspended": waiting, "offline": waiting,

	"failed": bad, "halted": bad, "silent": bad, "in-doubt": bad, "unknown": bad, "lost-state": bad, "foreign": bad,
	"rolled-back": bad, "unhealthy": bad, "rejected": bad, "conflict": bad, "proven": bad, "stranded": bad,
}

func toneOf(state string) tone {
	if found, known := tones[state]; known {
		return found
	}
	return quiet
}

// healthOf is the tone of a device's condition. Green is for one that is in touch.
func healthOf(device fleet.Device) tone {
	if found := toneOf(string(device.Condition)); found != good || device.Online {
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
	rollout.ConditionRetired:   "Is out of service, and counts for nothing",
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

// outlookOf is the tone of a campaign. Its state alone would make green of one that has left devices behind.
func outlookOf(c fleet.Campaign) tone {
	isRecall := c.Kind == rollout.KindRecall
	switch {
	case c.State.Ended() || c.State == rollout.Halted:
	case isRecall && c.Total.Failed > 0:
		return bad
	case c.State == rollout.Paused:
	case c.Why.Code == reason.NoDevices, hasExpired(c):
		return waiting
	case c.State == rollout.Running && c.Why.Next != "":
		return waiting
	case c.State == rollout.Completed && c.Total.Failed > 0, isRecall && c.Total.Dropped > 0:
		return waiting
	}
	return toneOf(string(c.State))
}

// hasExpired reports whether the campaign's time to install is over, with devices left.
func hasExpired(c fleet.Campaign) bool {
	left := c.Total.Succeeded+c.Total.Dropped < c.Total.Devices
	return left && !c.State.Ended() && !c.Spec.NotAfter.IsZero() && time.Now().After(c.Spec.NotAfter)
}
