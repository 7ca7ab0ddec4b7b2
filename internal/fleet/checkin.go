package fleet

import (
	"context"
	"crypto/hmac"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// maxStateBytes bounds a device's name for its report.
	maxStateBytes = 64
	// maxPolls bounds the long polls of one device. Those of its last boot may linger.
	maxPolls = 4
	// trustedFor is how long a replica speaks without word from the database.
	// One that is cut off must not go on giving out a campaign that has halted.
	trustedFor = 10 * time.Second
)

// Link is a device that has shown its credential.
type Link struct {
	service    *Service
	id         statement.DeviceID
	credential digest.SHA256
}

// Link authenticates a device.
func (s *Service) Link(ctx context.Context, credential protocol.Credential) (Link, error) {
	link := Link{s, credential.Device, credential.Hash()}
	_, err := link.sight(ctx)
	return link, err
}

// checkPass authenticates a device's request for one bundle.
func (s *Service) checkPass(ctx context.Context, pass protocol.Credential, bundle digest.SHA256) error {
	seen, err := s.sight(ctx, pass.Device)
	if err != nil {
		return err
	}
	link := Link{s, pass.Device, pass.Hash()}
	if seen.standing != nil && hmac.Equal([]byte(pass.Secret), []byte(protocol.Pass(seen.credential, bundle))) {
		link.credential = seen.credential
	}
	return link.refusal(seen.standing)
}

// sight reads the database only for a device that has changed or is new to this replica.
func (s *Service) sight(ctx context.Context, id statement.DeviceID) (sighting, error) {
	if seen := s.replica.sight(id); seen.standing != nil {
		return seen, nil
	}
	job := &loadJob{id: id}
	if err := s.loads.submit(ctx, job); err != nil {
		return sighting{}, err
	}
	return job.seen, nil
}

func (l Link) sight(ctx context.Context) (sighting, error) {
	seen, err := l.service.sight(ctx, l.id)
	if err != nil {
		return sighting{}, err
	}
	if seen.standing == nil || seen.credential != l.credential || seen.revoked {
		return sighting{}, l.refusal(seen.standing)
	}
	return seen, nil
}

func (l Link) refusal(known *standing) error {
	var device *rollout.Device
	if known != nil {
		device = &rollout.Device{ID: l.id, Credential: rollout.Credential{SecretHash: known.credential, Revoked: known.revoked}}
	}
	return device.CheckCredential(l.credential)
}

// CheckIn answers a device. It returns nil if an idle one has waited and there is no news.
func (l Link) CheckIn(ctx context.Context, in protocol.CheckIn) (*protocol.Reply, error) {
	switch {
	case len(in.State) > maxStateBytes, in.State == "" && in.Report != nil:
		return nil, reason.BadRequest.Because("the check-in's state must have 1 to %d bytes", maxStateBytes)
	case in.Wait < 0:
		return nil, reason.BadRequest.Because("the check-in's wait must not be negative")
	case in.Report != nil:
		return l.report(ctx, in)
	}
	seen, reply, err := l.news(ctx, in.State)
	if err != nil {
		return nil, err
	}
	seen.presence.seen.Store(true)
	if reply != nil || in.Wait == 0 {
		return reply, nil
	}
	return l.wait(ctx, in, seen)
}

func (l Link) wait(ctx context.Context, in protocol.CheckIn, seen sighting) (reply *protocol.Reply, err error) {
	polls, waiting := &seen.presence.polls, &l.service.replica.waiting
	defer polls.Add(-1)
	if polls.Add(1) > maxPolls {
		return nil, nil
	}
	waiting.Add(1)
	defer waiting.Add(-1)
	timer := time.NewTimer(time.Duration(min(in.Wait, int(protocol.MaxWait/time.Second))) * time.Second)
	defer timer.Stop()
	for reply == nil && err == nil && l.service.draining.Err() == nil {
		select {
		case <-seen.changed:
		case <-seen.replaced:
		case <-timer.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		seen, reply, err = l.news(ctx, in.State)
	}
	return reply, err
}

// news returns nil if the fleet has nothing to say.
func (l Link) news(ctx context.Context, state string) (sighting, *protocol.Reply, error) {
	for {
		seen, err := l.sight(ctx)
		if err != nil {
			return seen, nil, err
		}
		if seen.NeedsReport(seen.position, state) {
			return seen, &protocol.Reply{Resend: true}, nil
		}
		sayings := seen.UnheardMessages(seen.position)
		if len(sayings) == 0 {
			return seen, nil, nil
		}
		if time.Since(*l.service.replica.confirmedAt.Load()) < trustedFor {
			deliveries, err := seen.signer.deliver(sayings)
			return seen, &protocol.Reply{Deliveries: deliveries}, err
		}
		if err := l.service.Check(ctx); err != nil {
			return seen, nil, err
		}
	}
}

type loadJob struct {
	id   statement.DeviceID
	seen sighting
}

func (s *Service) loadPositions(ctx context.Context, jobs []*loadJob) error {
	ids := make([]statement.DeviceID, len(jobs))
	for i, job := range jobs {
		ids[i], job.seen = job.id, s.replica.track(job.id)
	}
	standings := map[statement.DeviceID]*standing{}
	err := s.read(ctx, func(v view) error {
		for id, r := range v.tx.Records(ids...) {
			standings[id] = standingOf(v.world, r)
		}
		return nil
	})
	for _, job := range jobs {
		job.seen.snapshot, job.seen.standing = s.replica.current.Load(), standings[job.id]
		// Others may wait on a device that could not be read, so that one stays tracked.
		if job.seen.standing != nil || job.seen.presence.polls.Load() == 0 {
			s.replica.learn(job.id, job.seen)
		}
	}
	return err
}
