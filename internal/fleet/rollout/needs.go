package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// NeedFacts is what the list of needs is made from, besides the fleet's state. None of it grows with the fleet.
type NeedFacts struct {
	// Open are the needs as they were last saved.
	Open []Need
	// Tallies and Replaced are of the campaigns in progress. Replaced counts the members with that mark.
	Tallies  map[ID]Tallies
	Replaced map[ID]int
	Groups   []NeedGroup
	Absences
	Webhooks        []Webhook
	SuspendedTokens int
}

// NeedGroup is the devices that have one need.
type NeedGroup struct {
	ID      NeedID
	Devices int
	// First is one of them, and Text its own words. Whether there is a need does not depend on these.
	First statement.DeviceID
	Text  string
}

// Needs lists all that waits for a person, the most urgent first. A healthy fleet has none.
func (f *FleetState) Needs(facts NeedFacts, now time.Time) []Need {
	needs := slices.Concat(f.fleetNeeds(facts), f.bundleNeeds(), f.releaseNeeds(), webhookNeeds(facts.Webhooks))
	for _, group := range facts.Groups {
		if need, stands := f.groupNeed(group, facts, now); stands {
			needs = append(needs, need)
		}
	}
	for _, c := range f.Campaigns {
		if waitsForHandover := f.Freeze != nil && c.State == Paused; c.InProgress() && c.hasOwnNeeds() && !waitsForHandover {
			needs = append(needs, f.campaignNeed(c, facts, needs, now)...)
		}
	}
	since := map[NeedID]time.Time{}
	for _, need := range facts.Open {
		since[need.ID] = need.Since
	}
	for i := range needs {
		needs[i].Kind, _ = needs[i].ID.split()
		needs[i].Since = cmp.Or(since[needs[i].ID], needs[i].Since, now)
		if c := f.Campaign(needs[i].Campaign); c != nil {
			needs[i].OutOfReach = !f.viewer.Owns(c)
		}
	}
	needs = slices.DeleteFunc(needs, func(need Need) bool { return f.isHidden(need, facts.Open) })
	kinds := NeedKinds()
	slices.SortFunc(needs, func(a, b Need) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID))
	})
	return needs
}

// hasOwnNeeds is false while no wave is open, but for the pause that a restore puts on a campaign that awaits its release.
func (c *Campaign) hasOwnNeeds() bool { return c.OpenWave() > 0 || c.isGated() && c.State == Paused }

func (f *FleetState) fleetNeeds(facts NeedFacts) (needs []Need) {
	switch name := f.Trust.Authority; {
	case f.Freeze != nil:
		needs = append(needs, Need{ID: NeedID(NeedFreeze), Subject: name, Since: f.Freeze.Since,
			Reason: "the fleet is frozen, and gives out nothing: " + f.Freeze.Text, Next: "review what devices hold, then sign a handover: pawl-fleet review"})
	case facts.SuspendedTokens > 0:
		needs = append(needs, Need{ID: NeedID(NeedTokens), Subject: name,
			Reason: "a restore has suspended " + english.Plural(facts.SuspendedTokens, "token", ""), Next: "keep or revoke each: pawl-fleet token list"})
	}
	if !facts.QuietSince.IsZero() {
		needs = append(needs, Need{ID: NeedID(NeedQuiet), Subject: f.Trust.Authority, Since: facts.QuietSince,
			Reason: "no device has checked in since " + facts.QuietSince.UTC().Format(time.RFC3339),
			Next:   "check the server's public URL, its certificate and any proxy before it"})
	}
	return needs
}

func (f *FleetState) bundleNeeds() (needs []Need) {
	for _, b := range f.Bundles {
		if b.Damage != "" && f.BundleRecall(b.SHA256) == nil {
			needs = append(needs, Need{ID: needOf(NeedDamaged, string(b.SHA256)), Subject: b.Title(),
				Reason: fmt.Sprintf("the server's copy of bundle %s (%s) is damaged: %s", b.Title(), b.SHA256.Short(), b.Damage),
				Next:   "upload it again: pawl-fleet bundle upload FILE"})
		}
	}
	return needs
}

// who names a group for a sentence.
func (g NeedGroup) who() string {
	if g.Devices == 1 {
		return "device " + string(g.First)
	}
	return fmt.Sprintf("%d devices, such as %s", g.Devices, g.First)
}

// list is the command that lists a group.
func (g NeedGroup) list() string { return "pawl-fleet device list --need " + Quote(g.ID) }

