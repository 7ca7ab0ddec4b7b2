package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file is the fleet's operator, who has only the service's API. It refuses much of
// what they try during the storm, as in a freeze; they then try again at a later visit.

var advisesCampaign = regexp.MustCompile(`(a|new|another) campaign|higher generation|a release that works`)

// tried reports whether the service did as the operator asked. It may refuse, but not fail.
func (s *server) tried(_ any, err error) bool {
	if s.changed(); err == nil {
		return true
	}
	if fleet.StatusOf(reason.Of(err).Code) >= http.StatusInternalServerError {
		panic(err)
	}
	s.logf("the fleet refuses: %v", err)
	return false
}

func (s *server) launch(r *release) {
	if s.backup == nil || s.oneIn(2) {
		s.backup = new(memstore.Store)
		s.backup.ReplaceWith(s.db)
	}
	spec := fleet.Spec{
		Name: fmt.Sprint("campaign-", s.launched+1), Bundle: r.artifact.SHA256, Selector: "all", Waves: []int{50, 100},
		SoakSeconds: pick(s.world, 0, 0, 30), SilenceSeconds: pick(s.world, 0, 30),
		Attempts: 1 + s.random.IntN(3), Approval: s.storming && s.oneIn(12), Transition: r.transition(),
	}
	if stone := pick(s.world, s.releases...); s.storming && stone != r && s.oneIn(4) {
		s.count("campaign with a stepping stone")
		spec.FromVersions, spec.Via = []string{stone.version}, []fleet.Stone{{Bundle: stone.artifact.SHA256, FromVersions: s.versionsBut(r)}}
	}
	if c, err := s.Campaigns.Create(background, admin, spec); s.tried(c, err) {
		s.started(c)
	}
}

func (s *server) versionsBut(r *release) []string {
	versions := []string{factory}
	for _, other := range s.releases {
		if other != r {
			versions = append(versions, other.version)
		}
	}
	return versions
}

func (s *server) started(c fleet.Campaign) {
	s.logf("the operator starts %s as generation %d", c.Name, c.Generation)
	s.launched++
	s.serials[c.Name] = s.launched
}

func (s *server) cancel() {
	switch campaigns := s.campaigns(); {
	case len(campaigns) == 0 || campaigns[0].State.Ended():
	case campaigns[0].Kind == rollout.KindRecall || s.oneIn(2):
		s.tried(s.Campaigns.Cancel(background, admin, campaigns[0].Name, fleet.Subset{}))
	case s.tried(s.Campaigns.Recall(background, admin, campaigns[0].Name, fleet.RecallRequest{})):
		s.count("recall")
		s.started(s.campaigns()[0])
	}
}

func (s *server) handOver() {
	draft := must(s.Authority.DraftHandover(background, admin, fleet.DraftRequest{}))
	to := must(statement.ParseTrust("the draft", []byte(draft.To)))
	s.epochs = append(s.epochs, to)
	var signed fleet.SignedHandovers
	for _, from := range draft.From {
		signed.Statements = append(signed.Statements, s.sign(statement.Handover{From: from, To: to, Scope: statement.Scope{All: true}}).compact)
	}
	must(s.Authority.CompleteHandover(background, admin, signed))
	s.changed()
}

func (s *server) attend() (current bool) {
	defer s.changed()
	if freeze := must(s.Overview(background, admin)).Freeze; freeze != nil {
		if freeze.Device != "" {
			s.count("restore proven")
		}
		s.handOver()
		return false
	}
	current = true
	for _, c := range s.campaigns() {
		if c.Spec.Approval && !c.State.Ended() {
			s.tried(s.Campaigns.Approve(background, admin, c.Name, fleet.Subset{}))
		}
		if c.Total.Progress[rollout.Silent] > 0 {
			s.count("silent device")
		}
		if c.State == rollout.Paused || c.State == rollout.Halted {
			must(s.Campaigns.Resume(background, admin, c.Name, fleet.ResumeRequest{}))
			current = false
		}
	}
	for _, b := range s.boards {
		b.repairIfCutOff()
		s.answer(b)
		current = s.advance(b) && current
	}
	return current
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

// answer works through a board's part of the queue.
func (s *server) answer(b *board) {
	for _, item := range must(s.Devices.Get(background, admin, b.id)).Queue {
		ruling := fleet.Ruling{Question: item.Question, Key: item.Key, Reason: "looked"}
		var known bool
		switch {
		case item.AnsweredBy != "" || item.Owed():
		case item.Question == rollout.QuestionClaim:
			s.tried(s.Queue.Admit(background, admin, b.id, fleet.Claim{Fingerprint: item.Key})) // Admitting one claim drops the others.
		case item.Question == rollout.QuestionEffect:
			if ruling.Verdict, known = b.verdictOnEffect(item.Key); known {
				b.noteVerdict(item.Name, ruling.Verdict)
				must(s.Queue.Resolve(background, admin, b.id, ruling))
			}
		case item.Question == rollout.QuestionAttempt:
			ruling.Verdict = b.verdictOnAttempt(statement.AttemptID(item.Key))
			must(s.Queue.Resolve(background, admin, b.id, ruling))
		default:
			s.reconcile(b) // One answer serves all its losses.
		}
	}
}

func (s *server) reconcile(b *board) {
	past := b.lostPast()
	if !s.tried(s.Queue.Reconcile(background, admin, b.id, fleet.ReconcileRequest{Releases: past.Releases, Transitions: past.Transitions})) {
		s.tried(s.Queue.Reconcile(background, admin, b.id, fleet.ReconcileRequest{})) // Only a ledger that is lost or went back takes a past.
	}
}

// advance does what the fleet's explanation of a board advises, and reports
// whether the board is where the last campaign wants it.
func (s *server) advance(b *board) bool {
	shown := must(s.Devices.Get(background, admin, b.id))
	status := *cmp.Or(shown.Status, new(protocol.Status))
	s.logf("the fleet says of %s: %s: %s", b.id, shown.Why.Code, shown.Why.Text)
	if b.tend(status); !b.link.idle() {
		return false
	}
	var last fleet.Campaign
	if campaigns := s.campaigns(); len(campaigns) > 0 {
		last = campaigns[0]
	}
	wanted := s.releases[0]
	if last.Kind == rollout.KindInstall && s.releaseOf(last.Spec.Bundle).health == sound {
		wanted = s.releaseOf(last.Spec.Bundle)
	}
	arrived := last.Kind != rollout.KindInstall || last.State.Ended() || b.runs(wanted)
	if arrived && b.atRest(status) && !b.link.hasNews() && status.Epoch == must(s.Authority.Trust(background, admin)).Epoch {
		return true
	}
	switch advice := shown.Why.Next; {
	case shown.Condition == rollout.ConditionForeign:
		s.handOver()
	case strings.Contains(advice, "retry") && gives(shown.Desired, last, wanted) &&
		s.tried(s.Campaigns.Retry(background, admin, last.Name, fleet.Subset{Devices: []statement.DeviceID{b.id}})):
	case advisesCampaign.MatchString(advice) || shown.Why.Code == reason.NoCampaign || shown.Why.Code == reason.WrongVersion:
		s.launch(wanted)
	}
	return false
}

// gives reports whether a device's assignment is to install this release as the campaign's own. A stepping stone is not
// retried: one that no campaign has rolled out carries no transition, and a hook that needs one refuses it every time.
func gives(assigned *fleet.Assignment, c fleet.Campaign, r *release) bool {
	return assigned != nil && assigned.Generation == c.Generation && assigned.Bundle != nil && assigned.Bundle.SHA256 == r.artifact.SHA256
}
