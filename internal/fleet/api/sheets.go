package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
)

// addSheets adds the lists as CSV.
func (r routes) addSheets() {
	s := r.service
	sheetOf(r, "devices.csv", "export-devices", "Devices", sheet.Devices,
		func(ctx context.Context, by fleet.Operator, query fleet.DeviceQuery, paging fleet.Paging) (fleet.Page[fleet.Device], error) {
			query.Paging = paging
			return s.Devices.List(ctx, by, query)
		})
	sheetOf(r, "campaigns/{name}/members.csv", "export-members", "A campaign's devices", sheet.Members,
		func(ctx context.Context, by fleet.Operator, in ofMembers, paging fleet.Paging) (fleet.Page[fleet.Member], error) {
			in.Paging = paging
			return s.Campaigns.Members(ctx, by, in.Name, in.MemberQuery)
		})
	sheetOf(r, "history.csv", "export-history", "The history", sheet.History,
		func(ctx context.Context, by fleet.Operator, query fleet.HistoryQuery, paging fleet.Paging) (fleet.Page[fleet.Install], error) {
			query.Paging = paging
			return s.History.List(ctx, by, query)
		})
	sheetOf(r, "periods.csv", "export-periods", "What devices ran on a date", sheet.Periods,
		func(ctx context.Context, by fleet.Operator, query fleet.PeriodQuery, paging fleet.Paging) (fleet.Page[fleet.Period], error) {
			query.Paging = paging
			return s.History.Periods(ctx, by, query)
		})
}

type ofMembers struct {
	Named
	fleet.MemberQuery
}

func sheetOf[Query, Item any](r routes, path, id, summary string, table sheet.Table[Item], list func(context.Context, fleet.Operator, Query, fleet.Paging) (fleet.Page[Item], error)) {
	described := r.forOperator(http.MethodGet+" "+path, id, summary+", whole, as CSV")
	described.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: r.content("text/csv", nil)}}
	huma.Register(r.api, described, func(ctx context.Context, query *Query) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(to huma.Context) {
			_, w := humago.Unwrap(to)
			if err := table.Serve(w, strings.TrimPrefix(id, "export-"), func(paging fleet.Paging) (fleet.Page[Item], error) { return list(ctx, operatorOf(ctx), *query, paging) }); err != nil {
				r.problemOf(err).write(w)
			}
		}}, nil
	})
}
