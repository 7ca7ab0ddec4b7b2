package service

import (
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/webhook"
)

// tellWebhooks stores the events of a change that began at a snapshot, and took the needs from one list to another.
func (c *change) tellWebhooks(webhooks []rollout.Webhook, from *snapshot, before, after []rollout.Need) error {
	if len(webhooks) == 0 {
		return nil
	}
	events, err := c.campaignEvents(from)
	if err != nil {
		return err
	}
	for _, need := range rollout.NeedsMissing(before, after) {
		events = append(events, c.needEvent("need.closed", need, "Resolved: "+need.Reason))
	}
	for _, need := range rollout.NeedsMissing(after, before) {
		events = append(events, c.needOpened(need))
	}
	return c.addEvents(webhooks, events)
}

func (c *change) needOpened(need rollout.Need) webhook.Event {
	return c.needEvent("need.opened", need, fmt.Sprintf("Needs you: %s\nNext: %s", need.Reason, need.Next))
}

func (c *change) needEvent(kind string, need rollout.Need, text string) webhook.Event {
	return webhook.Event{Type: kind, Timestamp: c.now, Data: apiNeed(need), Topic: string(need.ID), Text: c.inFleet(text)}
}

func (v view) inFleet(text string) string { return "[" + v.state.Trust.Authority + "] " + text }

// campaignEvents has one for each campaign that is new, or in another state.
func (c *change) campaignEvents(from *snapshot) (events []webhook.Event, err error) {
	for _, next := range c.state.Campaigns {
		var previous rollout.State
		if last := from.Campaign(next.ID); last != nil {
			previous = last.State
		}
		if next.State == previous {
			continue
		}
		shown, err := c.campaign(next.ID)
		if err != nil {
			return nil, err
		}
		events = append(events, webhook.Event{
			Type: "campaign." + string(next.State), Timestamp: c.now, Topic: fmt.Sprint("campaign:", next.ID),
			Data: fleet.CampaignEvent{ID: next.ID, Name: shown.Name, Kind: next.Kind, State: next.State, Previous: previous, Reason: shown.Why.Text, Total: shown.Total},
			Text: c.inFleet(fmt.Sprintf("Campaign %s is %s (%s)", shown.Name, next.State, shown.Why.Text)),
		})
	}
	return events, nil
}

// addEvents gives each event a random id, which none that a restore has lost can have had.
func (c *change) addEvents(webhooks []rollout.Webhook, events []webhook.Event) error {
	if len(events) == 0 {
		return nil
	}
	c.hasEvents = true
	deliveries := convertAll(events, func(event webhook.Event) rollout.Delivery {
		return rollout.Delivery{ID: "msg_" + c.randomText(), Topic: event.Topic}
	})
	for _, to := range webhooks {
		for i, event := range events {
			body, err := event.Body(fleet.WebhookFormat(to.Format))
			if err != nil {
				return err
			}
			deliveries[i].Body = body
		}
		if err := c.tx.AddDeliveries(to.Name, deliveries...); err != nil {
			return err
		}
	}
	return nil
}
