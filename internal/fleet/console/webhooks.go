package console

import (
	"fmt"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
)

type webhooksView struct {
	Webhooks []webhookRow
	// Created is a new webhook, whose secret is shown this once.
	Created *fleet.Webhook
}

func (webhooksView) Title() string { return "Webhooks" }

type webhookRow struct {
	fleet.Webhook
	Test, Remove control
}

// addedAt tells a webhook from a later one of the same name.
func addedAt(hook fleet.Webhook) string { return fmt.Sprint(hook.CreatedAt.UnixMilli()) }

func loadWebhooks(v *visit) (view, error) {
	hooks, err := v.fleet.Webhooks.List(v.ctx, v.by)
	if err != nil {
		return nil, err // A new secret stays for the next try.
	}
	var shown webhooksView
	if secret, name, found := strings.Cut(v.take(webhookCookie), " "); found {
		shown.Created = &fleet.Webhook{Name: name, Secret: secret}
	}
	for _, hook := range hooks.Items {
		seen, warning := map[string]string{"added": addedAt(hook)}, fmt.Sprintf("The webhook %s, at %s, hears of no more needs or campaigns.", hook.Name, hook.URL)
		if hook.Waiting > 0 {
			warning += fmt.Sprintf(" It never gets the %s that it has yet to accept.", count(hook.Waiting, "event"))
		}
		shown.Webhooks = append(shown.Webhooks, webhookRow{
			Webhook: hook,
			Test:    control{Do: "test", Subject: hook.Name, Seen: seen, Label: "Test"},
			Remove:  control{Do: "remove", Subject: hook.Name, Seen: seen, Label: "Remove", Danger: true, Warning: warning},
		})
	}
	return shown, nil
}

func webhookActions() map[string]action {
	return map[string]action{"add": addWebhook, "test": onShownWebhook(testWebhook), "remove": onShownWebhook(removeWebhook)}
}

func addWebhook(v *visit) (outcome, error) {
	hook, err := v.fleet.Webhooks.Add(v.ctx, v.by, fleet.WebhookRequest{
		Name: v.field("name"), URL: v.field("url"), Secret: v.field("secret"), Format: fleet.WebhookFormat(v.field("format")),
	})
	if err == nil && hook.Secret != "" {
		v.leave(webhookCookie, hook.Secret+" "+hook.Name, 0)
	}
	return said("The webhook %s now sends to %s, starting with the needs that are open.", hook.Name, hook.URL), err
}

// onShownWebhook refuses an action unless the webhook is still the one that the page showed.
func onShownWebhook(act action) action {
	return func(v *visit) (outcome, error) {
		hooks, err := v.fleet.Webhooks.List(v.ctx, v.by)
		if err != nil {
			return outcome{}, err
		}
		for _, hook := range hooks.Items {
			if hook.Name != v.field("subject") {
				continue
			}
			if addedAt(hook) != v.field("added") {
				return outcome{}, reason.Stale.Because("webhook %s was removed, and %s has added another of that name", hook.Name, hook.CreatedBy)
			}
			return act(v)
		}
		return outcome{}, reason.Stale.Because("webhook %s has been removed", reason.Clip(v.field("subject"), 100))
	}
}

func testWebhook(v *visit) (outcome, error) {
	hook, err := v.fleet.Webhooks.Test(v.ctx, v.by, v.field("subject"))
	if why := reason.Of(err); reason.Is(err, reason.WebhookFailed) {
		err = why.Code.Because("the test of webhook %s failed: %s", v.field("subject"), why.Text).Then("mend its receiver, and test it again")
	}
	return said("The receiver of %s accepted a test event.", hook.Name), err
}

func removeWebhook(v *visit) (outcome, error) {
	hook, err := v.fleet.Webhooks.Remove(v.ctx, v.by, v.field("subject"))
	return said("You removed the webhook %s.", hook.Name), err
}
