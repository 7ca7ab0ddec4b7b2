package draw

import (
	"time"

	"pawl/test/sim/pairs"
	"pawl/test/sim/scenario"
)

// Most attempts are confirmed. So some runs aim at another state: their set-up leans towards it, and an event nudges an attempt there.

// nudge is one of some events, drawn within so many places after an attempt has entered a state.
type nudge struct {
	in     pairs.State
	within int
	events []string
}

// These events are only for nudges.
const failedInstall, sameAgain = "failed-install", "same-again"

var nudges = map[pairs.State]nudge{
	pairs.Unknown:     {pairs.Dispatched, 40, []string{"lose-status"}},
	pairs.Failed:      {pairs.Dispatched, 1, []string{failedInstall}},
	pairs.Interrupted: {pairs.Dispatched, 20, []string{"cut-power", "kill-rauc"}},
	pairs.Withdrawn:   {pairs.Dispatched, 20, []string{"cancel", "start"}},
	pairs.Satisfied:   {pairs.Confirmed, 4, []string{sameAgain}},
}

// patience is how much longer a storm lasts if it has not reached its aim.
const patience = 4 * time.Minute

func (s *Storm) drawAim() {
	if s.oneIn(map[Kind]int{Files: 4, Fleet: 1, Rollout: 6}[s.kind]) {
		s.aim = pick(s, pairs.States[:]...)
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
