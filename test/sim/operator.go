package sim

import (
	"fmt"
	"regexp"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file is the fleet's operator. The server refuses much of what they try
// during the storm, as in a freeze; they then try again at a later visit.

var advisesCampaign = regexp.MustCompile(`(a|new|another) campaign|higher generation`)

func (s *server) launch(r *release) {
	if s.backup.rows == nil || s.oneIn(2) {
		s.backup = s.clone()
	}
	if s.fleet.Freeze != nil {
		return
	}
	spec := must(rollout.Spec{
		Name: fmt.Sprint("campaign-", len(s.serials)+1), Bundle: r.artifact.SHA256, Selector: "all", Waves: []int{50, 100},
		Attempts: 1 + s.random.IntN(3), Approval: s.storming && s.oneIn(12), Transition: r.transition(),
	}.Normalise())
	var ids []statement.DeviceID
	for _, b := range s.boards {
		ids = append(ids, b.id)
	}
	waves := rollout.AssignWaves(spec, ids)
	c := must(s.fleet.Plan(spec, len(waves), "the operator", s.wall()))
	for i, wave := range waves {
		for _, id := range wave {
			s.rows[id].targets[c.ID] = rollout.Member{Campaign: c.ID, Device: id, Wave: i + 1, Progress: rollout.Pending}
		}
	}
	s.add(c)
}

func (s *server) add(c *rollout.Campaign) {
	s.logf("the operator starts %s as generation %d", c.Spec.Name, c.Final().Generation)
	s.fleet.Campaigns, s.serials[c.Spec.Name] = append(s.fleet.Campaigns, c), len(s.serials)+1
	s.settle()
}

func (s *server) cancel() {
	c := s.fleet.Campaign(s.fleet.LastCampaign())
	switch {
	case c == nil || s.fleet.Freeze != nil || c.State.Ended():
	case c.Kind == rollout.KindRecall || s.oneIn(2):
		c.Cancel("the operator")
		s.settle()
	default:
		s.count("recall")
		for _, r := range s.rows {
			r.Rematch = true
		}
		s.add(must(s.fleet.Recall(c, "", "the operator", s.wall())))
	}
}

func (s *server) handOver() {
	var reported []statement.Domain
	for _, b := range s.boards {
		status := s.rows[b.id].Status()
		reported = append(reported, statement.Domain{Authority: status.Authority, Epoch: status.Epoch})
	}
	draft := s.fleet.Draft(s.newEpoch(), reported)
	var signed []string
	for _, from := range draft.From {
		signed = append(signed, s.sign(statement.Handover{From: from, To: draft.To, Scope: statement.Scope{All: true}}).compact)
	}
	s.fleet.AuthorityState = must(s.fleet.HandOver(draft, signed))
	s.settle()
}

// restore is pawl-fleet restore, or else a database that went back unannounced.
func (s *server) restore() {
	if s.database = s.backup.clone(); s.oneIn(2) {
		s.freeze(s.fleet.Frozen(rollout.Freeze{Since: s.wall(), Reason: *reason.RestoreProven.Because("restored by command")}))
	}
	for _, b := range s.boards {
		b.link.changed()
	}
}

func (s *server) attend() (current bool) {
	defer s.settle()
	if s.fleet.Freeze != nil {
		s.handOver()
		return false
	}
	current = true
	for _, c := range s.fleet.Campaigns {
		if c.Approved = true; !c.State.IsActive() && !c.State.Ended() {
			must(0, c.Resume(s.tallies(c)))
			current = false
		}
	}
	for _, b := range s.boards {
		s.answer(b, s.rows[b.id])
		current = s.advance(b, s.rows[b.id]) && current
	}
	return current
}

// answer works through a board's part of the queue.
func (s *server) answer(b *board, r *row) {
	for _, item := range r.Questions() {
		ruling := statement.Resolution{By: "the operator", Reason: "looked"}
		var known bool
		switch {
		case item.AnsweredBy != "" || item.State == "planned":
		case item.Question == rollout.QuestionClaim:
			_ = r.Admit(item.Key, s.wall()) // Admitting one claim drops the others.
		case item.Question == rollout.QuestionEffect:
			if ruling.Verdict, known = b.verdictOnEffect(item.Key); known {
				must(0, s.fleet.Resolve(&r.Device, item.Question, item.Key, ruling))
			}
		case item.Question == rollout.QuestionAttempt:
			ruling.Verdict = b.verdictOnAttempt(statement.AttemptID(item.Key))
			must(0, s.fleet.Resolve(&r.Device, item.Question, item.Key, ruling))
		default:
			_ = s.fleet.Reconcile(&r.Device, r.targets, rollout.LedgerPast{Releases: s.lostPast().Releases, Transitions: s.lostPast().Transitions}, "the operator") // One answer serves all its losses.
		}
	}
}

// advance does what the fleet's explanation of a board advises, and reports
// whether the board is where the last campaign wants it.
func (s *server) advance(b *board, r *row) bool {
	last, status := s.fleet.Campaign(s.fleet.LastCampaign()), r.Status()
	var upcoming rollout.Member
	if last != nil && r.targets[last.ID].Progress == rollout.Pending {
		upcoming = r.targets[last.ID]
	}
	why := s.fleet.Explain(&r.Device, r.target(), upcoming)
	s.logf("the fleet says of %s: %s: %s", b.id, why.Code, why.Text)
	if b.tend(status); !b.link.idle() {
		return false
	}
	wanted := s.releases[0]
	if last != nil && last.Kind == rollout.KindInstall && s.releaseOf(last.Spec.Bundle).health == sound {
		wanted = s.releaseOf(last.Spec.Bundle)
	}
	takenBack := last == nil || last.State.Ended() || last.Kind == rollout.KindRecall
	if b.atRest(status) && len(s.news(r)) == 0 && status.Epoch == s.fleet.Trust.Epoch && (takenBack || b.runs(wanted)) {
		return true
	}
	c := s.fleet.Campaign(r.Campaign)
	switch advice := why.Next; {
	case r.Foreign:
		s.handOver()
	case strings.Contains(advice, "retry") && c == last && !c.State.Ended() && s.releaseFor(c, r.target()) == wanted && s.retry(r):
	case advisesCampaign.MatchString(advice) || why.Code == reason.NoCampaign:
		s.launch(wanted)
	}
	return false
}

func (s *server) retry(r *row) bool {
	_, err := s.fleet.RetryMember(&r.Device, r.target())
	return err == nil
}
