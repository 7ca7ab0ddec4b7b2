package service

import (
	"context"
	"io"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Links is what devices use: they enrol, check in and fetch bundles.
type Links struct{ *core }

// Link is a device that has shown its credential.
type Link struct {
	*core
	id         statement.DeviceID
	credential digest.SHA256
	// shown is the secret or the pass itself.
	shown protocol.Credential
}

// Open authenticates a device.
func (s Links) Open(ctx context.Context, credential protocol.Credential) (Link, error) {
	link := Link{s.core, credential.Device, credential.Hash(), credential}
	_, err := link.authenticate(ctx)
	return link, err
}

// Bundle opens a bundle for a device that shows its secret, or its pass for that bundle.
func (s Links) Bundle(ctx context.Context, pass protocol.Credential, sum digest.SHA256) (io.ReadSeekCloser, error) {
	if err := s.checkPass(ctx, pass, sum); err != nil {
		return nil, err
	}
	bundle, known := s.replica.current.Load().Bundles[sum]
	if !known {
		// Another replica may have given out the intent a moment ago.
		if err := s.catchUp(ctx); err != nil {
			return nil, err
		}
		if bundle, known = s.replica.current.Load().Bundles[sum]; !known {
			return nil, reason.NotFound.Because("the fleet has no such bundle")
		}
	}
	return s.openBundle(ctx, bundle)
}

// authenticate returns what the replica has of the device, if the credential is still its own.
func (l Link) authenticate(ctx context.Context) (cachedView, error) {
	seen, err := l.lookUp(ctx, l.id)
	if err != nil {
		return cachedView{}, err
	}
	if seen.cachedDevice == nil || seen.device.CheckCredential(l.credential) != nil {
		return cachedView{}, l.refusal(seen.cachedDevice)
	}
	return seen, nil
}

func (l Link) refusal(known *cachedDevice) error {
	var device *rollout.Device
	if known != nil {
		device = known.device
	}
	return device.CheckCredential(l.credential)
}

// lookUp reads the database only for a device that has changed or is new to this replica.
func (s *core) lookUp(ctx context.Context, id statement.DeviceID) (cachedView, error) {
	if seen := s.replica.lookUp(id); seen.cachedDevice != nil {
		return seen, nil
	}
	return s.reload(ctx, id)
}

func (s *core) reload(ctx context.Context, id statement.DeviceID) (cachedView, error) {
	job := &loadJob{id: id}
	if err := s.loadDevice(ctx, job); err != nil {
		return cachedView{}, err
	}
	return job.seen, nil
}

type loadJob struct {
	id   statement.DeviceID
	seen cachedView
}

func (s *core) loadDevices(ctx context.Context, jobs []*loadJob) error {
	ids := make([]statement.DeviceID, len(jobs))
	for i, job := range jobs {
		ids[i], job.seen = job.id, s.replica.track(job.id)
	}
	cached := map[statement.DeviceID]*cachedDevice{}
	err := s.read(ctx, func(v view) error {
		records, err := v.records(ids...)
		for id, r := range records {
			cached[id] = cache(r)
		}
		return err
	})
	for _, job := range jobs {
		job.seen.snapshot, job.seen.cachedDevice = s.replica.current.Load(), cached[job.id]
		// Others may wait on a device that could not be read, so that one stays tracked.
		if job.seen.cachedDevice != nil || job.seen.presence.polls.Load() == 0 {
			s.replica.learn(job.id, job.seen)
		}
	}
	return err
}
