package client

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

// Timeline lists a device's events, newest first.
func (c *Client) Timeline(ctx context.Context, id statement.DeviceID, paging fleet.Paging) (fleet.Page[fleet.Event], error) {
	return get[fleet.Page[fleet.Event]](ctx, c, at("devices", id, "timeline"), queryOf(paging))
}

// DeviceLog lists the entries of a device's own log, newest first.
func (c *Client) DeviceLog(ctx context.Context, id statement.DeviceID, paging fleet.Paging) (fleet.LogPage, error) {
	return get[fleet.LogPage](ctx, c, at("devices", id, "log"), queryOf(paging))
}
