package rollout

import (
	"fmt"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// This file decides what an operator with a selector reaches. That selector is called their scope,
// and is empty for an operator of the whole fleet.

// ParseScope reads the selector of a token.
func ParseScope(text string) (Selector, error) {
	scope, err := ParseSelector(text)
	if err == nil && scope.hasKey(protocol.KeyVersion) {
		return nil, reason.BadRequest.Because("a token's selector cannot name the version: a device would leave it with its update, and could not be recalled").
			Then("select by a label, the id or the compatible")
	}
	return scope, err
}

func (s Selector) hasKey(key string) bool {
	return slices.ContainsFunc(s, func(term Term) bool { return term.Key == key })
}

// Covers reports whether the scope has every device that another selector can ever match, by their terms alone.
func (s Selector) Covers(other Selector) bool {
	return !slices.ContainsFunc(s, func(term Term) bool { return !other.implies(term) })
}

func (s Selector) implies(wanted Term) bool {
	return slices.ContainsFunc(s, func(term Term) bool {
		switch {
		case term.Key != wanted.Key || term.Order != "":
			return false
		case term.Not:
			return wanted.Not && !slices.ContainsFunc(wanted.Values, func(value string) bool { return !term.Admits(value) })
		}
		return !slices.ContainsFunc(term.Values, func(value string) bool { return wanted.Admits(value) == wanted.Not })
	})
}

// Narrow returns a selector with those terms of the scope that it lacks. It refuses one that lies wholly outside.
func (s Selector) Narrow(asked Selector) (Selector, error) {
	narrowed := slices.Clone(asked)
	for _, term := range s {
		opposite := term
		if opposite.Not = !term.Not; asked.implies(opposite) {
			return nil, reason.Forbidden.Because("the selector %s lies outside your own, which is %s", reason.Clip(asked.String(), 200), reason.Clip(s.String(), 200)).
				Then("select among your own devices")
		}
		if !asked.implies(term) {
			narrowed = append(narrowed, term)
		}
	}
	return narrowed, nil
}

// Owns reports whether a campaign or a recall was made within the scope. Only those can it see and steer.
func (s Selector) Owns(c *Campaign) bool { return s.Covers(c.within) }

// Basis spells what operators have said of a device that decides whether it is in the scope. The scope's
// own operator may not change that: they could keep a device whose own labels would take it away.
func (s Selector) Basis(d *Device) string {
	var said []string
	for _, term := range s {
		if term.Key == protocol.KeyCompatible {
			said = append(said, d.ListedCompatible)
		} else {
			said = append(said, d.AssignedLabels[term.Key])
		}
	}
	return fmt.Sprintf("%q", said)
}

// Confine keeps a new campaign or recall to its author's scope, for ever.
func (c *Campaign) Confine(scope Selector) {
	if len(scope) > 0 {
		c.Within, c.within = scope.String(), scope
	}
}

// reaches is false for a device outside the scope of the campaign's author, even one that was a member.
func (c *Campaign) reaches(d *Device) bool { return c.within.Matches(d) }

// wentBackInTime stands for the cause of a freeze, which may name the device that proved it.
const wentBackInTime = "its database went back in time"

// whyForDevice is the reason for a hold as the device is told it, and repeats it to its operators.
func (g Goal) whyForDevice() *reason.Reason {
	if g.Why.Code == reason.FleetFrozen {
		return reason.FleetFrozen.Because("the fleet is frozen: %s", wentBackInTime)
	}
	return g.Why
}

// SeenFrom returns the fleet for words that an operator with this scope will read. Every goal is the same in it.
func (f *FleetState) SeenFrom(scope Selector) *FleetState {
	if len(scope) == 0 {
		return f
	}
	seen := *f
	if seen.viewer = scope; f.Freeze != nil {
		seen.Freeze = &Freeze{Since: f.Freeze.Since, Reason: *f.Freeze.Code.Because(wentBackInTime)}
	}
	return &seen
}

// isHidden reports whether a need tells the viewer of more than their own devices and campaigns.
func (f *FleetState) isHidden(need Need, open []Need) bool {
	switch {
	case len(f.viewer) == 0:
		return false
	case need.OutOfReach:
		// Their own devices' share of it, which is a need only if it is one for the whole fleet.
		return need.Devices == 0 || !HasNeed(open, need.ID)
	}
	return slices.Contains([]NeedKind{NeedQuiet, NeedTokens, NeedWebhook}, need.Kind)
}