// groupNeed words the need of some devices. Their rows follow a change of a campaign only by and by, so that is asked again.
func (f *FleetState) groupNeed(g NeedGroup, facts NeedFacts, now time.Time) (need Need, stands bool) {
	kind, detail := g.ID.split()
	if !slices.Contains([]NeedKind{NeedApproval, NeedBlocked, NeedUnfetchable, NeedStranded}, kind) {
		need = questionNeed(g, kind, detail)
		need.ID, need.Devices = g.ID, g.Devices
		return need, true
	}
	id, detail := g.ID.splitIn()
	c := f.Campaign(id)
	if c == nil {
		return need, false
	}
	need, stands = Need{ID: g.ID, Subject: c.Spec.Name, Campaign: c.ID, Devices: g.Devices}, c.State.IsActive() && !c.hasExpired(now)
	// A fault that may pass by itself is a need once it holds up all that are at work.
	detail, mayPass := strings.CutSuffix(detail, passing)
	stands = stands && (!mayPass || c.State == Running && g.Devices >= facts.Tallies[id].Total().Sum(InFlight()...))
	switch kind {
	case NeedApproval:
		need.Reason = fmt.Sprintf("campaign %s waits for approval on %s", c.Spec.Name, g.who())
		need.Next, stands = "pawl-fleet campaign approve "+Operand(c.Spec.Name), stands && !c.Approved
	case NeedBlocked:
		need.Reason = fmt.Sprintf("%s is blocked on %s: %s", c.title(), g.who(), g.Text)
		need.Next = "mend the devices, or cancel it for them: " + g.list()
		switch waive := ": pawl-fleet campaign waive-budget " + Operand(c.Spec.Name); reason.Code(detail) {
		case reason.OverDataBudget:
			need.Next = "wait if it will fit or, if the release is urgent, waive their budget" + waive
		case reason.NotStreamable:
			need.Next = "mend the bundle or the devices, or allow them a whole download" + waive
		}
	case NeedUnfetchable:
		b := f.Bundles[digest.SHA256(detail)]
		need.Subject, need.Reason = b.Title(), fmt.Sprintf("bundle %s of %s cannot be fetched by %s: %s", b.Title(), c.title(), g.who(), g.Text)
		need.Next, stands = "check the bundle's address and the way to it, or upload or register the bundle again; then retry devices that have stopped: pawl-fleet campaign retry "+Operand(c.Spec.Name), stands && b.Damage == ""
	default:
		need.Reason = fmt.Sprintf("%s cannot move %s: %s", c.Spec.Name, g.who(), g.Text)
		need.Next, stands = "upload the bundle that they ran before, recall again with --fallback, or give them a campaign: "+g.list(), !c.State.Ended()
	}
	return need, stands
}

// questionNeed words a need that belongs to no campaign. Its subject is the effect, or else the kind.
func questionNeed(g NeedGroup, kind NeedKind, effect string) Need {
	say := func(what, next string) Need {
		return Need{Subject: cmp.Or(effect, string(kind)), Reason: what + " on " + g.who(), Next: next}
	}
	queue := ": pawl-fleet queue list --question " + string(kind)
	switch kind {
	case NeedKind(QuestionEffect):
		return say("effect "+effect+" may or may not have happened", "find out, then give a verdict"+queue)
	case NeedOwed:
		return say("effect "+effect+" is owed", "install a bundle whose hook runs it: "+g.list())
	case NeedKind(QuestionAttempt):
		return say("the outcome of an install is unknown", "find out, then give a verdict"+queue)
	case NeedKind(QuestionLostOrdering):
		return say("the order of campaigns is lost", "reconcile"+queue)
	case NeedKind(QuestionLostLedger):
		return say("the record of effects is lost", "reconcile"+queue)
	case NeedKind(QuestionBehind):
		return say("the records went back in time", "reconcile"+queue)
	case NeedKind(QuestionClaim):
		return say("a new credential waits to be admitted", "compare its fingerprint, then admit or dismiss it"+queue)
	case NeedKind(QuestionRelease):
		return say("since an upgrade of the server or a restore, an install waits for an operator's word", "look at it, then release it"+queue)
	case NeedForeign:
		return say("the trust file is not this fleet's", "replace the file, or sign a handover from its epoch: "+g.list())
	default:
		return say("the running release fails its health check, with nothing to fall back to", "start a campaign for a release that works: "+g.list())
	}
}
