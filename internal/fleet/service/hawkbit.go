package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// A client is asked for its attributes again after so many polls, and no sooner than this. That shows a late fall-back.
const (
	pollsPerAsking = 12
	shortestAsking = time.Minute
)

// HawkbitOptions configure the stand-in for hawkBit clients.
type HawkbitOptions struct {
	// Poll is how often they poll. Zero means that the server has none.
	Poll time.Duration
	// VersionAttribute and CompatibleAttribute name the attributes that say so.
	VersionAttribute, CompatibleAttribute string
}

// Controller is a request of a hawkBit client, with what it has shown.
type Controller struct {
	ID                        statement.DeviceID
	TargetToken, GatewayToken string
	// Certified is whether a trusted client certificate names the device.
	Certified bool
	From      netip.Addr
}

// Hawkbit is what hawkBit clients use. Each call is first tried on the replica's copy of
// the device, and opens a transaction only if it changes something.
type Hawkbit struct{ *core }

// Poll answers a poll, and registers a device that is new.
func (s Hawkbit) Poll(ctx context.Context, from Controller) (poll rollout.HawkbitPoll, err error) {
	seen, err := s.authenticate(ctx, from)
	if err != nil {
		return poll, err
	}
	if isIdle := seen.cachedDevice != nil && seen.idleIn.Load() == seen.FleetState; !isIdle {
		if seen, err = s.act(ctx, from, true, func(in *rollout.StandIn) error {
			poll = in.Poll()
			return nil
		}); err != nil {
			return poll, err
		}
	}
	if seen.cachedDevice == nil {
		return poll, nil
	}
	if poll.IsIdle {
		seen.idleIn.Store(seen.FleetState)
	}
	if seen.device.Hawkbit.Speaks {
		seen.presence.seen.Store(true)
	}
	if !s.canWrite() {
		poll.Offer = 0
	}
	told := time.UnixMilli(seen.presence.toldAt.Load())
	poll.WantsAttributes = poll.WantsAttributes || s.now().Sub(told).Abs() >= max(pollsPerAsking*s.options.Hawkbit.Poll, shortestAsking)
	return poll, nil
}

// SetAttributes takes what a client says of its device.
func (s Hawkbit) SetAttributes(ctx context.Context, from Controller, mode rollout.AttributeMode, attributes map[string]string) error {
	_, err := s.act(ctx, from, false, func(in *rollout.StandIn) error { return in.TakeAttributes(mode, attributes) })
	if p := s.replica.lookUp(from.ID).presence; err == nil && p != nil {
		p.toldAt.Store(s.now().UnixMilli())
	}
	if reason.Is(err, reason.BadField) || reason.Is(err, reason.TooLarge) {
		s.recordRefusal(ctx, "a change of attributes", from.From, refusal{from.ID, err.Error(), enrolledSender})
	}
	return err
}

// Deployment returns the bundle of an action that is offered.
func (s Hawkbit) Deployment(ctx context.Context, from Controller, action int64) (bundle rollout.Bundle, err error) {
	_, err = s.act(ctx, from, false, func(in *rollout.StandIn) (err error) {
		bundle, err = in.Deployment(action)
		return err
	})
	return bundle, err
}

// Artifact returns the bundle of an action that the client may go on with.
func (s Hawkbit) Artifact(ctx context.Context, from Controller, action int64) (bundle rollout.Bundle, err error) {
	_, err = s.act(ctx, from, false, func(in *rollout.StandIn) (err error) {
		bundle, err = in.Artifact(action)
		return err
	})
	return bundle, err
}

// Open opens a bundle that Artifact has returned. Its last byte must not be sent before Release has returned.
func (s Hawkbit) Open(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	return s.openBundle(ctx, bundle)
}

// Release saves that the client may have all of an action's bundle, unless the action is no longer wanted.
func (s Hawkbit) Release(ctx context.Context, from Controller, action int64) error {
	_, err := s.act(ctx, from, false, func(in *rollout.StandIn) error { return in.Release(action) })
	return err
}

