package console

import (
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

type devicesView struct {
	fleet.Page[fleet.Device]
	Conditions []conditionCount
	// Selector is set if the search is one, so that a campaign can start from it.
	Selector string
}

func (devicesView) Title() string { return "Devices" }

func loadDevices(v *visit) (view, error) {
	query := fleet.DeviceQuery{
		Search: v.search(), Condition: rollout.Condition(v.query.Get("condition")),
		Attention: v.query.Has("attention"), Ahead: v.query.Has("ahead"), Paging: v.paging(),
	}
	// One box takes both: only a selector compares.
	if strings.ContainsAny(query.Search, "=<>") {
		query.Search, query.Selector = "", query.Search
	}
	devices, err := v.fleet.Devices.List(v.ctx, v.by, query)
	if reason.Is(err, reason.BadRequest) {
		v.refuse(err) // The box stays on the page, to be corrected.
		query.Selector = ""
	} else if err != nil {
		return nil, err
	}
	counts, err := v.overview()
	return devicesView{devices, countConditions(counts), query.Selector}, err
}
