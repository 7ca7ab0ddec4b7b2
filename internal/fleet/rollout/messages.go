package rollout

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Message is one statement for a device.
type Message struct {
	ID   protocol.DeliveryID
	Kind statement.Kind
	// Payload is to be signed, unless Signed is set.
	Payload  []byte
	Signed   string
	Location string
	Notes    *protocol.Notes
	// opens is the bundle that the device will fetch once it has heard this.
	opens digest.SHA256
}

// Answer is all that the fleet has to tell a device.
type Answer struct {
	// Messages are in order. The device may have heard some.
	Messages []Message
	// Hold is nil if the device may go on, or cannot be held.
	Hold *reason.Reason
	// New is an assignment among Messages that has yet to be stored.
	New *Assignment
}

// Answer turns a device's goal into statements.
func (f *FleetState) Answer(d *Device, goal Goal, now time.Time) (answer Answer) {
	if f.Freeze == nil {
		answer.Messages = f.orders(d)
	}
	handedOver := f.isCurrent(d) || len(answer.Messages) > 0
	a, isNew := f.Issue(d, goal, now)
	if a != nil && handedOver && !d.Status().Reconciling {
		if answer.Messages = append(answer.Messages, f.intentMessages(d, a)...); isNew {
			answer.New = a
		}
	}
	answer.Hold = d.holdFor(goal, a)
	return answer
}

// AnswerUnsaved is Answer for a server that cannot write. It could hear of no failure and
// take no pause, so it starts nothing, and lifts no hold. It still stops what is unwanted.
func (f *FleetState) AnswerUnsaved(d *Device, goal Goal, now time.Time) Answer {
	if goal.Action == ActionInstall {
		goal.Action = ActionNone
		goal = f.orStop(d, goal)
	}
	answer := f.Answer(d, goal, now)
	if answer.New != nil {
		answer.Messages, answer.New = answer.Messages[:len(answer.Messages)-1], nil
	}
	if answer.Hold == nil && d.Report.Held {
		answer.Hold = reason.BadDatabase.Because("the fleet's server cannot write to its database")
	}
	return answer
}

// HoldMeanwhile is the hold of a device that is told nothing else until it has reported again.
func (f *FleetState) HoldMeanwhile(d *Device, goal Goal, now time.Time) *reason.Reason {
	if goal.Action == ActionStop {
		goal.Action = ActionHold
	}
	return f.Answer(d, goal, now).Hold
}

// holdFor keeps a hold until the device has taken the intent that ends its old work.
func (d *Device) holdFor(goal Goal, due *Assignment) *reason.Reason {
	if d.Report == nil || !d.Report.Holdable || !d.hasWork() {
		return nil
	}
	switch waits := d.Report.Held || d.Report.Status.Reconciling; {
	case goal.Action == ActionHold:
		return goal.whyForDevice()
	case waits && due != nil && due.Digest != d.desired().Digest:
		return cmp.Or(goal.Why, reason.AwaitingCheckIn.Because("the fleet has another intent for the device"))
	}
	return nil
}

func (d *Device) hasWork() bool {
	return d.desired().Action == statement.Install || d.ActiveAttempt() != nil
}

// Unheard leaves out what the device has heard.
func (a Answer) Unheard(d *Device) []Message {
	isHeard := func(message Message) bool {
		if d.Carried != nil { // A report file lists no deliveries.
			return digest.Of(message.Payload) == d.desired().Digest
		}
		return d.Report != nil && slices.Contains(d.Report.Heard, message.ID)
	}
	if !slices.ContainsFunc(a.Messages, isHeard) {
		return a.Messages
	}
	return slices.DeleteFunc(slices.Clone(a.Messages), isHeard)
}

// ChangesHold reports whether the device has yet to hear that it is held, or is no more.
func (a Answer) ChangesHold(d *Device) bool { return d.Report.Held != (a.Hold != nil) }

// NeedsReport reports whether an idle check-in must be followed by a report. The fleet speaks only to a device whose
// present report it has examined, so a restored database meets the proof of its restore before it says anything.
func (f *FleetState) NeedsReport(d *Device, reportID string) bool {
	switch {
	case reportID == "" || reportID != d.ReportID:
		return true
	case f.Freeze != nil:
		return !d.LastFreezeHeard.Equal(f.Freeze.Since)
	}
	return slices.ContainsFunc(d.Members, func(member Member) bool {
		return member.Progress == Soaking && d.ReportedAt.Before(f.Campaign(member.Campaign).Waves[member.Wave-1].SoakedAt)
	})
}

