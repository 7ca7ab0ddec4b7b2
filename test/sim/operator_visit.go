package sim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
	"pawl/test/sim/scenario"
)

// This file is the fleet's operator doing what the fleet asks of them. What it refuses, they try again at a later visit.

var advisesCampaign = regexp.MustCompile(`(a|new|another) campaign|higher generation|a release that works`)

// deadEnds are where the fleet leaves a device, whether or not that suits its operator.
var deadEnds = []reason.Code{reason.NoCampaign, reason.WrongVersion, reason.BundleRecalled, reason.WouldDowngrade}

func (s *server) attend() (current bool) {
	if s.down {
		return false
	}
	defer s.changed()
	if s.refresh(); s.freeze != nil {
		if s.freeze.Device != "" {
			s.count("restore proven")
		}
		s.handOver()
		return false
	}
	running := s.keepCampaignsGoing()
	current = running
	for _, b := range s.boards {
		b.repairIfCutOff()
		current = s.attendTo(b, running) && current
	}
	return current
}

// keepCampaignsGoing reports whether none was stopped.
func (s *server) keepCampaignsGoing() (running bool) {
	running = true
	for _, c := range s.campaigns {
		if c.Spec.Approval && !c.Approved && !c.State.Ended() {
			s.approve(c.Name, "")
		}
		switch open := openWave(c); {
		case isStopped(c):
			s.resume(scenario.Resume{Campaign: c.Name, Named: true, Failures: c.Total.Failed})
			running = false
		case c.State == rollout.Running && open < len(c.Waves) && (c.Spec.ManualAdvance || hasOnlyFailed(c.Waves[open-1])):
			s.advanceTo(c.Name, open+1)
		}
	}
	return running
}

// hasOnlyFailed reports whether a wave is over with no success, which it never passes with by itself.
func hasOnlyFailed(wave fleet.Wave) bool {
	return wave.Failed > 0 && wave.Failed+wave.Dropped == wave.Devices
}

// repairIfCutOff is a visit to a board that has kept a release with which it cannot reach the fleet.
func (b *board) repairIfCutOff() {
	if b.storming || !b.powered || !b.isCutOff() || b.uptime() < 2*linkDeadline {
		return
	}
	b.count("visit to a device that is cut off")
	b.linkRepaired = true
	b.reboot()
}

// attendTo does what a board's page advises, and reports whether the board is where the fleet wants it.
func (s *server) attendTo(b *board, running bool) (current bool) {
	page, err := s.Devices.Get(background, admin, b.id)
	if !s.accepted(page, err) {
		return false
	}
	if len(page.Queue) > 0 {
		s.answer(b, page.Queue, *cmp.Or(page.Status, new(protocol.Status)))
		s.changed()
		page = must(s.Devices.Get(background, admin, b.id))
	}
	status, desired := *cmp.Or(page.Status, new(protocol.Status)), *cmp.Or(page.Desired, new(fleet.Assignment))
	s.logf("the fleet says of %s: %s: %s; %s", b.id, page.Why.Code, page.Why.Text, page.Why.Next)
	if !b.link.idle() {
		return false
	}
	b.tend(status)
	// given is the release that the fleet wants there, and wanted the one that a remedy should bring.
	given, wanted := s.releases[0], s.releases[0]
	if desired.Bundle != nil {
		if given = s.release(desired.Bundle.Version); given.health == scenario.Sound {
			wanted = given
		}
	}
	wantsNothing := page.Goal == rollout.ActionNone || page.Goal == rollout.ActionStop
	// With no attempt on record, only the version tells a factory image from the release.
	looksAlike := b.truth.HasForgotten() && b.version() == given.version && len(status.Attempts) == 0 && status.Observed.Health == protocol.HealthPassed
	saysFailed := strings.Contains(page.Why.Next, "retry") || page.Why.Code == reason.BudgetSpent
	arrived := (wantsNothing || (b.runs(given) || looksAlike || b.isBackOnFactoryImage(desired, status)) && !saysFailed) && page.Upcoming == nil && page.Why.Code != reason.Stranded && page.Why.Code != reason.AwaitingCheckIn
	arrived = arrived && (status.Desired == nil || status.Desired.AttemptsLeft == 0)
	arrived = arrived && status.Observed.Health != protocol.HealthFailed && b.atRest(status) && !b.link.hasNews() && status.Epoch == must(s.Authority.Trust(background, admin)).Epoch
	// Nobody opens the page of a device that the overview does not lead them to.
	listed := page.Condition.NeedsAttention() || len(page.Queue) > 0 || !running || s.showsFailure(desired.Name, b)
	if !s.storming {
		b.truth.Visited(arrived, listed, page.Why.Text)
	}
	if arrived {
		if running && !s.storming && !b.truth.InRescue() {
			s.truth.AtRest(b.ID)
			s.truth.StaysOn(b.ID, b.version())
		}
		chosenInMenu := status.Observed.Drift || slices.Index(b.bootable(), b.truth.Spare()) == 0
		owesEffects := b.runs(given) && (!chosenInMenu || status.OwedStage == nil)
		return wantsNothing || s.storming || !running || !owesEffects || b.hasDone(given)
	}
	// A stepping stone is not retried: one that no campaign has rolled out carries no transition, and a hook that needs one refuses it every time.
	c, _ := s.campaign(desired.Name)
	isOwn := c.Kind == rollout.KindInstall && c.Bundle.Version == wanted.version && desired.Bundle != nil && desired.Bundle.Version == wanted.version
	switch advice := page.Why.Next; {
	case !listed:
	case page.Condition == rollout.ConditionForeign:
		s.handOver()
	case page.Why.Code == reason.Stranded:
		s.findWayBack(b)
	case strings.Contains(advice, "retry") && isOwn && s.retry(desired.Name, b.ID):
	case advisesCampaign.MatchString(advice) || slices.Contains(deadEnds, page.Why.Code):
		s.repair(wanted)
	}
	return false
}

