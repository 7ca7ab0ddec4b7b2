package client

import (
	"context"
	"io"
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

// Devices lists devices in order of id.
func (c *Client) Devices(ctx context.Context, query fleet.DeviceQuery) (fleet.Page[fleet.Device], error) {
	return get[fleet.Page[fleet.Device]](ctx, c, "devices", queryOf(query))
}

// Device reads all that the fleet knows of a device, except its timeline.
func (c *Client) Device(ctx context.Context, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return get[fleet.DeviceDetail](ctx, c, at("devices", id), nil)
}

// Timeline lists a device's events, newest first.
func (c *Client) Timeline(ctx context.Context, id statement.DeviceID, paging fleet.Paging) (fleet.Page[fleet.Event], error) {
	return get[fleet.Page[fleet.Event]](ctx, c, at("devices", id, "timeline"), queryOf(paging))
}

// Statements reads what the device would be told now.
func (c *Client) Statements(ctx context.Context, id statement.DeviceID) (fleet.Statements, error) {
	return get[fleet.Statements](ctx, c, at("devices", id, "statements"), nil)
}

// Label edits a device's labels.
func (c *Client) Label(ctx context.Context, id statement.DeviceID, change fleet.LabelChange) (fleet.DeviceDetail, error) {
	return send[fleet.DeviceDetail](ctx, c, http.MethodPatch, at("devices", id, "labels"), change)
}

// ImportDevices adds and labels the devices of a CSV file.
func (c *Client) ImportDevices(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	return call[fleet.Imported](ctx, c, request{method: http.MethodPost, path: "device-imports", contentType: "text/csv", body: csv})
}

// RevokeDevice ends a device's credential.
func (c *Client) RevokeDevice(ctx context.Context, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return act[fleet.DeviceDetail](ctx, c, at("devices", id, "revoke"))
}

// Queue lists the questions that wait for an operator.
func (c *Client) Queue(ctx context.Context, query fleet.QueueQuery) (fleet.Page[fleet.QueueItem], error) {
	return get[fleet.Page[fleet.QueueItem]](ctx, c, "queue", queryOf(query))
}

// Resolve gives a verdict on an effect or an attempt.
func (c *Client) Resolve(ctx context.Context, id statement.DeviceID, ruling fleet.Ruling) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "resolve"), ruling)
}

// Reconcile lets a device that lost state go on.
func (c *Client) Reconcile(ctx context.Context, id statement.DeviceID, asked fleet.ReconcileRequest) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "reconcile"), asked)
}

// Admit lets a new credential stand for a known device.
func (c *Client) Admit(ctx context.Context, id statement.DeviceID, claim fleet.Claim) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "admit"), claim)
}

// Dismiss turns a new credential away.
func (c *Client) Dismiss(ctx context.Context, id statement.DeviceID, claim fleet.Claim) (fleet.DeviceDetail, error) {
	return post[fleet.DeviceDetail](ctx, c, at("devices", id, "dismiss"), claim)
}

// AdmitUncontested admits every claim that is the only one on an id with no credential.
func (c *Client) AdmitUncontested(ctx context.Context) (fleet.Affected, error) {
	return act[fleet.Affected](ctx, c, "queue/admit-uncontested")
}

// Release lets a device move that waits for that since an upgrade of the server or a restore.
func (c *Client) Release(ctx context.Context, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return act[fleet.DeviceDetail](ctx, c, at("devices", id, "release"))
}

// ReleaseAll releases every device that waits for that.
func (c *Client) ReleaseAll(ctx context.Context) (fleet.Affected, error) {
	return act[fleet.Affected](ctx, c, "queue/release")
}
