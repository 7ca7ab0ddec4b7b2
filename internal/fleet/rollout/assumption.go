package rollout

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// The limits of the standing assumptions. All that concern one device fit in a statement.
const (
	maxAssumptions    = 48
	MaxAssumedDevices = 500_000
)

// effectName is wider than what a plan may use, and only keeps out what cannot be a name.
var effectName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// Assumption is a standing verdict on whether an effect ran before the ledgers of some devices began.
type Assumption struct {
	statement.Assumption
	Selector Selector `json:"selector,omitempty"`
	// Devices are in order. If there are any, the selector picks only among them.
	Devices []statement.DeviceID `json:"devices,omitempty"`
	At      time.Time            `json:"at"`
	// Suspended is set on a "not done" by a freeze. The lost database may have
	// withdrawn it, or have known of ledgers that were lost since.
	Suspended bool `json:"suspended,omitzero"`
}

// Covers reports whether the assumption is about this device.
func (a *Assumption) Covers(d *Device) bool {
	_, listed := slices.BinarySearch(a.Devices, d.ID)
	inList := listed || len(a.Devices) == 0
	return inList && !d.Revoked && a.Selector.Matches(d)
}

// Assumptions are those that stand. The list is replaced, never changed.
type Assumptions struct {
	// Standing are in order of number.
	Standing []Assumption `json:"standing,omitempty"`
	// Last is the highest number given out.
	Last int `json:"last,omitzero"`
}

// With adds an assumption under the next number, in place of one about the same effect and devices.
func (s Assumptions) With(a Assumption) (Assumptions, error) {
	a.Number, a.Devices = s.Last+1, slices.Compact(slices.Sorted(slices.Values(a.Devices)))
	if err := a.check(); err != nil {
		return s, err
	}
	standing := append(slices.DeleteFunc(slices.Clone(s.Standing), func(old Assumption) bool {
		return old.Effect == a.Effect && old.Selector.String() == a.Selector.String() && slices.Equal(old.Devices, a.Devices)
	}), a)
	listed := 0
	for _, each := range standing {
		listed += len(each.Devices)
	}
	if len(standing) > maxAssumptions || listed > MaxAssumedDevices {
		return s, reason.TooLarge.Because("more than %d assumptions would stand, or they would list more than %d ids", maxAssumptions, MaxAssumedDevices).
			Then("withdraw those that have done their work: pawl-fleet effect assumptions")
	}
	return Assumptions{Standing: standing, Last: a.Number}, nil
}

func (a *Assumption) check() error {
	if !effectName.MatchString(a.Effect) {
		return reason.BadRequest.Because("%q cannot be the name of an effect", reason.Clip(a.Effect, 80)).Then("give the name as the plan does")
	}
	if err := a.Check(); err != nil {
		return reason.BadRequest.Because("devices would reject this assumption: %v", err)
	}
	for _, id := range a.Devices {
		if err := id.Check(); err != nil {
			return reason.BadRequest.Because("%v", err)
		}
	}
	return nil
}

// Without withdraws an assumption, and returns it too.
func (s Assumptions) Without(number int) (Assumptions, Assumption, error) {
	i := slices.IndexFunc(s.Standing, func(a Assumption) bool { return a.Number == number })
	if i < 0 {
		return s, Assumption{}, reason.NotFound.Because("no assumption %d stands", number).Then("pawl-fleet effect assumptions")
	}
	return Assumptions{Standing: slices.Delete(slices.Clone(s.Standing), i, i+1), Last: s.Last}, s.Standing[i], nil
}

// suspended is what a freeze leaves: nothing that could make an effect run.
func (s Assumptions) suspended() Assumptions {
	s.Standing = slices.Clone(s.Standing)
	for i, a := range s.Standing {
		s.Standing[i].Suspended = a.Verdict == statement.NotDone
	}
	return s
}

// For returns what is to be assumed on a device, in order of effect. Of each effect,
// the newest assumption that covers the device counts. A "not done" is about the
// past as it was then: the effect may since have run, and been forgotten in a later loss.
func (s Assumptions) For(d *Device) (list []statement.Assumption) {
	var seen []string
	for _, a := range slices.Backward(s.Standing) {
		if slices.Contains(seen, a.Effect) || !a.Covers(d) {
			continue
		}
		seen = append(seen, a.Effect)
		if outlived := a.Verdict == statement.NotDone && a.Number <= d.LostAfterAssumption; !outlived && !a.Suspended {
			list = append(list, a.Assumption)
		}
	}
	slices.SortFunc(list, func(a, b statement.Assumption) int { return strings.Compare(a.Effect, b.Effect) })
	return list
}
