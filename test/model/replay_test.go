//go:build model

package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

// world takes the model's steps with the shipped fleet and device, and words what comes of them as the model does.
// It decides nothing.
type world struct {
	t      *testing.T
	fleet  *realFleet
	device *realDevice

	// signed is all that the fleet has signed, by its description.
	signed        map[string]protocol.Delivery
	delayedReport request
	delayedAnswer protocol.Reply
	outcome       []string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, fleet: newRealFleet(t), signed: map[string]protocol.Delivery{}}
	w.device = newRealDevice(t, w.fleet.trust())
	first := w.device.report()
	w.fleet.enrol(first.credential)
	w.fleet.answer(first)
	return w
}

// disagreement is the first step at which the code does not do what the model did.
type disagreement struct {
	// upTo ends with that step.
	upTo path
	code []string
}

func (d *disagreement) String() string {
	return fmt.Sprintf("%sbut in that last step, the code gives:\n  %s", d.upTo, strings.Join(d.code, "\n  "))
}

// replay returns nil if the code follows the whole path.
func replay(t *testing.T, p path) *disagreement {
	w := newWorld(t)
	for i, s := range p {
		w.outcome, w.device.did = nil, nil
		if err := w.take(s); err != nil {
			w.outcome = append(w.outcome, "refused: "+err.Error())
		}
		if outcome := slices.Concat(w.outcome, w.device.did, []string{w.describeDevice()}); !slices.Equal(outcome, s.outcome) {
			return &disagreement{p[:i+1], outcome}
		}
	}
	return nil
}

func (w *world) take(s step) error {
	switch version := strings.TrimPrefix(s.operand, "v"); s.verb {
	case "create":
		return w.fleet.create(version)
	case "recall":
		return w.fleet.recall(version)
	case "pause", "resume", "cancel":
		return w.fleet.steer(s.verb, s.operand)
	case "back-up":
		w.fleet.backUp()
	case "restore", "go-back":
		w.fleet.goBack(s.verb == "restore")
	case "hand-over":
		w.keep(protocol.Delivery{Statement: w.fleet.handOver()})

	case "check-in":
		w.device.take(w.arrive(w.device.report()))
	case "poll":
		w.arrive(w.fleet.poll)
	case "lose-answer":
		w.arrive(w.device.report())
	case "delay-answer":
		w.delayedAnswer = w.arrive(w.device.report())
	case "late-answer":
		w.device.take(w.delayedAnswer)
	case "delay-report":
		w.delayedReport = w.device.report()
	case "late-report":
		w.arrive(w.delayedReport)
	case "deliver":
		delivery := w.signed[s.operand]
		_, err := w.device.Submit(w.t.Context(), []byte(delivery.Statement), delivery.Location)
		return err

	case "wake":
		w.device.wake()
	case "download":
		w.device.download(version)
	case "write":
		w.device.write()
	case "reboot":
		w.device.reboot()
	case "soak":
		w.device.soak()
	default:
		w.t.Fatalf("the replay does not know the step %q", s)
	}
	return nil
}

// arrive brings a report to the fleet.
func (w *world) arrive(r request) protocol.Reply {
	reply := w.fleet.answer(r)
	if reply.Challenge != "" || reply.Resend {
		w.outcome = append(w.outcome, "fleet asks for a fresh report")
		return reply
	}
	for _, delivery := range reply.Deliveries {
		w.outcome = append(w.outcome, "fleet sends "+w.keep(delivery))
	}
	if reply.Hold != nil {
		w.outcome = append(w.outcome, "fleet sends a hold")
	}
	if w.fleet.isFrozen() {
		w.outcome = append(w.outcome, "fleet is frozen")
	}
	return reply
}

// keep leaves a statement in the network, and returns its description.
func (w *world) keep(delivery protocol.Delivery) string {
	text := w.fleet.describe(delivery.Statement)
	// To the model, intents with one description are one payload.
	if earlier, known := w.signed[text]; known && earlier.Statement != delivery.Statement {
		return text + ", in other bytes than before"
	}
	w.signed[text] = delivery
	return text
}

func (w *world) describeDevice() string {
	status, mark := w.device.status(), 0
	if status.Desired != nil {
		mark = int(status.Desired.Generation)
	}
	text := fmt.Sprintf("epoch %d, mark %d, runs v%s", w.fleet.epochNumber(status.Epoch), mark, w.device.version())
	if count := len(status.Attempts); count > 0 {
		last := status.Attempts[count-1]
		text += fmt.Sprintf(", attempt %d for %d.%d %s", count, w.fleet.epochNumber(last.Epoch), last.Generation, last.State)
	}
	if w.device.spareIsPrimary() {
		text += ", spare is primary"
	}
	if fleettest.Get(w.device.Held(w.t.Context()))(w.t) {
		text += ", held"
	}
	if status.OwedStage != nil && status.OwedStage.Code != reason.StageHeld {
		text += ", stage owed"
	}
	return text
}
