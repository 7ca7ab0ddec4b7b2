package client

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
)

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
