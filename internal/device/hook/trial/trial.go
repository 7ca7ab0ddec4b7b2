// Package trial shows what would become of a plan's effects when things go
// wrong. It runs the real hook code on a simulated device, against fake targets
// that count their acts. No command of the plan is run and no URL is called, so
// a trial cannot tell whether a real target keeps the plan's promises.
package trial

import (
	"context"
	"slices"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
)

// Outcome is how an effect comes out of one case.
type Outcome string

// The outcomes.
const (
	Once Outcome = "once"
	// Later is Once, but only for a retry that comes after the settle time.
	Later Outcome = "later"
	// Again is a second act that the effect's class or scope asks for.
	Again    Outcome = "again"
	Conflict Outcome = "conflict"
	Operator Outcome = "operator"
	// Broken would be a fault in Pawl: an act too many, or a receipt for none.
	Broken Outcome = "broken"
)

// Case is one course of events.
type Case struct {
	Name, Description string
	run               func(*scenario)
}

// Cases are played for every effect, in this order.
var Cases = []Case{
	{"duplicate", "the hook is called twice", func(s *scenario) { s.install(); s.install() }},
	{"two-slots", "the bundle goes into one slot and then into the other", func(s *scenario) {
		s.install()
		s.slot, s.expectsRepeat = "rootfs.0", s.effect.OncePer == effect.PerSlot
		s.retry()
	}},
	{"new-attempt", "the install fails after the effect, and a new attempt follows", func(s *scenario) { s.install(); s.retry() }},
	{"new-input", "a rebuilt bundle has other inputs under the same key", func(s *scenario) {
		s.install()
		s.changeInput()
		s.retry()
	}},
	{"lost-reply", "the target acts, and its reply is lost", withFault(LoseReply)},
	{"cut-before", "power fails just before the dispatch", withFault(CutBeforeDispatch)},
	{"cut-after", "power fails just after the target has acted", withFault(CutAfterTarget)},
	{"cut-receipt", "power fails while the receipt is being saved", withFault(CutInReceipt)},
	{"late-retry", "as cut-after, and the retry comes once key_lifetime is over", func(s *scenario) {
		s.installWith(CutAfterTarget)
		s.wait(s.effect.KeyLifetime.Duration.Duration)
		s.retry()
	}},
}

func withFault(fault Fault) func(*scenario) {
	return func(s *scenario) { s.installWith(fault); s.retry() }
}

// Result is one effect in one case.
type Result struct {
	Case    string  `json:"case"`
	Outcome Outcome `json:"outcome"`
	// Acts is what the fake target counted.
	Acts int `json:"acts"`
}

// Row is one effect in every case.
type Row struct {
	Effect  string       `json:"effect"`
	Class   effect.Class `json:"class"`
	Results []Result     `json:"results"`
}

// Has reports whether any case ends so.
func (r Row) Has(outcome Outcome) bool {
	return slices.ContainsFunc(r.Results, func(result Result) bool { return result.Outcome == outcome })
}

// Try plays every case for every effect, each on a device of its own.
func Try(ctx context.Context, p *plan.Plan) ([]Row, error) {
	rows := make([]Row, len(p.Effects))
	for i, e := range p.Effects {
		if _, err := p.Content(e); err != nil {
			return nil, err
		}
		rows[i] = Row{Effect: e.Name, Class: e.Class}
		for _, c := range Cases {
			s, err := newScenario(ctx, p, e)
			if err != nil {
				return nil, err
			}
			c.run(s)
			outcome, err := s.outcome()
			if err != nil {
				return nil, err
			}
			rows[i].Results = append(rows[i].Results, Result{Case: c.Name, Outcome: outcome, Acts: s.device.Acts(e.Name)})
		}
	}
	return rows, nil
}
