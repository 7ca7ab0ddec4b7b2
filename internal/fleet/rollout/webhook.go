package rollout

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A webhook waits a second after a failure, and twice as long after each further one, up to maxWebhookBackoff.
	maxWebhookBackoff = 5 * time.Minute
	// failuresForNeed is when a webhook keeps failing.
	failuresForNeed = 5
	// refusalsInARow is how often one event is refused before those about other things are tried.
	refusalsInARow = 4
)

// Webhook is an address that is told of needs and of campaigns.
type Webhook struct {
	Name string `json:"name"`
	// URL may be a secret itself, so only Origin is shown.
	URL       string    `json:"url"`
	Origin    string    `json:"origin"`
	Secret    string    `json:"secret"`
	Format    string    `json:"format"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`

	// RetryAt is the end of a back-off, or of one server's turn to send.
	RetryAt     time.Time `json:"retry_at,omitzero"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	// Failures counts until every event that failed has got through, and Failure is the last.
	Failures int    `json:"failures,omitzero"`
	Failure  string `json:"failure,omitempty"`
}

// Delivery is one event that a webhook has yet to accept.
type Delivery struct {
	// Number orders a webhook's deliveries.
	Number int64  `json:"-"`
	ID     string `json:"id"`
	// Topic is the need or the campaign. The events of one stay in order.
	Topic string `json:"topic"`
	Body  string `json:"body"`
	// Refusals counts the times that the receiver answered, and did not accept it.
	Refusals int `json:"refusals,omitzero"`
}

// IsDue reports whether a server may send to it. A time further off than any back-off is from a clock that went back.
func (w Webhook) IsDue(now time.Time) bool {
	return !w.RetryAt.After(now) || w.RetryAt.Sub(now) > maxWebhookBackoff
}

// NextDelivery picks among some, given oldest first. An event that its receiver never accepts holds up only its own topic.
func NextDelivery(pending []Delivery) Delivery {
	next, topics := pending[0], map[string]bool{}
	for _, each := range pending {
		if !topics[each.Topic] && each.Refusals/refusalsInARow < next.Refusals/refusalsInARow {
			next = each
		}
		topics[each.Topic] = true
	}
	return next
}

// Delivered notes a success. pending are the deliveries that are left.
func (w Webhook) Delivered(pending []Delivery, now time.Time) Webhook {
	if w.RetryAt, w.DeliveredAt = (time.Time{}), now; !slices.ContainsFunc(pending, func(d Delivery) bool { return d.Refusals > 0 }) {
		w.Failures, w.Failure = 0, ""
	}
	return w
}

// Failed notes a failure, and backs off.
func (w Webhook) Failed(why string, now time.Time) Webhook {
	w.RetryAt = now.Add(min(time.Second<<min(w.Failures, 16), maxWebhookBackoff))
	w.Failures, w.Failure = w.Failures+1, why
	return w
}

func webhookNeeds(webhooks []Webhook) (needs []Need) {
	for _, w := range webhooks {
		if w.Failures >= failuresForNeed {
			needs = append(needs, Need{ID: needOf(NeedWebhook, w.Name), Subject: w.Name,
				Reason: fmt.Sprintf("webhook %s keeps failing, and its events wait: %s", w.Name, w.Failure),
				Next:   "mend its receiver or remove it, then: pawl-fleet webhook test " + Operand(w.Name)})
		}
	}
	return needs
}
