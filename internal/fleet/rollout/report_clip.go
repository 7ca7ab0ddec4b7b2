package rollout

import (
	"slices"
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// A device cannot help what its bundles and hooks put into a report, and one that is refused would never be updated
// again. So a text that is too long is clipped, and only what no agent can have made is refused.

// The limits of what the fleet keeps of a report.
const (
	// MaxReportedNameBytes is more than a statement can carry. A clipped version therefore
	// never comes back in an intent's from_versions, where the device would not know it for its own.
	MaxReportedNameBytes = 512
	// MaxReportNamesBytes is for all names of a report together, and MaxReportProseBytes for all its sentences.
	MaxReportNamesBytes = 128 << 10
	MaxReportProseBytes = 64 << 10
)

// textKind is how a text may be clipped.
type textKind int

const (
	// nameText is compared with others, as a version or a slot's name is.
	nameText textKind = iota
	// proseText is only shown.
	proseText
)

func (k textKind) maxBytes() int {
	if k == nameText {
		return MaxReportedNameBytes
	}
	return reason.MaxTextBytes
}

type textVisitor func(field string, kind textKind, text *string)

func (visit textVisitor) names(field string, texts ...*string) {
	for _, text := range texts {
		visit(field, nameText, text)
	}
}

func (visit textVisitor) reason(field string, why *reason.Reason) {
	visit(field, nameText, (*string)(&why.Code))
	visit(field, proseText, &why.Text)
	visit(field, proseText, &why.Next)
}

// report visits every text that is stored with the device, but for its labels, which have their own rule.
func (visit textVisitor) report(r *protocol.Report) {
	visit.status(&r.Status)
	visit.names("agent", &r.Agent)
	visit.names("log", &r.Log.ID)
	for i := range r.Fields {
		visit.names("fields", &r.Fields[i])
	}
	for i := range r.Heard {
		visit.names("heard", (*string)(&r.Heard[i]))
	}
	if r.Ledger == nil {
		return
	}
	for i := range r.Ledger.Finished {
		visit.names("effects", &r.Ledger.Finished[i].Key, &r.Ledger.Finished[i].Name)
	}
	if past := r.Ledger.Past; past != nil {
		visit.names("ledger", &past.Assumed)
		for i := range past.Doubts {
			visit.names("ledger", &past.Doubts[i])
		}
	}
}

func (visit textVisitor) status(s *protocol.Status) {
	visit.names("ids", (*string)(&s.Device), &s.Authority, (*string)(&s.Epoch), &s.Campaign.ID, &s.Ledger.ID, (*string)(&s.Ledger.Nonce))
	if s.Nonce != nil {
		visit.names("ids", (*string)(s.Nonce))
	}
	if s.Hold != nil {
		visit("hold", proseText, s.Hold)
	}
	visit("hold", proseText, &s.HoldNext)
	visit.names("hold", (*string)(&s.HoldCode))
	if s.OwedStage != nil {
		visit.reason("owed stage", s.OwedStage)
	}
	if d := s.Desired; d != nil {
		visit.names("intent", (*string)(&d.Digest), (*string)(&d.Action), (*string)(&d.Artifact.SHA256), (*string)(&d.Artifact.ManifestHash),
			(*string)(&d.RetryAfter), (*string)(&d.StoppedDownload), &d.NotReused)
	}
	for i := range s.Attempts {
		a := &s.Attempts[i]
		visit.names("attempts", (*string)(&a.ID), (*string)(&a.Epoch), (*string)(&a.Digest), (*string)(&a.State), (*string)(&a.Bundle), &a.Version, (*string)(&a.Slot))
		visit.reason("attempts", &a.Reason)
	}
	for i := range s.Ledger.Attention {
		effect := &s.Ledger.Attention[i]
		visit.names("effects", &effect.Key, &effect.Name, &effect.State)
		visit.reason("effects", &effect.Reason)
	}
	o := &s.Observed
	visit.names("version", &o.Version)
	visit.names("compatible", &o.Compatible)
	visit.names("slots", (*string)(&o.Booted), (*string)(&o.Primary), (*string)(&o.Health))
	for i := range o.Slots {
		visit.slot(&o.Slots[i])
	}
}

func (visit textVisitor) slot(s *slot.Slot) {
	visit.names("slots", (*string)(&s.Name), (*string)(&s.Class), (*string)(&s.State), (*string)(&s.Parent), &s.Bootname, &s.Device,
		(*string)(&s.Status), (*string)(&s.Image), &s.Version)
}

// reportSize is what a report's texts add up to, once each is within its own limit.
type reportSize struct {
	bytes [2]int
	// tooLong are the fields with a text that is not.
	tooLong []string
}

func sizeOf(report *protocol.Report) (size reportSize) {
	textVisitor(func(field string, kind textKind, text *string) {
		if size.bytes[kind] += min(len(*text), kind.maxBytes()); len(*text) > kind.maxBytes() && !slices.Contains(size.tooLong, field) {
			size.tooLong = append(size.tooLong, field)
		}
	}).report(report)
	return size
}

// keptOf returns a report as the fleet keeps it, with no secret and within the limits, and names the fields that it has clipped.
func keptOf(report protocol.Report) (kept protocol.Report, clipped string) {
	size := sizeOf(&report)
	// Secrets go first, since one that is cut through may no longer show as one.
	report.Status = report.Status.Redacted().WithoutNotes()
	report.Status.Inventory = nil
	if owed := report.Status.OwedStage; owed != nil {
		report.Status.OwedStage = new(owed.Redacted())
	}
	if size.bytes[proseText] > MaxReportProseBytes {
		clipProse(&report.Status)
		size.tooLong = append(size.tooLong, "reasons")
	}
	if len(size.tooLong) > 0 {
		clipEach(&report)
	}
	return report, strings.Join(size.tooLong, ", ")
}

// clipProse shares out the limit among the reasons of attempts and effects, of which the status has its own copies.
// The hold, the owed stage and the last attempt stay whole, since they say how the device stands.
func clipProse(status *protocol.Status) {
	const wholeBytes = 3 * 2 * reason.MaxTextBytes
	var texts []*string
	for i := range len(status.Attempts) - 1 {
		texts = append(texts, &status.Attempts[i].Text, &status.Attempts[i].Next)
	}
	for i := range status.Ledger.Attention {
		texts = append(texts, &status.Ledger.Attention[i].Text, &status.Ledger.Attention[i].Next)
	}
	for _, text := range texts {
		*text = reason.Clip(*text, (MaxReportProseBytes-wholeBytes)/len(texts))
	}
}

// clipEach first copies what a redacted report still shares with the one that it was made from.
func clipEach(r *protocol.Report) {
	r.Fields, r.Heard, r.Status.Observed.Slots = slices.Clone(r.Fields), slices.Clone(r.Heard), slices.Clone(r.Status.Observed.Slots)
	if r.Status.Nonce != nil {
		r.Status.Nonce = new(*r.Status.Nonce)
	}
	if r.Ledger != nil {
		r.Ledger = &protocol.LedgerDetail{Past: r.Ledger.Past, Finished: slices.Clone(r.Ledger.Finished)}
		if r.Ledger.Past != nil {
			r.Ledger.Past = new(*r.Ledger.Past)
			r.Ledger.Past.Doubts = slices.Clone(r.Ledger.Past.Doubts)
		}
	}
	textVisitor(func(_ string, kind textKind, text *string) {
		if kind == nameText {
			*text = clipName(*text)
		} else {
			*text = reason.Clip(*text, kind.maxBytes())
		}
	}).report(r)
}

// clipName ends a long name with its digest, so that two which differ only beyond the limit stay two.
func clipName(name string) string {
	if len(name) <= MaxReportedNameBytes {
		return name
	}
	mark := digest.Of([]byte(name)).Short()
	return reason.Clip(name, MaxReportedNameBytes-len(mark)) + mark
}

// Bound is for a report that was read from a database, where it may have been stored as it came.
func (r *LastReport) Bound() {
	if r.PreviousVersion = clipName(r.PreviousVersion); r.Report == nil {
		return
	}
	slots := &r.Report.Status.Observed.Slots
	*slots = (*slots)[:min(len(*slots), MaxSlots)]
	*r.Report, _ = keptOf(*r.Report)
}
