package state

import (
	"maps"
	"slices"

	"pawl/internal/device/effect"
	"pawl/internal/wire/slot"
)

// A remembered value is handed out as a deep copy, which these functions make of a shallow
// one. A test fails if they miss a field. Unknown fields stay shared, since nothing edits them.

func unshareCampaign(c *storedCampaign) {
	c.Decided = slices.Clone(c.Decided)
	r := &c.Record
	if unshare(&r.Desired) {
		r.Desired.Policy.FromVersions = slices.Clone(r.Desired.Policy.FromVersions)
		unshare(&r.Desired.Notes)
	}
	unshare(&r.FleetHold)
	unshare(&r.Carried)
	unshare(&r.Hold)
	r.OwedRedos = slices.Clone(r.OwedRedos)

	r.Attempts = slices.Clone(r.Attempts)
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if unshare(&a.Manifest) {
			a.Manifest.Images = slices.Clone(a.Manifest.Images)
		}
		if unshare(&a.Before) {
			unshareSlots(a.Before)
		}
		if unshare(&a.Reused) {
			unshare(&a.Reused.StageOwed)
		}
		a.StaleSlots, a.OldFaults = slices.Clone(a.StaleSlots), slices.Clone(a.OldFaults)
	}

	o := &r.Observed
	unshareSlots(&o.Slots)
	o.ConfirmedSlots, o.ForeignSlots = slices.Clone(o.ConfirmedSlots), slices.Clone(o.ForeignSlots)
	o.UnseenSlots = maps.Clone(o.UnseenSlots)
	for i := range o.ConfirmedSlots {
		unshare(&o.ConfirmedSlots[i].StageOwed)
	}
}

func unshareSlots(s *slot.Snapshot) { s.Slots = slices.Clone(s.Slots) }

func unshareLedgerHeader(h *effect.Header) {
	h.Installs = maps.Clone(h.Installs)
	if unshare(&h.Assumed) {
		h.Assumed.List = slices.Clone(h.Assumed.List)
	}
	if unshare(&h.UnknownPast) {
		past := h.UnknownPast
		past.Releases, past.Transitions = slices.Clone(past.Releases), slices.Clone(past.Transitions)
		if unshare(&past.Evidence) {
			past.Evidence.Versions, past.Evidence.Images = slices.Clone(past.Evidence.Versions), slices.Clone(past.Evidence.Images)
		}
	}
}

func unshareEffect(r *effect.Record) {
	r.Values, r.Resolutions, r.History = maps.Clone(r.Values), slices.Clone(r.Resolutions), slices.Clone(r.History)
	unshare(&r.Why)
	unshare(&r.FirstSent)
	if unshare(&r.Doubt) && unshare(&r.Doubt.Probe) {
		r.Doubt.Probe.HeaderFiles = maps.Clone(r.Doubt.Probe.HeaderFiles)
	}
}

// unshare turns a pointer to a shallow copy, and reports whether there is anything to point to.
func unshare[Value any](pointer **Value) bool {
	if *pointer != nil {
		*pointer = new(**pointer)
	}
	return *pointer != nil
}
