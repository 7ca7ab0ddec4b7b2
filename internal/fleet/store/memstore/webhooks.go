package memstore

import (
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
)

type webhook struct {
	rollout.Webhook
	deliveries []rollout.Delivery
}

func (t *tx) Webhooks() ([]rollout.Webhook, error) {
	return query(t, func() (webhooks []rollout.Webhook, _ error) {
		for _, name := range slices.Sorted(maps.Keys(t.webhooks)) {
			webhooks = append(webhooks, t.webhooks[name].Webhook)
		}
		return webhooks, nil
	})
}

// editWebhook gives edit a webhook whose deliveries nobody else holds.
func (t *tx) editWebhook(name string, edit func(*webhook)) error {
	return t.exec(func() error {
		w := t.webhooks[name]
		w.deliveries = slices.Clone(w.deliveries)
		if edit(&w); w.Name == "" {
			delete(t.webhooks, name)
		} else {
			t.webhooks[name] = w
		}
		return nil
	})
}

func (t *tx) SaveWebhook(saved rollout.Webhook) error {
	return t.editWebhook(saved.Name, func(w *webhook) { w.Webhook = saved })
}

func (t *tx) RemoveWebhook(name string) error {
	return t.editWebhook(name, func(w *webhook) { *w = webhook{} })
}

func (t *tx) Deliveries(name string, limit int) ([]rollout.Delivery, error) {
	return query(t, func() ([]rollout.Delivery, error) {
		return slices.Clone(first(limit, t.webhooks[name].deliveries)), nil
	})
}

func (t *tx) CountDeliveries(name string) (int, error) {
	return query(t, func() (int, error) { return len(t.webhooks[name].deliveries), nil })
}

func (t *tx) AddDeliveries(name string, deliveries ...rollout.Delivery) error {
	return t.editWebhook(name, func(w *webhook) {
		for _, delivery := range deliveries {
			if delivery.Number = 1; len(w.deliveries) > 0 {
				delivery.Number += w.deliveries[len(w.deliveries)-1].Number
			}
			w.deliveries = append(w.deliveries, delivery)
		}
	})
}

func (t *tx) UpdateDelivery(name string, delivery rollout.Delivery) error {
	return t.editWebhook(name, func(w *webhook) {
		if i := slices.IndexFunc(w.deliveries, func(d rollout.Delivery) bool { return d.Number == delivery.Number }); i >= 0 {
			w.deliveries[i] = delivery
		}
	})
}

func (t *tx) EndDelivery(name string, number int64) error {
	return t.editWebhook(name, func(w *webhook) {
		w.deliveries = slices.DeleteFunc(w.deliveries, func(d rollout.Delivery) bool { return d.Number == number })
	})
}
