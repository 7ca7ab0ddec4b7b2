package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/webhook"
	"pawl/internal/wire/reason"
)

const (
	// turnToSend is how long the other replicas leave a webhook to the one that sends. If that dies, they then send the event again.
	turnToSend = webhook.Timeout + 5*time.Second
	// deliveriesAtOnce is how far a webhook looks past an event that is refused.
	deliveriesAtOnce = 200
)

// keepDelivering gives each webhook a sender of its own, so that one that hangs holds up no other.
func (s *Service) keepDelivering(ctx context.Context) {
	var (
		senders sync.WaitGroup
		sending sync.Map
	)
	defer senders.Wait()
	s.every(ctx, s.eventsAdded, "look for events to send", func(ctx context.Context) error {
		due, err := s.dueWebhooks(ctx)
		for _, name := range due {
			if _, busy := sending.LoadOrStore(name, true); !busy {
				senders.Go(func() {
					defer sending.Delete(name)
					_ = s.deliver(ctx, name) // The database's failure is logged where it is noted, and the events stay.
				})
			}
		}
		return err
	})
}

func (s *core) dueWebhooks(ctx context.Context) (due []string, err error) {
	err = s.read(ctx, func(v view) error {
		all, err := v.tx.Webhooks()
		for i := 0; i < len(all) && err == nil; i++ {
			var first []rollout.Delivery
			if first, err = v.tx.Deliveries(all[i].Name, 1); len(first) > 0 && all[i].IsDue(v.now) {
				due = append(due, all[i].Name)
			}
		}
		return err
	})
	return due, err
}

// deliver sends a webhook's events until none is left, or one fails.
func (s *core) deliver(ctx context.Context, name string) error {
	for ctx.Err() == nil {
		var (
			to   rollout.Webhook
			next *rollout.Delivery
		)
		if err := s.write(ctx, rollout.ByPolicy, func(c *change) (err error) {
			to, next, err = c.takeTurnToSend(name)
			return err
		}); err != nil || next == nil {
			return err
		}
		answered, failure := webhook.Send(ctx, to, *next, s.now())
		if answered && failure != nil {
			next.Refusals++
		}
		if err := s.write(context.WithoutCancel(ctx), rollout.ByPolicy, func(c *change) error {
			return c.noteSent(to, *next, failure, ctx.Err() != nil)
		}); err != nil || failure != nil {
			return err
		}
	}
	return nil
}

// takeTurnToSend returns no delivery if none is due.
func (c *change) takeTurnToSend(name string) (rollout.Webhook, *rollout.Delivery, error) {
	to, err := c.webhook(name)
	if err != nil || !to.IsDue(c.now) {
		return to, nil, err
	}
	pending, err := c.tx.Deliveries(name, deliveriesAtOnce)
	if err != nil || len(pending) == 0 {
		return to, nil, err
	}
	to.RetryAt = c.now.Add(turnToSend)
	return to, new(rollout.NextDelivery(pending)), c.tx.SaveWebhook(to)
}

// noteSent ends a turn to send. A try that a shutdown broke off is no failure of the receiver's.
func (c *change) noteSent(sentTo rollout.Webhook, sent rollout.Delivery, failure error, stopping bool) error {
	to, err := c.webhook(sentTo.Name)
	if err != nil {
		return err
	}
	pending, err := c.tx.Deliveries(to.Name, deliveriesAtOnce)
	// The webhook may have been replaced meanwhile, or another replica may have sent the event.
	i := slices.IndexFunc(pending, func(d rollout.Delivery) bool { return d.ID == sent.ID })
	if err != nil || i < 0 {
		return err
	}
	switch c.touchesNeeds = to.Failures > 0; {
	case failure == nil:
		to, err = to.Delivered(slices.Delete(pending, i, i+1), c.now), c.tx.EndDelivery(to.Name, sent.Number)
	case stopping:
		to.RetryAt = time.Time{}
	default:
		to, err = to.Failed(reason.Of(failure).Text, c.now), c.tx.UpdateDelivery(to.Name, sent)
	}
	if err != nil {
		return err
	}
	return c.tx.SaveWebhook(to)
}
