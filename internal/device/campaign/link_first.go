package campaign

import (
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file holds the first image with the agent to link_deadline, where a hawkBit client has installed it.
// No attempt stands for that image, and no agent has seen the old slot pass, but its client has just reached a server.

// FirstLink is how far such an image has come in this boot.
type FirstLink struct {
	// Former is the client's slot. It is empty where the rule does not apply.
	Former slot.Name `json:"former,omitempty"`
	// MayBeEmpty means that RAUC has never written Former: a factory has flashed it, or nobody has.
	// The running slot then stays bootable behind it.
	MayBeEmpty bool `json:"may_be_empty,omitzero"`
	Healthy    bool `json:"healthy,omitzero"`
	Reached    bool `json:"reached,omitzero"`
	Missed     bool `json:"missed,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// observeFirstLink keeps a former slot for the whole boot, since RAUC reports a failed read as "bad".
func (r *Record) observeFirstLink(link Link, s Settings) {
	boot := &r.Observed.Boot
	if boot.FirstLink.Former == "" && r.mayBeFirstImage(s) {
		if former, found := r.formerSlot(s); found {
			boot.FirstLink.Former, boot.FirstLink.MayBeEmpty = former.Name, !former.Written()
		}
	}
	boot.FirstLink.Reached = boot.FirstLink.Former != "" && (boot.FirstLink.Reached || link.Reached)
}

// mayBeFirstImage is false for one that has been left before and runs again, and so is all that boots.
func (r *Record) mayBeFirstImage(s Settings) bool {
	boot := r.Observed.Boot
	isUnproven := len(r.Observed.ConfirmedSlots) == 0 && boot.Health == protocol.HealthChecking && boot.FailedFallBacks == 0
	isForeign := r.Observed.Slots.Booted().Status == slot.OK && r.writerOf(boot.Slot) == nil
	return s.FromHawkbit && s.LinkDeadline > 0 && isUnproven && isForeign
}

// formerSlot finds another system that the bootloader would start.
func (r *Record) formerSlot(s Settings) (former slot.Slot, found bool) {
	booted := r.Observed.Slots.Booted()
	for _, other := range r.Observed.Slots.Slots {
		canBoot := other.Name != booted.Name && other.Class == booted.Class && other.Good && !s.isRescue(other)
		hasOtherImage := other.Status == slot.OK && (other.Image != booted.Image || other.Version != booted.Version)
		switch {
		case canBoot && hasOtherImage:
			return other, true
		case canBoot && !other.Written() && !found:
			former, found = other, true
		}
	}
	return former, found
}

func (r *Record) awaitsFirstLink(s Settings) bool {
	first := r.Observed.Boot.FirstLink
	return first.Former != "" && !first.Reached && !first.Missed && s.LinkDeadline > 0 && r.Active() == nil
}

// deferFirstConfirmation reports whether the running slot, which has passed its check, has yet to reach the fleet.
func (r *Record) deferFirstConfirmation(s Settings) bool {
	if r.observeFirstLink(Link{}, s); !r.awaitsFirstLink(s) {
		return false
	}
	r.Observed.Boot.FirstLink.Healthy, r.Observed.Boot.BootStagePassed = true, true
	return true
}

func (r *Record) nextForFirstLink(f Facts, s Settings) Step {
	boot := r.Observed.Boot
	overdue := f.Link.failedAfter(boot.Since, s.LinkDeadline)
	switch {
	case boot.FirstLink.MayBeEmpty && !boot.MadeBootable && (boot.FirstLink.Healthy || overdue):
		return Step{Do: MakeBootable}
	case overdue:
		return Step{Do: FailLinkCheck}
	}
	return r.retryLink(f, s)
}

func (r *Record) failFirstLink(missed *reason.Reason) reason.Entry {
	boot := &r.Observed.Boot
	boot.FallBackTo, boot.FirstLink.Missed = boot.FirstLink.Former, true
	return reason.LinkFailed.Because("%s; falling back to slot %s and its hawkBit client", missed.Text, boot.FallBackTo).
		Then("check fleet.url and fleet.hawkbit_config in this image").Entry(reason.Noted)
}

// returnsTo is the former slot once the running one is given up, and empty before.
func (l FirstLink) returnsTo() slot.Name {
	if !l.Missed {
		return ""
	}
	return l.Former
}
