package sqlstore

import "pawl/internal/fleet/rollout"

func (t *tx) Webhooks() ([]rollout.Webhook, error) {
	return documents[rollout.Webhook](t, "SELECT doc FROM webhooks ORDER BY name")
}

func (t *tx) SaveWebhook(webhook rollout.Webhook) error {
	t.insert("webhooks (name, doc)", replacing("name", "doc"), []any{webhook.Name, t.encode(webhook)})
	return t.err
}

func (t *tx) RemoveWebhook(name string) error {
	t.exec("DELETE FROM webhooks WHERE name = ?", name)
	t.exec("DELETE FROM deliveries WHERE webhook = ?", name)
	return t.err
}

func (t *tx) Deliveries(webhook string, limit int) (deliveries []rollout.Delivery, err error) {
	found, err := numbered[rollout.Delivery](t, "SELECT number, doc FROM deliveries WHERE webhook = ? ORDER BY number LIMIT ?", webhook, limit)
	for _, each := range found {
		each.Entry.Number = each.Number
		deliveries = append(deliveries, each.Entry)
	}
	return deliveries, err
}

func (t *tx) CountDeliveries(webhook string) (int, error) {
	return int(t.number("SELECT COUNT(*) FROM deliveries WHERE webhook = ?", webhook)), t.err
}

func (t *tx) AddDeliveries(webhook string, deliveries ...rollout.Delivery) error {
	last := t.number("SELECT COALESCE(MAX(number), 0) FROM deliveries WHERE webhook = ?", webhook)
	rows := make([][]any, len(deliveries))
	for i, delivery := range deliveries {
		rows[i] = []any{webhook, last + 1 + int64(i), t.encode(delivery)}
	}
	t.insert("deliveries (webhook, number, doc)", "", rows...)
	return t.err
}

func (t *tx) UpdateDelivery(webhook string, delivery rollout.Delivery) error {
	t.exec("UPDATE deliveries SET doc = ? WHERE webhook = ? AND number = ?", t.encode(delivery), webhook, delivery.Number)
	return t.err
}

func (t *tx) EndDelivery(webhook string, number int64) error {
	t.exec("DELETE FROM deliveries WHERE webhook = ? AND number = ?", webhook, number)
	return t.err
}
