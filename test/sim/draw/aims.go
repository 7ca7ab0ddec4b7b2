package draw

import (
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// Most attempts are confirmed. So some runs aim at another state: their set-up leans towards it, and an event nudges an attempt there.

// nudge is one of some events, drawn when an attempt that has entered a state has passed a place between least and most times.
type nudge struct {
	in          pairs.State
	at          scenario.Place
	least, most int
	events      []string
}

// These events are only for nudges.
const failedInstall, sameAgain = "failed-install", "same-again"

// The simulated RAUC has run its hooks after ten steps, and has activated the slot after fifteen.
var nudges = map[pairs.State]nudge{
	pairs.Unknown:     {pairs.Dispatched, scenario.AtInstall, 14, 14, []string{"lose-status"}},
	pairs.Failed:      {pairs.Dispatched, scenario.AtInstall, 0, 10, []string{failedInstall}},
	pairs.Interrupted: {pairs.Dispatched, scenario.AtInstall, 0, 10, []string{"cut-power", "kill-rauc"}},
	pairs.Withdrawn:   {pairs.Dispatched, scenario.AtInstall, 10, 14, []string{"cancel", "cancel", "start"}},
	pairs.Satisfied:   {pairs.Confirmed, scenario.AtStep, 0, 1, []string{sameAgain}},
}

// patience is how much longer a storm lasts if it has not reached its aim.
const patience = 4 * time.Minute

func (s *Storm) drawAim() {
	if !s.tidy && s.IntN(8) < map[Kind]int{Files: 2, Fleet: 7, Rollout: 1}[s.kind] {
		// The last three are the ones that runs miss most.
		s.aim = pick(s, append(pairs.States[:], pairs.Unknown, pairs.Satisfied, pairs.Unhealthy)...)
		s.blows, s.rounds = s.blows/3, s.rounds/2
	}
}

// aimsAtFailure reports whether the run wants releases that do not pass their check.
func (s *Storm) aimsAtFailure() bool { return s.aim == pairs.RolledBack || s.aim == pairs.Unhealthy }

// lean takes out of a device what would keep it from the aim.
func (s *Storm) lean(d *scenario.Device) {
	if s.aim == "" {
		return
	}
	d.LosesStatus, d.ManualReboot = true, d.ManualReboot && s.aim == pairs.Written
	d.IgnoresFallBack = d.IgnoresFallBack || s.aim == pairs.Unhealthy
}