// orders lists the statements that go ahead of any intent.
func (f *FleetState) orders(d *Device) (messages []Message) {
	domain := f.Trust.Domain
	if !f.isCurrent(d) {
		return f.handovers(domainOf(d.Status()))
	}
	if command := d.Commands.Reconcile; command != nil && command.Domain == domain {
		messages = append(messages, newMessage(*command))
	}
	if pending := d.ledgerStatement(); pending != nil {
		ledger := *pending
		ledger.Domain = domain
		messages = append(messages, newMessage(ledger))
	}
	if d.Status().Reconciling {
		return messages
	}
	// The rest follow as these are resolved. A device can list only so many as heard.
	for _, resolution := range d.Commands.Resolutions[:min(len(d.Commands.Resolutions), protocol.MaxHeard/2)] {
		resolution.Domain = domain
		messages = append(messages, newMessage(resolution))
	}
	return append(messages, d.Commands.ledgerMessages(domain)...)
}

func (f *FleetState) handovers(from statement.Domain) []Message {
	var messages []Message
	for past := f.past(from); past != nil && len(messages) < protocol.MaxHeard; past = f.past(f.Domain(past.Next)) {
		for _, signed := range slices.Concat([]string{past.Handover}, past.Others) {
			messages = append(messages, Message{ID: deliveryID([]byte(signed)), Kind: statement.KindHandover, Signed: signed})
		}
	}
	return messages
}

// intentMessages is an assignment with the grant that it needs, or the grant alone.
func (f *FleetState) intentMessages(d *Device, a *Assignment) []Message {
	if a.Bundle == "" {
		return []Message{messageOf(statement.KindIntent, []byte(a.Payload), "", "")}
	}
	desired, c := d.desired(), f.Campaign(a.Cause)
	accepted := desired.Digest == a.Digest
	grant := statement.Grant{Domain: f.Trust.Domain, Device: d.ID, Generation: a.Generation, Digest: a.Digest}
	if accepted && desired.AttemptsLeft == 0 {
		if grant.Grant, grant.AfterAttempt = statement.Retry, d.retryAfter(a); grant.AfterAttempt == "" {
			return nil
		}
		granted := newMessage(grant)
		granted.opens = a.Bundle
		return []Message{granted}
	}
	// Each retry needs the intent heard anew, so it enters the delivery's id.
	location := cmp.Or(f.Bundles[a.Bundle].URL, protocol.BundlePath+string(a.Bundle))
	if f.bundleOrSlot(d, a.Bundle).isSlotOnly() {
		location = ""
	}
	offer := messageOf(statement.KindIntent, []byte(a.Payload), location, string(desired.RetryAfter))
	offer.opens = a.Bundle
	offer.addNotes(f.Bundles[a.Bundle])
	messages := append([]Message{offer}, d.dataGrants(c, grant)...)
	if hasApproval := accepted && desired.Approved; c.Spec.Approval && d.isApproved(c) && !hasApproval {
		grant.Grant = statement.Approve
		messages = append(messages, newMessage(grant))
	}
	return messages
}

// addNotes puts a bundle's version and notes beside its intent. Notes enter the delivery's id, so that a correction is heard.
func (m *Message) addNotes(b Bundle) {
	if b.Notes != "" || b.Version != "" {
		m.Notes = &protocol.Notes{Bundle: b.SHA256, Version: b.Version, Text: b.Notes}
	}
	if b.Notes != "" {
		m.ID = deliveryID([]byte(string(m.ID) + " " + b.Version + " " + b.Notes))
	}
}

// retryAfter names the attempt after which the device may make another, if it may. It counts those
// from before a handover against any intent for the same bundle, though a new campaign is a new cause.
func (d *Device) retryAfter(a *Assignment) statement.AttemptID {
	last := d.LastAttempt()
	if own, _ := d.latestAttempt(a.Cause); last != nil && own != last && last.Epoch != a.Epoch {
		return last.ID
	}
	if d.Commands.Retry == a.Cause {
		return d.Commands.RetryAfter
	}
	return ""
}

func newMessage(said statement.Statement) Message {
	return messageOf(said.Kind(), Payload(said), "", "")
}

func messageOf(kind statement.Kind, payload []byte, location, round string) Message {
	return Message{ID: deliveryID(slices.Concat(payload, []byte(location+" "+round))), Kind: kind, Payload: payload, Location: location}
}

func deliveryID(content []byte) protocol.DeliveryID {
	return protocol.DeliveryID(digest.Of(content)[:16])
}
