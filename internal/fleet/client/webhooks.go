package client

import (
	"context"

	"pawl/internal/fleet"
)

// Webhooks lists them, without their secrets.
func (c *Client) Webhooks(ctx context.Context) (fleet.Page[fleet.Webhook], error) {
	return get[fleet.Page[fleet.Webhook]](ctx, c, "webhooks", nil)
}

// AddWebhook adds one. Only this answer has a secret that the server has made.
func (c *Client) AddWebhook(ctx context.Context, asked fleet.WebhookRequest) (fleet.Webhook, error) {
	return post[fleet.Webhook](ctx, c, "webhooks", asked)
}

// TestWebhook has the server send one event now.
func (c *Client) TestWebhook(ctx context.Context, name string) (fleet.Webhook, error) {
	return act[fleet.Webhook](ctx, c, at("webhooks", name, "test"))
}

// RemoveWebhook removes one, with the events that wait for it.
func (c *Client) RemoveWebhook(ctx context.Context, name string) (fleet.Webhook, error) {
	return act[fleet.Webhook](ctx, c, at("webhooks", name, "remove"))
}
