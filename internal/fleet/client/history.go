package client

import (
	"context"

	"pawl/internal/fleet"
)

// History lists attempts and installs by hand, newest first.
func (c *Client) History(ctx context.Context, query fleet.HistoryQuery) (fleet.Page[fleet.Install], error) {
	return get[fleet.Page[fleet.Install]](ctx, c, "history", queryOf(query))
}

// Periods says what devices ran on a date or at a time.
func (c *Client) Periods(ctx context.Context, query fleet.PeriodQuery) (fleet.Page[fleet.Period], error) {
	return get[fleet.Page[fleet.Period]](ctx, c, "periods", queryOf(query))
}