// Feedback returns only after the commit.
func (s Hawkbit) Feedback(ctx context.Context, from Controller, action int64, feedback rollout.Feedback) error {
	_, err := s.act(ctx, from, false, func(in *rollout.StandIn) error { return in.TakeFeedback(action, feedback) })
	return err
}

// FetchCancel refuses unless the action is being cancelled.
func (s Hawkbit) FetchCancel(ctx context.Context, from Controller, action int64) error {
	_, err := s.act(ctx, from, false, func(in *rollout.StandIn) error { return in.FetchCancel(action) })
	return err
}

// CancelFeedback returns only after the commit.
func (s Hawkbit) CancelFeedback(ctx context.Context, from Controller, action int64, feedback rollout.Feedback) error {
	_, err := s.act(ctx, from, false, func(in *rollout.StandIn) error { return in.TakeCancelFeedback(action, feedback) })
	return err
}

// Authenticate refuses a client that may not speak for its id.
func (s Hawkbit) Authenticate(ctx context.Context, from Controller) error {
	_, err := s.authenticate(ctx, from)
	return err
}

// authenticate returns no device for an id that the client may register.
func (s Hawkbit) authenticate(ctx context.Context, from Controller) (cachedView, error) {
	if err := from.ID.Check(); err != nil {
		return cachedView{}, reason.BadRequest.Because("%v", err)
	}
	proof := s.replica.current.Load().proofOf(from, s.now())
	if proof == (rollout.HawkbitProof{}) && from.GatewayToken == "" {
		return cachedView{}, s.replica.current.Load().CheckHawkbit(nil, proof)
	}
	var (
		device  *rollout.Device
		refused error
	)
	check := func(seen cachedView) {
		if device, proof = nil, seen.proofOf(from, s.now()); seen.cachedDevice != nil {
			device = seen.device
		}
		refused = seen.CheckHawkbit(device, proof)
	}
	seen, err := s.lookUp(ctx, from.ID)
	if err != nil {
		return seen, err
	}
	if check(seen); !from.Certified && s.enrolments.isShut(from.attempt(device, proof), s.now()) {
		return seen, errTooManyAttempts
	}
	// Another replica may have adopted the secret a moment ago.
	if refused != nil && device != nil {
		if seen, err = s.reload(ctx, from.ID); err != nil {
			return seen, err
		}
		check(seen)
	}
	if refused != nil {
		s.recordRefusal(ctx, "a hawkBit client", from.From, refusal{from.ID, refused.Error(), senderOf(reason.Is(refused, reason.Forbidden))})
	}
	if from.Certified {
		return seen, refused
	}
	return seen, cmp.Or(s.enrolments.judge(from.attempt(device, proof), s.now()), refused)
}

// attempt is the client's token, as the limit on guessing sees it. d is nil for an unknown id.
func (from Controller) attempt(d *rollout.Device, proof rollout.HawkbitProof) attempt {
	a := attempt{from: from.From, device: from.ID}
	switch {
	case from.GatewayToken != "":
		a.use, a.secret, a.isKnown = asGatewayToken, from.GatewayToken, proof.Gateway != ""
	case d != nil && d.Hawkbit.TokenHash != "":
		a.use, a.secret, a.isKnown = asTargetToken, from.TargetToken, proof.Token == d.Hawkbit.TokenHash
	}
	return a
}