// showsFailure reports whether a campaign's page lists the board among its failures.
func (s *server) showsFailure(campaign string, b *board) bool {
	return slices.ContainsFunc(s.members[campaign], func(m oracle.Member) bool { return m.Device == b.ID && m.Failed })
}

// findWayBack gives a recall the first release as its fallback, or else the fleet a campaign for that.
func (s *server) findWayBack(b *board) {
	first := s.releases[0]
	i := slices.IndexFunc(s.campaigns, func(c fleet.Campaign) bool { return c.Kind == rollout.KindRecall && c.Total.Failed > 0 })
	if i < 0 || len(s.campaigns[i].Fallback) > 0 || b.version() == first.version || s.oneIn(2) || !s.addFallback(s.campaigns[i], first) {
		s.repair(first)
	}
}

func (s *server) addFallback(recall fleet.Campaign, r *release) bool {
	if s.register(r, false); recall.Recalls == 0 {
		return s.recallBundle(string(recall.Bundles[0].SHA256), recallWith(r.version, false))
	}
	return s.recallCampaign(s.campaigns[len(s.campaigns)-int(recall.Recalls)].Name, recallWith(r.version, false))
}

// repair starts a plain campaign for all devices.
func (s *server) repair(r *release) {
	s.repairs++
	s.register(r, false)
	s.reinstate(r.version)
	s.startCampaign(scenario.Start{Name: fmt.Sprint("repair-", s.repairs), Bundle: r.version, AllowDowngrade: true, Attempts: repairAttempts})
}

// answer works through a board's part of the queue.
func (s *server) answer(b *board, queue []fleet.QueueItem, status protocol.Status) {
	for _, item := range queue {
		ruling := fleet.Ruling{Question: item.Question, Key: item.Key, Reason: "looked"}
		var known bool
		switch {
		case item.AnsweredBy != "" || item.Owed() || item.Question == rollout.QuestionStranded:
		case item.Question == rollout.QuestionRelease:
			s.accepted(s.Queue.Release(background, admin, b.id, fleet.ReleaseRequest{}))
		case item.Question == rollout.QuestionClaim:
			s.accepted(s.Queue.Admit(background, admin, b.id, fleet.Claim{Fingerprint: item.Key})) // Admitting one claim drops the others.
		case item.Question == rollout.QuestionEffect:
			if ruling.Verdict, known = b.verdictOnEffect(item.Key); known {
				b.noteVerdict(item.Name, ruling.Verdict)
				must(s.Queue.Resolve(background, admin, b.id, ruling))
			}
		case item.Question == rollout.QuestionAttempt:
			ruling.Verdict = b.verdictOnAttempt(statement.AttemptID(item.Key), status)
			must(s.Queue.Resolve(background, admin, b.id, ruling))
		default:
			s.reconcile(b) // One answer serves all its losses.
		}
	}
}

func (s *server) reconcile(b *board) {
	past := b.lostPast()
	if !s.accepted(s.Queue.Reconcile(background, admin, b.id, fleet.ReconcileRequest{Releases: past.Releases, Transitions: past.Transitions})) {
		s.accepted(s.Queue.Reconcile(background, admin, b.id, fleet.ReconcileRequest{})) // Only a ledger that is lost or went back takes a past.
	}
}
