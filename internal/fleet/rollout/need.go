package rollout

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// NeedKind is what sort of thing a person must do. Each kind of question in the queue is one too.
type NeedKind string

// The kinds of need, but for the questions.
const (
	NeedFreeze NeedKind = "freeze"
	NeedHalted NeedKind = "halted"
	// NeedPaused is a pause that no operator asked for.
	NeedPaused   NeedKind = "paused"
	NeedExpired  NeedKind = "expired"
	NeedApproval NeedKind = "approval"
	NeedAdvance  NeedKind = "advance"
	// NeedSecondPerson is a campaign, or a recall's fallback, that waits for its release.
	NeedSecondPerson NeedKind = "second-person"
	// NeedStalled is a campaign with no device, or a wave with nothing but failures.
	NeedStalled NeedKind = "stalled"
	// NeedUnheard is a wave or a recall that waits only for devices which do not check in.
	NeedUnheard NeedKind = "unheard"
	// NeedBlocked is devices that check in, and cannot install what they were given.
	NeedBlocked     NeedKind = "blocked"
	NeedStranded             = NeedKind(QuestionStranded)
	NeedDamaged     NeedKind = "bundle-damaged"
	NeedUnfetchable NeedKind = "bundle-unfetchable"
	// NeedOwed is an effect that is in the queue though it takes no verdict.
	NeedOwed      NeedKind = "effect-owed"
	NeedUnhealthy NeedKind = "unhealthy"
	NeedForeign   NeedKind = "foreign"
	NeedQuiet     NeedKind = "quiet"
	NeedTokens    NeedKind = "tokens-suspended"
	NeedWebhook   NeedKind = "webhook-failing"
)

// NeedKinds lists every kind, the most urgent first.
func NeedKinds() []NeedKind {
	kinds := []NeedKind{
		NeedFreeze, NeedQuiet, NeedHalted, NeedStranded, NeedDamaged, NeedUnfetchable, NeedExpired, NeedPaused,
		NeedSecondPerson, NeedApproval, NeedAdvance, NeedStalled, NeedBlocked, NeedUnheard, NeedUnhealthy, NeedForeign,
	}
	for _, question := range AllQuestions() {
		if !slices.Contains(kinds, NeedKind(question)) {
			kinds = append(kinds, NeedKind(question))
		}
	}
	return append(kinds, NeedOwed, NeedTokens, NeedWebhook)
}

// NeedID names a need by its cause, such as "effect:fuse" or "blocked:7:wrong-version". Devices with one cause share it.
type NeedID string

func needOf(kind NeedKind, detail string) NeedID {
	return NeedID(strings.TrimSuffix(string(kind)+":"+detail, ":"))
}

func needIn(kind NeedKind, campaign ID, detail string) NeedID {
	return NeedID(strings.TrimSuffix(string(kind)+":"+strconv.FormatInt(int64(campaign), 10)+":"+detail, ":"))
}

// split undoes needOf.
func (id NeedID) split() (kind NeedKind, detail string) {
	first, detail, _ := strings.Cut(string(id), ":")
	return NeedKind(first), detail
}

// splitIn undoes needIn.
func (id NeedID) splitIn() (campaign ID, detail string) {
	_, rest := id.split()
	first, detail, _ := strings.Cut(rest, ":")
	number, _ := strconv.ParseInt(first, 10, 64) // Zero is no campaign.
	return ID(number), detail
}

// Need is one thing that waits for a person.
type Need struct {
	ID      NeedID    `json:"id"`
	Kind    NeedKind  `json:"kind"`
	Subject string    `json:"subject"`
	Reason  string    `json:"reason"`
	Next    string    `json:"next"`
	Since   time.Time `json:"since"`
	// Campaign is the one that it is about, if any.
	Campaign ID `json:"campaign,omitzero"`
	// Devices counts those that a list can pick by ID.
	Devices int `json:"devices,omitzero"`
	// OutOfReach is set in a list for one scope, if the campaign is not its own.
	OutOfReach bool `json:"-"`
}

// HasNeed reports whether a need is among some.
func HasNeed(needs []Need, id NeedID) bool {
	return slices.ContainsFunc(needs, func(need Need) bool { return need.ID == id })
}

// NeedsMissing lists those of some needs that others lack.
func NeedsMissing(some, others []Need) []Need {
	return slices.DeleteFunc(slices.Clone(some), func(need Need) bool { return HasNeed(others, need.ID) })
}
