package sim

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/test/sim/draw"
	"pawl/test/sim/pairs"
)

// outside is a run as its generator sees it. Looking changes nothing, or else a scenario would not replay.
type outside struct{ w *world }

func (o outside) Now() time.Duration { return o.w.Now() }

func (o outside) State(device string) pairs.State { return o.w.board(device).stint.State }

func (o outside) Powered(device string) bool { return o.w.board(device).powered }

func (o outside) Frozen() bool {
	s, hasFleet := o.w.hq.(*server)
	return hasFleet && s.freeze != nil
}

func (o outside) Campaigns() (shown []draw.Campaign) {
	s, hasFleet := o.w.hq.(*server)
	if !hasFleet {
		return nil
	}
	for _, c := range s.campaigns {
		each := draw.Campaign{
			Name: c.Name, IsRecall: c.Kind == rollout.KindRecall, Ended: c.State.Ended(), Stopped: isStopped(c),
			AwaitsApproval: c.Spec.Approval && !c.Approved, Failures: c.Total.Failed, OpenWave: openWave(c),
		}
		if len(c.Bundles) > 0 {
			each.Version = c.Bundles[0].Version
		}
		shown = append(shown, each)
	}
	return shown
}
