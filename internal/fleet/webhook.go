package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
)

// WebhookFormat is what a webhook's receiver reads.
type WebhookFormat string

// The formats. Each is signed as Standard Webhooks says.
const (
	StandardFormat WebhookFormat = "standard"
	// SlackFormat has nothing but a text, as Slack's incoming webhooks take it.
	SlackFormat WebhookFormat = "slack"
)

// WebhookRequest describes a new webhook.
type WebhookRequest struct {
	Name   string        `json:"name"`
	URL    string        `json:"url"`
	Secret string        `json:"secret,omitempty" doc:"whsec_ and base64. Default: a new one."`
	Format WebhookFormat `json:"format,omitempty" enum:"standard,slack"`
}

// Webhook is an address that is told of needs and of campaigns.
type Webhook struct {
	Name string `json:"name"`
	// URL is cut to its scheme and host, since the rest may be a secret.
	URL    string        `json:"url"`
	Format WebhookFormat `json:"format"`
	// Secret is set only in the answer that has made it.
	Secret      string    `json:"secret,omitempty"`
	CreatedBy   string    `json:"created_by"`
	CreatedAt   time.Time `json:"created_at"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	// Waiting counts the events that it has yet to accept, and Failure is why the last try failed.
	Waiting int    `json:"waiting"`
	Failure string `json:"failure,omitempty"`
}

// CampaignEvent is the data of an event whose type is "campaign." and a state.
type CampaignEvent struct {
	ID    rollout.ID    `json:"id"`
	Name  string        `json:"name"`
	Kind  rollout.Kind  `json:"kind"`
	State rollout.State `json:"state"`
	// Previous is empty for a new campaign.
	Previous rollout.State `json:"previous_state,omitempty"`
	Reason   string        `json:"reason"`
	Total    Tally         `json:"total"`
}
