package rollout

import (
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Position is the little of a device that its answer depends on. A replica keeps
// one for each device that it serves, so that an idle check-in reads no database.
type Position struct {
	// Target is that of the device's campaign. It has only Device if there is none.
	Target Target

	domain   statement.Domain
	desired  protocol.Desired
	version  string
	observed bool
	// active is the campaign of the attempt under way, if activeIn is not empty.
	active      ID
	activeIn    statement.Epoch
	reconciling bool
	// unconfirmed is the generation of a last attempt that did not succeed, though its version runs.
	unconfirmed statement.Generation
	// unfit means that the device must not install: it has no ledger, or is behind.
	unfit  bool
	fields []string
	heard  []protocol.DeliveryID
	orders Orders
}

// allFields spares each position its own copy of the usual list.
var allFields = statement.IntentFields()

// Position condenses a device.
func (w *World) Position(d *Device, target Target) Position {
	target.Device = d.ID
	if d.Report == nil {
		return Position{Target: target}
	}
	status := d.Status()
	p := Position{
		Target: target, domain: domainOf(status), version: status.Observed.Version, observed: status.Observed.Booted != "",
		reconciling: status.Reconciling, unfit: d.Behind != nil || status.Ledger.Nonce != "",
		fields: d.Report.Fields, heard: d.Report.Heard, orders: d.Orders,
	}
	if slices.Equal(p.fields, allFields) {
		p.fields = allFields
	}
	if status.Desired != nil {
		p.desired = *status.Desired
	}
	if active := d.Active(); active != nil {
		p.activeIn = active.Epoch
		if c := w.Owner(active.Epoch, active.Generation); c != nil {
			p.active = c.ID
		}
	}
	if c, last := w.Campaign(target.Campaign), d.Last(); c != nil && last != nil &&
		(last.State == protocol.Unhealthy || !last.State.Succeeded() && last.Version == p.version) && w.attempted(c, target, *last) {
		p.unconfirmed = last.Generation
	}
	return p
}

// Offline is the position of a device that has never reported, and is reached by
// a USB stick. It is taken to follow the present trust file with this version of Pawl.
func (w *World) Offline(target Target) Position {
	return Position{Target: target, domain: w.Trust.Domain, observed: true, fields: allFields}
}

// Saying is one statement for a device.
type Saying struct {
	ID   protocol.DeliveryID
	Kind statement.Kind
	// Payload is to be signed, unless Signed is set.
	Payload  []byte
	Signed   string
	Location string
}

// Answer lists what to tell a device now, in order, leaving out what it has heard.
func (w *World) Answer(p Position) []Saying {
	return slices.DeleteFunc(w.Sayings(p), func(saying Saying) bool { return slices.Contains(p.heard, saying.ID) })
}

// Sayings lists all that the fleet has to tell a device, heard or not.
func (w *World) Sayings(p Position) []Saying {
	if w.Freeze != nil {
		return nil
	}
	if p.domain != w.Trust.Domain {
		return w.handovers(p.domain)
	}
	var sayings []Saying
	if order := p.orders.Reconcile; order != nil && order.Domain == p.domain {
		sayings = append(sayings, say(*order, "", ""))
	}
	if p.orders.Ledger != nil {
		ledger := *p.orders.Ledger
		ledger.Domain = p.domain
		sayings = append(sayings, say(ledger, "", ""))
	}
	if p.reconciling {
		return sayings
	}
	// The rest follow as these are settled. A device can list only so many as heard.
	for _, resolution := range p.orders.Resolutions[:min(len(p.orders.Resolutions), protocol.MaxHeard/2)] {
		resolution.Domain = p.domain
		sayings = append(sayings, say(resolution, "", ""))
	}
	if c := w.Campaign(p.Target.Campaign); c != nil {
		sayings = append(sayings, w.campaignSayings(c, p)...)
	}
	return sayings
}

func (w *World) handovers(from statement.Domain) []Saying {
	var sayings []Saying
	for past := w.past(from); past != nil && len(sayings) < protocol.MaxHeard; past = w.past(w.Domain(past.Next)) {
		for _, signed := range slices.Concat([]string{past.Handover}, past.Others) {
			sayings = append(sayings, Saying{ID: deliveryID([]byte(signed)), Kind: statement.KindHandover, Signed: signed})
		}
	}
	return sayings
}

func (w *World) campaignSayings(c *Campaign, p Position) []Saying {
	generation, mark := w.Due(c, p), p.desired.Generation
	retry := p.orders.Retry == c.ID
	accepted := mark == generation && !p.desired.Reconciled
	switch {
	case generation == c.Tombstone() && mark < generation:
		return []Saying{say(c.Intent(w.Trust.Domain, generation, p.Target), "", "")}
	case generation == c.Tombstone() || mark >= generation && !accepted || accepted && p.desired.AttemptsLeft == 0 && !retry:
		return nil
	case !accepted && !retry && (p.Target.Progress.Failure() || p.Target.Progress == Succeeded && mark == 0):
		return nil // A handover or a loss of state must not make a device go through it again.
	}
	intent := c.Intent(w.Trust.Domain, generation, p.Target)
	if w.withheld(c, p, intent) != nil {
		return w.overdueTombstone(p)
	}
	location := w.Bundles[intent.Artifact.SHA256].URL
	if location == "" {
		location = protocol.BundlePath + string(intent.Artifact.SHA256)
	}
	// Each retry needs the intent heard anew, so it enters the delivery's id.
	offer := say(intent, location, string(p.desired.RetryAfter))
	grant := statement.Grant{Domain: intent.Domain, Device: p.Target.Device, Generation: generation, Digest: digest.Of(offer.Payload)}
	if accepted && p.desired.AttemptsLeft == 0 {
		grant.Grant, grant.AfterAttempt = statement.Retry, p.orders.RetryAfter
		return []Saying{say(grant, "", "")}
	}
	if c.Spec.Approval && (c.Approved || slices.Contains(p.orders.Approvals, c.ID)) && (!accepted || !p.desired.Approved) {
		grant.Grant = statement.Approve
		return []Saying{offer, say(grant, "", "")}
	}
	return []Saying{offer}
}

// overdueTombstone takes back an ended campaign that the device still works on,
// where the newer one that would have superseded it is withheld.
func (w *World) overdueTombstone(p Position) []Saying {
	held := w.Owner(w.Trust.Epoch, p.desired.Generation)
	if held == nil || !held.State.Ended() || p.desired.Action != statement.Install {
		return nil
	}
	return []Saying{say(held.Intent(w.Trust.Domain, held.Tombstone(), p.Target), "", "")}
}

// withheld says why an install intent that is due is not given, if it is not.
func (w *World) withheld(c *Campaign, p Position, intent statement.Intent) *reason.Reason {
	switch field := unknownField(intent, p.fields); {
	case !c.State.Speaks() && (p.orders.Retry != c.ID || p.orders.RetryIn != w.Trust.Epoch):
		if c.State == Halted {
			return reason.CampaignHalted.Because("campaign %s is halted: %s", c.Spec.Name, c.Cause)
		}
		return reason.CampaignPaused.Because("campaign %s is %s", c.Spec.Name, c.Cause)
	case p.unfit:
		return reason.DeviceBehind.Because("the device is given no install until it is reconciled")
	case field != "":
		return reason.AgentTooOld.Because("campaign %s uses %s, which the device's Pawl does not understand", c.Spec.Name, field)
	case p.active == c.ID && p.activeIn != w.Trust.Epoch:
		// The same intent in the new epoch would supersede that attempt, and withdraw its slot.
		return reason.DeviceUpdating.Because("the device is finishing an attempt that it began before the handover")
	case !p.observed:
		return reason.AwaitingCheckIn.Because("the device has not yet said what it runs")
	}
	return nil
}

// Due is the generation of its campaign that a device should hold: the
// tombstone, or the furthest stage that its version may go to.
func (w *World) Due(c *Campaign, p Position) statement.Generation {
	if c.State.Ended() || p.Target.Cancelled {
		return c.Tombstone()
	}
	held := -1
	if p.domain == w.Trust.Domain && !p.desired.Reconciled {
		held = c.stage(p.desired.Generation)
	}
	if held >= 0 && p.active == c.ID {
		return p.desired.Generation
	}
	if stone := c.stage(p.unconfirmed); stone >= max(held, 0) {
		return p.unconfirmed
	}
	for _, stage := range slices.Backward(c.Stages[held+1:]) {
		if slices.Contains(stage.FromVersions, p.version) {
			return stage.Generation
		}
	}
	if held >= 0 && (p.desired.AttemptsLeft > 0 || p.Target.Progress.Failure() || p.orders.Retry == c.ID) {
		return p.desired.Generation
	}
	// The device then says itself that it has the wrong version.
	return c.Final().Generation
}

func say(said statement.Statement, location, round string) Saying {
	payload := Payload(said)
	return Saying{ID: deliveryID(slices.Concat(payload, []byte(location+" "+round))), Kind: said.Kind(), Payload: payload, Location: location}
}

func deliveryID(content []byte) protocol.DeliveryID {
	return protocol.DeliveryID(digest.Of(content)[:16])
}
