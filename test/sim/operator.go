package sim

import (
	"fmt"
	"net/http"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// This file is what the fleet's operator can do, who has only the service's API.
// Each action tells the checkers of itself if the fleet has taken it.

// accepted reports whether the service did as the operator asked. It may refuse, as in a freeze, but not fail.
func (s *server) accepted(_ any, err error) bool {
	if err == nil {
		return true
	}
	if fleet.StatusOf(reason.Of(err).Code) >= http.StatusInternalServerError {
		panic(err)
	}
	s.logf("the fleet refuses: %v", err)
	return false
}

// preview returns the start of a campaign, which may come a while later.
func (s *server) preview(spec fleet.Spec, selector oracle.Selector, named bool) (start func()) {
	s.launched++
	spec.Name, spec.Selector = fmt.Sprint("campaign-", s.launched), spell(selector)
	var seen fleet.Preview
	if named {
		seen, _ = s.Campaigns.Preview(background, admin, spec) // The start is then refused too, or names nothing.
		spec.Preview = seen.ID
	}
	return func() {
		s.logf("the operator starts %+v", spec)
		c, err := s.Campaigns.Create(background, admin, spec)
		if !s.accepted(c, err) {
			return
		}
		campaign := asked(spec, selector, c.Bundles)
		for _, member := range seen.Members {
			if spec.Closed {
				campaign.Previewed = append(campaign.Previewed, string(member.ID))
			}
		}
		s.truth.Started(campaign)
		if s.changed(); spec.Preview != "" {
			s.truth.StartedAsPreviewed(spec.Name, seen.Downgraded)
		}
	}
}

// did follows an action that the checkers have been told of.
func (s *server) did(action, subject string) {
	s.tally[action]++
	s.logf("the operator: %s %s", action, subject)
	s.changed()
}

func (s *server) pause(name string) {
	if s.accepted(s.Campaigns.Pause(background, admin, name)) {
		s.truth.Paused(name)
		s.did("pause", name)
	}
}

func (s *server) resume(name string, failures *int) {
	if s.accepted(s.Campaigns.Resume(background, admin, name, fleet.ResumeRequest{Failures: failures})) {
		s.truth.Resumed(name, failures)
		s.did("resume", name)
	}
}

func (s *server) advance(name string, wave int) {
	if s.accepted(s.Campaigns.Advance(background, admin, name, fleet.AdvanceRequest{Wave: wave})) {
		s.truth.Advanced(name, wave)
		s.did("advance", name)
	}
}

// only is one device or, if that is empty, the whole campaign.
func only(id statement.DeviceID) fleet.Subset {
	if id == "" {
		return fleet.Subset{}
	}
	return fleet.Subset{Devices: []statement.DeviceID{id}}
}

func (s *server) cancelFor(name string, id statement.DeviceID) {
	if s.accepted(s.Campaigns.Cancel(background, admin, name, only(id))) {
		s.truth.Cancelled(name, string(id))
		s.did("campaign cancel", name+" "+string(id))
	}
}

func (s *server) approve(name string, id statement.DeviceID) {
	if s.accepted(s.Campaigns.Approve(background, admin, name, only(id))) {
		s.truth.Approved(name, string(id))
		s.did("approve", name+" "+string(id))
	}
}

func (s *server) retry(name string, id statement.DeviceID) (accepted bool) {
	if accepted = s.accepted(s.Campaigns.Retry(background, admin, name, only(id))); accepted {
		s.truth.Retried(name, string(id))
		s.did("retry", name+" "+string(id))
	}
	return accepted
}

// recallCampaign and recallBundle take the version of a fallback, which may be empty.
func (s *server) recallCampaign(name, fallback string) {
	c, err := s.Campaigns.Recall(background, admin, name, fleet.RecallRequest{Fallback: digest.SHA256(fallback)})
	switch {
	case !s.accepted(c, err):
	case c.RecalledBy == 0: // It named a recall, which only takes the fallback.
		s.truth.RecalledBundles(name, nil, namesOf(c.Fallback))
		s.did("campaign recall", name+" with the fallback "+fallback)
	default:
		recall := must(s.Campaigns.Get(background, admin, fmt.Sprint(c.RecalledBy)))
		s.truth.RecalledCampaign(recall.Name, name, namesOf(recall.Fallback))
		s.did("campaign recall", name+" with the fallback "+fallback)
	}
}

func (s *server) recallBundle(bundle, fallback string) {
	request := fleet.BundleRecallRequest{Reason: "it is bad", RecallRequest: fleet.RecallRequest{Fallback: digest.SHA256(fallback)}}
	if recall, err := s.Bundles.Recall(background, admin, bundle, request); s.accepted(recall, err) {
		s.truth.RecalledBundles(recall.Name, namesOf(recall.Bundles), namesOf(recall.Fallback))
		s.did("bundle recall", bundle+" with the fallback "+fallback)
	}
}

func (s *server) reinstate(version string) {
	if page, err := s.Bundles.Reinstate(background, admin, version); s.accepted(page, err) {
		s.truth.Reinstated(namesOf(page.Items))
		s.did("reinstate", version)
	}
}

func (s *server) handOver() {
	draft := must(s.Authority.DraftHandover(background, admin, fleet.DraftRequest{}))
	to := must(statement.ParseTrust("the draft", []byte(draft.To)))
	if !slices.ContainsFunc(s.epochs, func(known statement.Trust) bool { return known.Epoch == to.Epoch }) {
		s.epochs = append(s.epochs, to)
	}
	var signed fleet.SignedHandovers
	for _, from := range draft.From {
		signed.Statements = append(signed.Statements, s.sign(statement.Handover{From: from, To: to, Scope: statement.Scope{All: true}}).compact)
	}
	must(s.Authority.CompleteHandover(background, admin, signed))
	s.truth.HandedOver()
	s.changed()
}
