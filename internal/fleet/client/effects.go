package client

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

// Assumptions lists those that stand.
func (c *Client) Assumptions(ctx context.Context) (fleet.Page[fleet.Assumption], error) {
	return get[fleet.Page[fleet.Assumption]](ctx, c, "assumptions", nil)
}

// Assume answers a doubt about the past on many devices.
func (c *Client) Assume(ctx context.Context, asked fleet.AssumptionRequest) (fleet.Assumed, error) {
	return post[fleet.Assumed](ctx, c, "assumptions", asked)
}

// WithdrawAssumption ends the assumption with this number.
func (c *Client) WithdrawAssumption(ctx context.Context, number string) (fleet.Assumption, error) {
	return act[fleet.Assumption](ctx, c, at("assumptions", number, "withdraw"))
}

// FinishedEffects lists the effects that a device can be told to do again.
func (c *Client) FinishedEffects(ctx context.Context, id statement.DeviceID) (fleet.Page[fleet.FinishedEffect], error) {
	return get[fleet.Page[fleet.FinishedEffect]](ctx, c, at("devices", id, "effects"), nil)
}

// Redo has a device do a finished effect again.
func (c *Client) Redo(ctx context.Context, id statement.DeviceID, asked fleet.RedoRequest) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "redo"), asked)
}
