package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/sheet"
	"pawl/internal/wire/reason"
)

type devicesView struct {
	fleet.Page[fleet.Device]
	selection
	Conditions []conditionCount
	// Needs are those that the list can be narrowed to, and Need the one that it is, while that is open.
	Needs []fleet.Need
	Need  []needRow
	// CountedAt is set if the count was asked for in full. Live updates do not repeat that.
	CountedAt time.Time
}

func (devicesView) Title() string { return "Devices" }

// selection is all the devices that a list's filters pick.
type selection struct{ Filter fleet.DeviceQuery }

// Retired reports whether they are retired. No selection has both kinds.
func (s selection) Retired() bool { return s.Filter.Condition == rollout.ConditionRetired }

// Words spells the filters, and is empty if there is none.
func (s selection) Words() string {
	q := s.Filter
	var parts []string
	say := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	say(q.Selector != "", "selected by %s", q.Selector)
	say(q.Search != "", "with “%s” in the id", q.Search)
	say(q.Condition != "", "in the condition %s", q.Condition)
	say(q.Attention, "in trouble")
	say(q.Ahead, "ahead of the database")
	say(q.Need != "", "with the need “%s”", q.Need)
	say(q.Epoch == fleet.PastEpochs, "in a retired epoch")
	say(q.Epoch != fleet.PastEpochs && q.Epoch != "", "in epoch %s", q.Epoch)
	say(q.NotSeenFor != "", "not seen for %s", q.NotSeenFor)
	say(q.SeenWithin != "", "seen within %s", q.SeenWithin)
	return strings.Join(parts, ", ")
}

// amongWords spells a campaign's filters.
func amongWords(among string) string {
	filter, err := fleet.ParseAmong(among)
	if err != nil {
		return among // Its preview says what is wrong with it.
	}
	return selection{filter}.Words()
}

// CampaignForm is the address of a new campaign for these devices.
func (s selection) CampaignForm() string {
	others := s.Filter
	others.Selector = ""
	return address("/campaigns/new", "selector", cmp.Or(s.Filter.Selector, "all"), "among", others.Among())
}

// deviceQuery reads the filters and the order in the page's address.
func (v *visit) deviceQuery() fleet.DeviceQuery {
	query := fleet.DeviceQuery{
		Search: v.filter("search"), Condition: rollout.Condition(v.filter("condition")), Attention: v.query.Has("attention"), Ahead: v.query.Has("ahead"),
		Need: v.query.Get("need"), Epoch: v.filter("epoch"), NotSeenFor: v.filter("not_seen_for"), SeenWithin: v.filter("seen_within"),
		Sort: fleet.DeviceOrder(v.filter("sort")),
	}
	// One box takes both: only a selector compares.
	if strings.ContainsAny(query.Search, "=<>") {
		query.Search, query.Selector = "", query.Search
	}
	return query
}

func loadDevices(v *visit) (view, error) {
	counts, err := v.overview()
	if err != nil {
		return nil, err
	}
	query := v.deviceQuery()
	shown := devicesView{selection: selection{query}, Conditions: countConditions(counts)}
	for _, need := range counts.Needs {
		chosen := string(need.ID) == query.Need
		if chosen {
			shown.Need = v.needRows([]fleet.Need{need})
		}
		if chosen || need.Devices > 0 && len(shown.Needs) < fleet.DefaultPageSize {
			shown.Needs = append(shown.Needs, need)
		}
	}
	for i := range shown.Need {
		shown.Need[i].Links = slices.DeleteFunc(shown.Need[i].Links, func(l link) bool { return strings.HasPrefix(l.Path, "/devices") })
	}
	if query.Paging, query.Count = v.paging(), v.query.Has("count") && !v.isLiveUpdate(); query.Count {
		shown.CountedAt = time.Now()
	}
	if shown.Page, err = v.fleet.Devices.List(v.ctx, v.by, query); err == nil && shown.Total == nil {
		var first fleet.Page[fleet.Device] // Only a first page is counted.
		query.Paging = fleet.Paging{Limit: 1}
		first, err = v.fleet.Devices.List(v.ctx, v.by, query)
		shown.Total, shown.AtLeast = first.Total, first.AtLeast
	}
	return shown, v.keepForm(err)
}

// keepForm shows a mistake in a list's filters above them, where it can be corrected.
func (v *visit) keepForm(err error) error {
	if reason.Is(err, reason.BadRequest) || reason.Is(err, reason.NotFound) {
		v.refuse(inFormWords(err))
		return nil
	}
	return err
}

func downloadDevices(v *visit) error {
	query := v.deviceQuery()
	return sheet.Devices.Serve(v.w, "devices", func(paging fleet.Paging) (fleet.Page[fleet.Device], error) {
		query.Paging = paging
		return v.fleet.Devices.List(v.ctx, v.by, query)
	})
}