// act lets the stand-in take one request. A poll goes on until the device has any assignment that is due.
func (s Hawkbit) act(ctx context.Context, from Controller, isPoll bool, take func(*rollout.StandIn) error) (seen cachedView, err error) {
	for round := range maxRounds {
		if seen, err = s.current(ctx, from); err != nil {
			return seen, err
		}
		var in *rollout.StandIn
		switch {
		case seen.cachedDevice != nil:
			in = seen.StandIn(seen.device.Trimmed(), s.hawkbitSettings(seen.authority), s.now())
			err = take(in)
		case !isPoll:
			return seen, noDevice(from.ID)
		}
		switch {
		case in == nil || in.Changed():
			seen.cachedDevice = nil
			if in, err = s.save(ctx, from, take); err != nil || !isPoll || in.Due == nil {
				return s.afterSave(from.ID), err
			}
		case err != nil && round == 0:
			if err := s.catchUp(ctx); err != nil { // Another replica may have made the action a moment ago.
				return seen, err
			}
		case err != nil || !isPoll || in.Due == nil || !s.canWrite():
			return seen, err
		default:
			if err := s.saveAssignment(ctx, &answering{seen: seen, due: in.Due}); err != nil {
				return seen, err
			}
		}
	}
	return seen, reason.BadDatabase.Because("the fleet changed too often while device %s was answered", from.ID)
}

// afterSave is a view whose device must not be marked idle, since it may be newer than the answer.
func (s Hawkbit) afterSave(id statement.DeviceID) cachedView {
	seen := s.replica.lookUp(id)
	seen.cachedDevice = nil
	return seen
}

// current is authenticate with all that a decision needs.
func (s Hawkbit) current(ctx context.Context, from Controller) (cachedView, error) {
	if s.replica.age() >= trustedFor {
		if err := s.catchUp(ctx); err != nil {
			return cachedView{}, err
		}
	}
	seen, err := s.authenticate(ctx, from)
	if err == nil && seen.cachedDevice != nil && seen.LacksRows(seen.device) {
		return s.reload(ctx, from.ID)
	}
	return seen, err
}

// save decides again in a transaction. A refusal may leave something to be saved.
func (s Hawkbit) save(ctx context.Context, from Controller, take func(*rollout.StandIn) error) (*rollout.StandIn, error) {
	var (
		in      *rollout.StandIn
		refused error
	)
	if err := s.saveReport(ctx, &reportJob{from.ID, func(c *change) error {
		proof := c.from.proofOf(from, c.now)
		if refused = c.state.CheckHawkbit(deviceOf(c.records[from.ID]), proof); refused != nil {
			return nil //nolint:nilerr // The rest of the batch goes on.
		}
		r, err := c.register(from, proof)
		if err != nil {
			return err
		}
		ran, heardBefore := r.Running, r.SeenAt
		in = c.state.StandIn(r.Device, s.hawkbitSettings(c.authority), c.now)
		refused = take(in)
		for _, entry := range in.Notes {
			r.Events = append(r.Events, store.Event{At: c.now, Entry: entry})
		}
		if r.Hawkbit.Speaks {
			c.noteReport(r, in.Last, nil, ran, heardBefore)
		}
		return nil
	}}); err != nil {
		return nil, err
	}
	return in, refused
}

// register returns the device's record, which it makes for a gateway token or a certificate.
func (c *change) register(from Controller, proof rollout.HawkbitProof) (*store.Record, error) {
	r := c.records[from.ID]
	if r == nil {
		r = store.NewRecord(rollout.NewDevice(from.ID))
		c.records[from.ID] = r
	}
	if r.Hawkbit.Known || r.Report != nil {
		return r, nil
	}
	voucher := "a client certificate"
	if proof.Gateway != "" {
		voucher = fmt.Sprint("gateway token ", proof.Gateway)
	}
	if c.note(r, "device.enrol", "a hawkBit client registered with %s, from %s", voucher, from.From); proof.Gateway == "" {
		return r, nil
	}
	token, err := c.tokenNamed(proof.Gateway)
	if err != nil {
		return nil, err
	}
	return r, c.useToken(*token, r)
}

func (s *core) hawkbitSettings(authority store.Authority) rollout.HawkbitSettings {
	options := s.options.Hawkbit
	return rollout.HawkbitSettings{Poll: options.Poll, VersionKey: options.VersionAttribute, CompatibleKey: options.CompatibleAttribute, Restores: authority.Restores}
}
