package client

import (
	"context"
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

// Devices lists devices.
func (c *Client) Devices(ctx context.Context, query fleet.DeviceQuery) (fleet.Page[fleet.Device], error) {
	return get[fleet.Page[fleet.Device]](ctx, c, "devices", queryOf(query))
}

// Device reads all that the fleet knows of a device, except its timeline.
func (c *Client) Device(ctx context.Context, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return get[fleet.DeviceDetail](ctx, c, at("devices", id), nil)
}

// Statements reads what the device would be told now.
func (c *Client) Statements(ctx context.Context, id statement.DeviceID) (fleet.Statements, error) {
	return get[fleet.Statements](ctx, c, at("devices", id, "statements"), nil)
}

// Label edits a device's labels.
func (c *Client) Label(ctx context.Context, id statement.DeviceID, change fleet.LabelChange) (fleet.DeviceDetail, error) {
	return send[fleet.DeviceDetail](ctx, c, http.MethodPatch, at("devices", id, "labels"), change)
}

// Adopt takes over a device from hawkBit.
func (c *Client) Adopt(ctx context.Context, id statement.DeviceID, adoption fleet.Adoption) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "adopt"), adoption)
}

// RevokeDevice ends a device's credential.
func (c *Client) RevokeDevice(ctx context.Context, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return act[fleet.DeviceDetail](ctx, c, at("devices", id, "revoke"))
}

// ChangeDevices labels, retires or brings back many devices.
func (c *Client) ChangeDevices(ctx context.Context, asked fleet.DeviceChange) (fleet.Changed, error) {
	return post[fleet.Changed](ctx, c, "device-changes", asked)
}
