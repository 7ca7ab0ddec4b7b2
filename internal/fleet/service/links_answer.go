package service

import (
	"context"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// maxRounds bounds how often an answer is made again because it was overtaken.
	maxRounds = 8
	// trustedFor is how long a replica answers without word from the database.
	// One that is cut off must not go on giving out a campaign that has halted.
	trustedFor = 10 * time.Second
)

// lack is what keeps an answer from being made.
type lack int

const (
	lacksNothing lack = iota
	lacksRows
	lacksAssignment
	lacksFreshState
)

// answering is one device's answer in the making.
type answering struct {
	reportID string
	isIdle   bool
	seen     cachedView

	lacks  lack
	due    *rollout.Assignment
	reply  protocol.Reply
	isNews bool
	err    error
}

// answer makes what the fleet has to say to the device now. It stores an assignment before it signs it.
func (l Link) answer(ctx context.Context, a *answering) (err error) {
	for range maxRounds {
		if a.lacks == lacksRows {
			if a.seen, err = l.reload(ctx, l.id); err == nil {
				err = l.refusal(a.seen.cachedDevice)
			}
		} else {
			a.seen, err = l.authenticate(ctx)
		}
		if err == nil {
			err = l.decide(ctx, a)
		}
		switch {
		case err != nil:
		case a.lacks == lacksNothing:
			return a.err
		case a.lacks == lacksAssignment:
			err = l.saveAssignment(ctx, a)
		case a.lacks == lacksFreshState:
			err = l.catchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
	return reason.BadDatabase.Because("the fleet changed too often while device %s was answered", l.id)
}

// decideAll waits for nothing. A few workers do it for all devices, since deciding and
// signing take a deep stack, and ten thousand that woke together would each keep one.
func (s *core) decideAll(_ context.Context, all []*answering) error {
	for _, a := range all {
		a.lacks = s.decideOne(a)
	}
	return nil
}

func (s *core) decideOne(a *answering) lack {
	state, d, now := a.seen.FleetState, a.seen.device, s.now()
	needsReport := state.NeedsReport(d, a.reportID)
	if a.isIdle && !needsReport {
		if stop := state.StopAtOnce(d, now); len(stop.Messages) > 0 {
			if lacks := s.tell(a, stop); lacks != lacksNothing || len(a.reply.Deliveries) > 0 {
				return lacks
			}
		}
	}
	if state.LacksRows(d) {
		return lacksRows
	}
	goal := state.Goal(d, now)
	switch {
	case needsReport:
		a.reply, a.isNews = protocol.Reply{Resend: true, Hold: state.HoldMeanwhile(d, goal, now)}, true
		return lacksNothing
	case !s.canWrite():
		return s.tell(a, state.AnswerUnsaved(d, goal, now))
	}
	lacks := s.tell(a, state.Answer(d, goal, now))
	if !a.isNews {
		a.seen.quietIn.Store(state)
	}
	return lacks
}

func (s *core) tell(a *answering, answer rollout.Answer) lack {
	unheard := answer.Unheard(a.seen.device)
	a.reply, a.isNews = protocol.Reply{Hold: answer.Hold}, len(unheard) > 0 || answer.ChangesHold(a.seen.device)
	switch {
	case !a.isNews:
	case answer.New != nil:
		a.due = answer.New
		return lacksAssignment
	case s.replica.age() >= trustedFor:
		return lacksFreshState
	default:
		a.reply.Deliveries, a.err = a.seen.signer.deliver(unheard)
	}
	return lacksNothing
}
