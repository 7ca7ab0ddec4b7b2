package console

import (
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// needRow is a need, with the pages on which it is met.
type needRow struct {
	fleet.Need
	Tone tone
	// Advice is its next step without the command, for which Links stand. The first is the main one.
	Advice string
	Links  []link
}

type link struct{ Path, Label string }

// urgentNeeds are red, and the others amber.
var urgentNeeds = []rollout.NeedKind{
	rollout.NeedFreeze, rollout.NeedQuiet, rollout.NeedHalted, rollout.NeedStranded, rollout.NeedDamaged, rollout.NeedUnfetchable, rollout.NeedUnhealthy,
}

func (v *visit) needRows(needs []fleet.Need) (rows []needRow) {
	for _, need := range needs {
		row := needRow{Need: need, Tone: waiting, Advice: adviceFor(need), Links: linksFor(need)}
		if slices.Contains(urgentNeeds, need.Kind) {
			row.Tone = bad
		}
		if isAdmins := need.Kind == rollout.NeedTokens || need.Kind == rollout.NeedWebhook; isAdmins && !v.by.May(fleet.Admin) {
			row.Advice, row.Links = "ask an admin to "+row.Advice, nil
		}
		if isWhole := need.OutOfReach || need.Kind == rollout.NeedFreeze && v.by.Selector != ""; isWhole {
			row.Advice = "ask an operator of the whole fleet to " + row.Advice
			row.Links = slices.DeleteFunc(row.Links, func(l link) bool { return l == needPages[rollout.NeedFreeze] })
		}
		row.Links = slices.DeleteFunc(row.Links, func(l link) bool {
			return need.Campaign != 0 && l.Path == campaignPath(need.Campaign) && (v.campaign() != "" || need.OutOfReach)
		})
		rows = append(rows, row)
	}
	return rows
}

// pageAdvice replaces the next steps that make no sense without their command.
var pageAdvice = map[rollout.NeedKind]string{
	rollout.NeedApproval:     "approve the campaign, or some of its devices",
	rollout.NeedSecondPerson: "look at it, and release or cancel it",
	rollout.NeedAdvance:      "open the next wave",
	rollout.NeedStranded:     "upload the bundle that they ran before, set the recall's fallback, or give them a campaign",
	rollout.NeedWebhook:      "mend its receiver and test it, or remove it",
}

func adviceFor(need fleet.Need) string {
	if advice, found := pageAdvice[need.Kind]; found {
		return advice
	}
	words, _, _ := strings.Cut(need.Next, ": pawl-fleet ")
	return words
}

// needPages are where a kind of need is met, unless that is a campaign, the queue or a list of devices.
var needPages = map[rollout.NeedKind]link{
	rollout.NeedFreeze:      {"/review", "Review the restore"},
	rollout.NeedQuiet:       {address("/devices", "sort", string(fleet.NewestContact)), "See the last contacts"},
	rollout.NeedDamaged:     {"/bundles", "Go to the bundles"},
	rollout.NeedUnfetchable: {"/bundles", "Go to the bundles"},
	rollout.NeedTokens:      {"/tokens", "Go to the tokens"},
	rollout.NeedWebhook:     {"/webhooks", "Go to the webhooks"},
}

func linksFor(need fleet.Need) (links []link) {
	if page, found := needPages[need.Kind]; found {
		links = append(links, page)
	}
	if need.Campaign != 0 {
		links = append(links, link{campaignPath(need.Campaign), "Open the campaign"})
	} else if slices.Contains(rollout.AllQuestions(), rollout.Question(need.Kind)) {
		links = append(links, link{address("/queue", "question", string(need.Kind)), "Answer in the queue"})
	}
	if need.Devices > 0 {
		links = append(links, link{address("/devices", "need", string(need.ID)), "List " + count(need.Devices, "device")})
	}
	return links
}

type needsView struct {
	fleet.Page[needRow]
	Kinds []kindCount
}

type kindCount struct {
	Kind  rollout.NeedKind
	Needs int
}

func (needsView) Title() string { return "Needs" }

func loadNeeds(v *visit) (view, error) {
	counts, err := v.overview()
	needs := slices.DeleteFunc(slices.Clone(counts.Needs), func(need fleet.Need) bool {
		return v.query.Get("kind") != "" && string(need.Kind) != v.query.Get("kind")
	})
	return needsView{pageOf(v.needRows(needs), v.query.Get("after"), fleet.DefaultPageSize), countKinds(counts.Needs)}, err
}

// countKinds takes needs in the fleet's order, in which those of a kind stand together.
func countKinds(needs []fleet.Need) (kinds []kindCount) {
	for _, need := range needs {
		if len(kinds) == 0 || kinds[len(kinds)-1].Kind != need.Kind {
			kinds = append(kinds, kindCount{Kind: need.Kind})
		}
		kinds[len(kinds)-1].Needs++
	}
	return kinds
}
