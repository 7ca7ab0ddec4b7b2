package effect

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// UnknownPast says which effects may have happened without the ledger knowing. Those
// that happen once per device always may.
type UnknownPast struct {
	// Before is when the unknown past ended.
	Before clock.Instant `json:"before"`
	// Releases and Transitions are in doubt by name. A release's effects include
	// those that happen once per slot.
	Releases    []string `json:"releases,omitempty"`
	Transitions []string `json:"transitions,omitempty"`
	// Evidence puts in doubt every other bundle that it does not rule out. It is nil
	// if an operator has said that the names are all.
	Evidence *Evidence `json:"evidence,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// Evidence is what the slots, the attempts and the fleet showed of a past.
type Evidence struct {
	Versions []string        `json:"versions,omitempty"`
	Images   []digest.SHA256 `json:"images,omitempty"`
	// Unnamed is set if something was installed whose version is not known.
	Unnamed bool `json:"unnamed,omitzero"`
	// NeverRan is a version of which an operator has said that its effect did not run.
	// It stands in for those that are not known or cannot be ordered.
	NeverRan string `json:"never_ran,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// AddVersion notes a bundle that the device has installed, or tried to.
func (e *Evidence) AddVersion(version string) {
	if version == "" {
		e.Unnamed = true
	} else {
		e.Versions = union(e.Versions, version)
	}
}

// AddSlots notes what RAUC has written to the slots.
func (e *Evidence) AddSlots(slots []slot.Slot) {
	for _, each := range slots {
		if each.Written() {
			e.AddVersion(each.Version)
		}
		if each.Image != "" {
			e.Images = union(e.Images, each.Image)
		}
	}
}

// rulesOut reports whether the request comes from a bundle that is evidently newer than
// all that was shown. A newer bundle can still carry an older release or image, and so its keys.
func (e *Evidence) rulesOut(q Request) bool {
	if !e.mayBeNewest(q.Bundle) || slices.Contains(e.Images, q.Scope.Image) {
		return false
	}
	for _, shown := range e.Versions {
		if order, ordered := slot.CompareVersions(q.Release, shown); ordered && order == 0 {
			return false
		}
	}
	return e.bounded() || slot.Newer(q.Bundle, e.NeverRan)
}

// bounded reports whether the versions say how far the device has come.
func (e *Evidence) bounded() bool {
	return len(e.Versions) > 0 && !e.Unnamed && !slices.ContainsFunc(e.Versions, func(shown string) bool { return !slot.Ordered(shown) })
}

// mayBeNewest reports whether the version can be ordered, and none that was shown is as new.
func (e *Evidence) mayBeNewest(version string) bool {
	return slot.Ordered(version) && !slices.ContainsFunc(e.Versions, func(shown string) bool {
		order, ordered := slot.CompareVersions(version, shown)
		return ordered && order <= 0
	})
}

// mayBeNew reports whether a bundle's effect is in doubt only because nothing shows where the past ends.
func (p *UnknownPast) mayBeNew(r Record) bool {
	if p == nil || p.Evidence == nil || r.Scope.Per == PerDevice {
		return false
	}
	version := r.Doubt.Bundle
	unordered := !slot.Ordered(version) && !slices.Contains(p.Evidence.Versions, version)
	return unordered || p.Evidence.mayBeNewest(version)
}

// covers reports whether the effect may lie in the past. It is the one rule for a ledger
// that was lost, that went back in time, or that began late.
func (p *UnknownPast) covers(q Request) bool {
	if p == nil || !q.Class.AtMostOnce() {
		return false
	}
	var named bool
	switch q.Scope.Per {
	case PerDevice:
		return true
	case PerSlot:
		named = slices.Contains(p.Releases, q.Release)
	case PerRelease:
		named = slices.Contains(p.Releases, q.Scope.Name)
	case PerTransition:
		named = slices.Contains(p.Transitions, q.Scope.Name)
	case perInstall: // No plan can ask for this scope.
	}
	if named || p.Evidence == nil {
		return named
	}
	return !p.Evidence.rulesOut(q)
}

// Complete returns the past on an operator's word that it has no releases and transitions
// but those named. A version that the device has shown still counts as a release's name.
func (p UnknownPast) Complete() UnknownPast {
	if p.Evidence != nil {
		p.Releases, p.Evidence = union(p.Releases, p.Evidence.Versions...), nil
	}
	return p
}

// String says what is in doubt.
func (p UnknownPast) String() string {
	text := "in doubt are the effects once per device"
	if len(p.Releases) > 0 {
		text += ", of releases " + strings.Join(p.Releases, ", ")
	}
	if len(p.Transitions) > 0 {
		text += ", of transitions " + strings.Join(p.Transitions, ", ")
	}
	switch e := p.Evidence; {
	case e == nil:
		return text
	case !e.bounded():
		return text + ", and of every bundle, since no version number shows how far the device has come"
	default:
		return text + ", and of every bundle not newer than " + strings.Join(e.Versions, " and ")
	}
}

// after adds an earlier past to p.
func (p UnknownPast) after(earlier *UnknownPast) UnknownPast {
	if earlier == nil {
		return p
	}
	p.Releases, p.Transitions = union(earlier.Releases, p.Releases...), union(earlier.Transitions, p.Transitions...)
	if p.Evidence != nil && earlier.Evidence != nil {
		both := *p.Evidence
		both.Versions, both.Images = union(earlier.Evidence.Versions, both.Versions...), union(earlier.Evidence.Images, both.Images...)
		both.Unnamed = both.Unnamed || earlier.Evidence.Unnamed
		p.Evidence = &both
	} else if earlier.Evidence != nil {
		p.Releases = union(p.Releases, earlier.Evidence.Versions...)
	}
	return p
}

// olderPawlFence follows the device's id in the header of a ledger that has Evidence. The
// first release would overlook that field, and repeat what it puts in doubt. Its hook
// refuses a ledger of another device, and quotes the id. A new format would stop the hook
// too, but also the agent's reports, by which the fleet repairs such a device.
const olderPawlFence = " (only a newer Pawl knows which effects are in doubt)"

// fenced returns the header as it is stored.
func (h Header) fenced() Header {
	if h.UnknownPast != nil && h.UnknownPast.Evidence != nil {
		h.Device += olderPawlFence
	}
	return h
}

func (l *Ledger) setPast(past UnknownPast) {
	header := l.header
	header.UnknownPast = &past
	l.setHeader(header)
}

// union returns a sorted copy of the list with more values, each once.
func union[Value ~string](list []Value, more ...Value) []Value {
	all := slices.Concat(list, more)
	slices.Sort(all)
	return slices.Compact(all)
}
