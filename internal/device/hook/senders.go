package hook

import (
	"context"
	"time"

	"pawl/internal/device/effect"
)

// senderPollInterval paces the wait for a command that has closed the key's lock.
const senderPollInterval = 200 * time.Millisecond

// lookForSenders notes in the record if its latest dispatch has no process left,
// and returns the moment after it looked. The caller holds the key's lock.
func (s *session) lookForSenders(record effect.Record, at effect.Moment) (effect.Record, effect.Moment, error) {
	if s.Store.StillSending(record, at.Now) {
		return record, at, nil
	}
	var err error
	at.Now, err = s.Clock.Now()
	return record.SendersGone(at.Now), at, err
}

// awaitSenders gives the processes of a dispatch in doubt as long to end as if they
// held the key's lock. It follows the query, which may be enough: they can be
// daemons that the command started, and never end.
func (r *effectRun) awaitSenders(ctx context.Context, record effect.Record) error {
	at, err := r.moment()
	for err == nil && r.awaited < r.Timeout.Duration && r.Store.StillSending(record, at.Now) && r.Clock.Sleep(ctx, senderPollInterval) == nil {
		r.awaited += senderPollInterval
	}
	return err
}
