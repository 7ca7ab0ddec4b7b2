package store

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// NeedTx holds the needs that are open, so that each has a start and an end.
type NeedTx interface {
	// Needs are in the order in which they were saved.
	Needs() ([]rollout.Need, error)
	// SaveNeeds replaces them all.
	SaveNeeds([]rollout.Need) error
	// FirstWith returns the first device that has a need, with its own words, or zero.
	FirstWith(rollout.NeedID) (device statement.DeviceID, text string, err error)
}

// WebhookTx holds the webhooks, and the events that each has yet to accept.
type WebhookTx interface {
	// Webhooks are in order of name.
	Webhooks() ([]rollout.Webhook, error)
	// SaveWebhook adds or replaces one.
	SaveWebhook(rollout.Webhook) error
	// RemoveWebhook takes its deliveries too.
	RemoveWebhook(name string) error

	// Deliveries returns a webhook's oldest.
	Deliveries(webhook string, limit int) ([]rollout.Delivery, error)
	CountDeliveries(webhook string) (int, error)
	// AddDeliveries numbers them after those that the webhook has.
	AddDeliveries(webhook string, deliveries ...rollout.Delivery) error
	UpdateDelivery(webhook string, delivery rollout.Delivery) error
	EndDelivery(webhook string, number int64) error
}
