package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/webhook"
	"pawl/internal/wire/reason"
)

const maxWebhooks = 16

// Webhooks are told of needs and of campaigns. They are all an admin's, since they make the server send to any address.
type Webhooks struct{ *core }

// List lists them by name.
func (s Webhooks) List(ctx context.Context, by fleet.Operator) (fleet.Page[fleet.Webhook], error) {
	return readAs(ctx, s.core, by, fleet.Admin, func(v view) (page fleet.Page[fleet.Webhook], err error) {
		all, err := v.tx.Webhooks()
		for i := 0; i < len(all) && err == nil; i++ {
			page.Items = append(page.Items, apiWebhook(all[i]))
			page.Items[i].Waiting, err = v.tx.CountDeliveries(all[i].Name)
		}
		return page, err
	})
}

// Add is safe to repeat if it names the secret. The new webhook first hears of the needs that are open.
func (s Webhooks) Add(ctx context.Context, by fleet.Operator, request fleet.WebhookRequest) (fleet.Webhook, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (none fleet.Webhook, err error) {
		added, err := c.newWebhook(request)
		if err != nil {
			return none, err
		}
		all, err := c.tx.Webhooks()
		switch earlier := webhookNamed(all, added.Name); {
		case err != nil:
			return none, err
		case earlier != nil && earlier.URL == added.URL && earlier.Secret == added.Secret && earlier.Format == added.Format:
			return apiWebhook(*earlier), nil
		case earlier != nil:
			return none, reason.NameTaken.Because("webhook %s exists with other settings", added.Name).Then("remove it first, or choose another name")
		case len(all) >= maxWebhooks:
			return none, reason.BadRequest.Because("the fleet has %d webhooks, which is the limit", maxWebhooks).Then("remove one")
		}
		c.audit("webhook.add", added.Name, "to %s, in the format %s", added.Origin, added.Format)
		shown := apiWebhook(added)
		if request.Secret == "" {
			shown.Secret = added.Secret
		}
		return shown, c.saveNew(added)
	})
}

func (c *change) newWebhook(request fleet.WebhookRequest) (added rollout.Webhook, err error) {
	added = rollout.Webhook{
		Name: request.Name, URL: strings.TrimSpace(request.URL), Secret: strings.TrimSpace(request.Secret),
		Format: string(cmp.Or(request.Format, fleet.StandardFormat)), CreatedBy: c.by, CreatedAt: c.now,
	}
	if request.Secret == "" {
		added.Secret = webhook.NewSecret(c.options.Random)
	}
	added.Origin, err = webhook.Origin(added.URL)
	return added, cmp.Or(rollout.CheckName("webhook", added.Name), err, webhook.CheckSecret(added.Secret),
		checkAmong("format", request.Format, []fleet.WebhookFormat{fleet.StandardFormat, fleet.SlackFormat}))
}

func (c *change) saveNew(added rollout.Webhook) error {
	if err := c.tx.SaveWebhook(added); err != nil {
		return err
	}
	open, err := c.tx.Needs()
	if err != nil {
		return err
	}
	return c.addEvents([]rollout.Webhook{added}, convertAll(open, c.needOpened))
}

// Remove drops the events that it has yet to accept.
func (s Webhooks) Remove(ctx context.Context, by fleet.Operator, name string) (fleet.Webhook, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Webhook, error) {
		removed, err := c.webhook(name)
		if err != nil {
			return fleet.Webhook{}, err
		}
		c.audit("webhook.remove", name, "to %s", removed.Origin)
		return apiWebhook(removed), c.tx.RemoveWebhook(name)
	})
}

// Test sends one event now, and fails if the receiver does not accept it. A success ends the webhook's back-off.
func (s Webhooks) Test(ctx context.Context, by fleet.Operator, name string) (none fleet.Webhook, err error) {
	delivery := rollout.Delivery{ID: "msg_" + rand.Text()}
	to, err := readAs(ctx, s.core, by, fleet.Admin, func(v view) (to rollout.Webhook, err error) {
		if to, err = v.webhook(name); err == nil {
			event := webhook.Event{Type: "webhook.test", Timestamp: v.now, Data: map[string]string{"webhook": name, "by": by.Name}, Text: v.inFleet(by.Name + " tests webhook " + name)}
			delivery.Body, err = event.Body(fleet.WebhookFormat(to.Format))
		}
		return to, cmp.Or(requireOperate(by), err)
	})
	if err != nil {
		return none, err
	}
	if _, err := webhook.Send(ctx, to, delivery, s.now()); err != nil {
		return none, err
	}
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Webhook, error) {
		if to, err = c.webhook(name); err != nil || to.Failures == 0 {
			return apiWebhook(to), err
		}
		to.RetryAt, c.hasEvents = time.Time{}, true
		return apiWebhook(to), c.tx.SaveWebhook(to)
	})
}

// webhook reads one, which must exist.
func (v view) webhook(name string) (rollout.Webhook, error) {
	all, err := v.tx.Webhooks()
	if found := webhookNamed(all, name); found != nil {
		return *found, err
	}
	return rollout.Webhook{}, cmp.Or[error](err, reason.NotFound.Because("the fleet has no webhook %q", reason.Clip(name, 100)).Then("pawl-fleet webhook list"))
}

func webhookNamed(all []rollout.Webhook, name string) *rollout.Webhook {
	if i := slices.IndexFunc(all, func(w rollout.Webhook) bool { return w.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

func apiWebhook(w rollout.Webhook) fleet.Webhook {
	return fleet.Webhook{
		Name: w.Name, URL: w.Origin, Format: fleet.WebhookFormat(w.Format), CreatedBy: w.CreatedBy, CreatedAt: w.CreatedAt, DeliveredAt: w.DeliveredAt, Failure: w.Failure,
	}
}
