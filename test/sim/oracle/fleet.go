package oracle

import (
	"maps"
	"slices"
	"time"
)

// Fleet is the truth about a fleet's server. It hears what the operator has asked,
// what devices have reported and were answered, and what the server shows.
type Fleet struct {
	judge
	now func() time.Duration

	knowledge
	backup knowledge
	// launched counts the campaigns and recalls, lost ones included.
	launched int
	// signed are all the intents ever given, by digest.
	signed  map[string]signedIntent
	outages []outage
	restores
}

// knowledge is what the server has been told. A restore takes it back.
type knowledge struct {
	// campaigns has the recalls too, oldest first.
	campaigns []*campaign
	devices   map[string]*fleetDevice
	places    map[placeKey]*place
	bundles   map[Bundle]bool
	// gave has the digests of the intents that it has given.
	gave   map[string]bool
	frozen bool
}

// Bundle is a release for one board. Versions are single digits, or else have no order.
type Bundle struct{ Version, Board string }

func isLower(a, b string) bool { return len(a) == 1 && len(b) == 1 && a < b }

type placeKey struct {
	campaign int
	device   string
}

// place is what has passed between one campaign and one device.
type place struct {
	// selected is whether the selector has ever matched, and counted the version that it ran at the start.
	selected bool
	counted  string

	given                                []Bundle
	fellBackFrom                         []Bundle
	approved, cancelled, retried, passes bool
	// mayBeUngiven is set if only a lost campaign's intent, which this one may not take for its own, was given.
	mayBeUngiven bool
	evidence
}

// NewFleet begins with an empty database.
func NewFleet(report func(*Violation), now func() time.Duration) *Fleet {
	f := &Fleet{judge: report, now: now, signed: map[string]signedIntent{}}
	f.knowledge = knowledge{devices: map[string]*fleetDevice{}, places: map[placeKey]*place{}, bundles: map[Bundle]bool{}, gave: map[string]bool{}}
	f.payloads = map[number]string{}
	return f
}

func (k *knowledge) place(c *campaign, d *fleetDevice) *place {
	key := placeKey{c.serial, d.id}
	if k.places[key] == nil {
		k.places[key] = &place{}
	}
	return k.places[key]
}

// find returns the newest campaign that is picked, or nil.
func (k *knowledge) find(pick func(*campaign) bool) *campaign {
	for _, c := range slices.Backward(k.campaigns) {
		if pick(c) {
			return c
		}
	}
	return nil
}

func (k *knowledge) named(name string) *campaign {
	return k.find(func(c *campaign) bool { return c.Name == name })
}

func (k *knowledge) numbered(serial int) *campaign {
	return k.find(func(c *campaign) bool { return c.serial == serial })
}

// clone shares the slices inside, which are therefore replaced and never changed.
func (k knowledge) clone() knowledge {
	k.campaigns = slices.Clone(k.campaigns)
	for i, c := range k.campaigns {
		k.campaigns[i] = new(*c)
	}
	k.devices, k.places, k.bundles, k.gave = cloneValues(k.devices), cloneValues(k.places), maps.Clone(k.bundles), maps.Clone(k.gave)
	return k
}

func cloneValues[Key comparable, Value any](from map[Key]*Value) map[Key]*Value {
	to := make(map[Key]*Value, len(from))
	for key, value := range from {
		to[key] = new(*value)
	}
	return to
}

// with returns a set that has one more element, and leaves the old one as it is.
func with[Element comparable](set []Element, element Element) []Element {
	if slices.Contains(set, element) {
		return set
	}
	return append(slices.Clip(set), element)
}
