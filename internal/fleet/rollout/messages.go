package rollout

import (
	"cmp"
	"slices"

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
	// opens is the bundle that the device will fetch once it has heard this.
	opens digest.SHA256
}

// UnheardMessages lists what to tell a device now, in order, leaving out what it has heard.
func (f *FleetState) UnheardMessages(p Position) []Message {
	return slices.DeleteFunc(f.Messages(p), func(message Message) bool { return slices.Contains(p.heard, message.ID) })
}

// Messages lists all that the fleet has to tell a device, heard or not.
func (f *FleetState) Messages(p Position) []Message {
	if f.Freeze != nil {
		return nil
	}
	if p.domain != f.Trust.Domain {
		return f.handovers(p.domain)
	}
	var messages []Message
	if command := p.commands.Reconcile; command != nil && command.Domain == p.domain {
		messages = append(messages, newMessage(*command, "", ""))
	}
	if p.commands.Ledger != nil {
		ledger := *p.commands.Ledger
		ledger.Domain = p.domain
		messages = append(messages, newMessage(ledger, "", ""))
	}
	if p.reconciling {
		return messages
	}
	// The rest follow as these are resolved. A device can list only so many as heard.
	for _, resolution := range p.commands.Resolutions[:min(len(p.commands.Resolutions), protocol.MaxHeard/2)] {
		resolution.Domain = p.domain
		messages = append(messages, newMessage(resolution, "", ""))
	}
	messages = append(messages, p.commands.ledgerMessages(p.domain)...)
	if c := f.Campaign(p.Member.Campaign); c != nil {
		messages = append(messages, f.campaignMessages(c, p)...)
	}
	return messages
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

func (f *FleetState) campaignMessages(c *Campaign, p Position) []Message {
	generation, mark := f.DueGeneration(c, p), p.desired.Generation
	// A new campaign is a new cause, also for a bundle that spent its attempts before a handover.
	retry := p.commands.Retry == c.ID || p.inherited != ""
	accepted := mark == generation && !p.desired.Reconciled
	spent := accepted && p.desired.AttemptsLeft == 0
	forgotSuccess := p.Member.Progress == Succeeded && mark == 0 && !p.owedStage
	beenThrough := p.Member.Progress.IsFailure() || forgotSuccess
	switch {
	case generation == c.Tombstone() && mark < generation:
		return []Message{newMessage(c.Intent(f.Trust.Domain, generation, p.Member), "", "")}
	case generation == c.Tombstone(), mark >= generation && !accepted, spent && !retry:
		return nil
	case !accepted && !retry && beenThrough:
		return nil // A handover or a loss of state must not make a device go through it again.
	}
	intent := c.Intent(f.Trust.Domain, generation, p.Member)
	if f.withheld(c, p, intent) != nil {
		return f.overdueTombstone(p)
	}
	location := f.Bundles[intent.Artifact.SHA256].URL
	if location == "" {
		location = protocol.BundlePath + string(intent.Artifact.SHA256)
	}
	// Each retry needs the intent heard anew, so it enters the delivery's id.
	offer := newMessage(intent, location, string(p.desired.RetryAfter))
	offer.opens = intent.Artifact.SHA256
	grant := statement.Grant{Domain: intent.Domain, Device: p.Member.Device, Generation: generation, Digest: digest.Of(offer.Payload)}
	if spent {
		grant.Grant, grant.AfterAttempt = statement.Retry, cmp.Or(p.inherited, p.commands.RetryAfter)
		granted := newMessage(grant, "", "")
		granted.opens = offer.opens
		return []Message{granted}
	}
	approved := c.Approved || slices.Contains(p.commands.Approvals, c.ID)
	hasApproval := accepted && p.desired.Approved
	if c.Spec.Approval && approved && !hasApproval {
		grant.Grant = statement.Approve
		return []Message{offer, newMessage(grant, "", "")}
	}
	return []Message{offer}
}

// overdueTombstone takes back an ended campaign that the device still works on,
// where the newer one that would have superseded it is withheld.
func (f *FleetState) overdueTombstone(p Position) []Message {
	held := f.Owner(f.Trust.Epoch, p.desired.Generation)
	if held == nil || !held.State.Ended() || p.desired.Action != statement.Install {
		return nil
	}
	return []Message{newMessage(held.Intent(f.Trust.Domain, held.Tombstone(), p.Member), "", "")}
}

// withheld says why an install intent that is due is not given, if it is not.
func (f *FleetState) withheld(c *Campaign, p Position, intent statement.Intent) *reason.Reason {
	switch field := unknownField(intent, p.fields); {
	case !c.State.IsActive() && !p.commands.Retries(c.ID, f.Trust.Epoch):
		if c.State == Halted {
			return reason.CampaignHalted.Because("campaign %s is halted: %s", c.Spec.Name, c.Cause)
		}
		return reason.CampaignPaused.Because("campaign %s is %s", c.Spec.Name, c.Cause)
	case p.needsReconcile:
		return reason.DeviceBehind.Because("the device is given no install until it is reconciled")
	case field != "":
		return reason.AgentTooOld.Because("campaign %s uses %s, which the device's Pawl does not understand", c.Spec.Name, field)
	case p.active == c.ID && p.activeIn != f.Trust.Epoch:
		// The same intent in the new epoch would supersede that attempt, and withdraw its slot.
		return reason.DeviceUpdating.Because("the device is finishing an attempt that it began before the handover")
	case !p.observed:
		return reason.AwaitingCheckIn.Because("the device has not yet said what it runs")
	}
	return nil
}

// DueGeneration is the generation of its campaign that a device should hold: the
// tombstone, or the furthest install that its version may go to.
func (f *FleetState) DueGeneration(c *Campaign, p Position) statement.Generation {
	if c.State.Ended() || p.Member.Cancelled {
		return c.Tombstone()
	}
	if p.owedStage {
		return c.Final().Generation
	}
	held := -1
	if p.domain == f.Trust.Domain && !p.desired.Reconciled {
		held = c.installIndex(p.desired.Generation)
	}
	if held >= 0 && p.active == c.ID {
		return p.desired.Generation
	}
	if stone := c.installIndex(p.unconfirmed); stone >= max(held, 0) {
		return p.unconfirmed
	}
	for _, install := range slices.Backward(c.Installs[held+1:]) {
		if slices.Contains(install.FromVersions, p.version) {
			return install.Generation
		}
	}
	unfinished := p.desired.AttemptsLeft > 0 || p.Member.Progress.IsFailure() || p.commands.Retry == c.ID
	if held >= 0 && unfinished {
		return p.desired.Generation
	}
	// The device then says itself that it has the wrong version.
	return c.Final().Generation
}

func newMessage(said statement.Statement, location, round string) Message {
	payload := Payload(said)
	return Message{ID: deliveryID(slices.Concat(payload, []byte(location+" "+round))), Kind: said.Kind(), Payload: payload, Location: location}
}

func deliveryID(content []byte) protocol.DeliveryID {
	return protocol.DeliveryID(digest.Of(content)[:16])
}
