package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/scenario"
)

// This file is what the fleet's operator can do, who has only the service's API.
// Each action reports whether the fleet has taken it, and then tells the checkers of itself.

func (s *server) act(line scenario.Line) bool {
	if s.down {
		return false
	}
	s.refresh()
	switch step := line.Step.(type) {
	case scenario.BackUp:
		s.backUp()
	case scenario.Restore:
		s.restore(step)
	case scenario.Outage:
		s.outage(step)
	case scenario.HandOver:
		s.handOver()
	case scenario.Visit:
		s.attend()
	default:
		defer s.changed()
		return s.steer(line)
	}
	return true
}

func (s *server) steer(line scenario.Line) bool {
	switch step := line.Step.(type) {
	case scenario.Label:
		return s.label(line.Device, step.Site)
	case scenario.Register:
		return s.register(s.release(step.Version), step.FirstBoardOnly)
	case scenario.Preview:
		return s.preview(scenario.Start(step))
	case scenario.Start:
		return s.startCampaign(step)
	case scenario.Pause:
		return s.pause(step.Campaign)
	case scenario.Resume:
		return s.resume(step)
	case scenario.Advance:
		return s.advanceTo(step.Campaign, step.Wave)
	case scenario.Cancel:
		return s.cancel(step.Campaign, step.Device)
	case scenario.Approve:
		return s.approve(step.Campaign, step.Device)
	case scenario.Retry:
		return step.Device != "" && s.retry(step.Campaign, step.Device)
	case scenario.Recall:
		return s.recallCampaign(step.Campaign, recallWith(step.Fallback, step.ReuseSlot))
	case scenario.RecallBundle:
		if step.FirstBoardOnly {
			return s.recallBundle(string(s.release(step.Version).artifact.SHA256), recallWith(step.Fallback, step.ReuseSlot))
		}
		return s.recallBundle(step.Version, recallWith(step.Fallback, step.ReuseSlot))
	case scenario.Reinstate:
		return s.reinstate(step.Version)
	}
	return s.refuse("%q needs a device before it", line)
}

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

// did follows an action that the checkers have been told of.
func (s *server) did(action, subject string) bool {
	s.logf("the operator: %s %s", action, subject)
	s.changed()
	return true
}

func (s *server) label(device, site string) bool {
	if !s.accepted(s.Devices.Import(background, admin, strings.NewReader(fmt.Sprintf("id,site\n%s,%s\n", device, site)))) {
		return false
	}
	s.truth.Labelled(device, site)
	return s.did("label", device+" "+site)
}

func (s *server) pause(name string) bool {
	if !s.accepted(s.Campaigns.Pause(background, admin, name, fleet.Seen{})) {
		return false
	}
	s.truth.Paused(name)
	return s.did("pause", name)
}

func (s *server) resume(step scenario.Resume) bool {
	var request fleet.ResumeRequest
	if step.Named {
		request.Failures = &step.Failures
	}
	if !s.accepted(s.Campaigns.Resume(background, admin, step.Campaign, request)) {
		return false
	}
	s.truth.Resumed(step.Campaign, request.Failures)
	return s.did("resume", step.Campaign)
}

func (s *server) advanceTo(name string, wave int) bool {
	if !s.accepted(s.Campaigns.Advance(background, admin, name, fleet.AdvanceRequest{Wave: wave})) {
		return false
	}
	s.truth.Advanced(name, wave)
	return s.did("advance", name)
}

// only is one device or, if that is empty, the whole campaign.
func only(device string) fleet.Subset {
	if device == "" {
		return fleet.Subset{}
	}
	return fleet.Subset{Devices: []statement.DeviceID{statement.DeviceID(device)}}
}

func (s *server) cancel(name, device string) bool {
	if !s.accepted(s.Campaigns.Cancel(background, admin, name, only(device))) {
		return false
	}
	s.truth.Cancelled(name, device)
	return s.did("cancel", name+" "+device)
}

func (s *server) approve(name, device string) bool {
	if !s.accepted(s.Campaigns.Approve(background, admin, name, only(device))) {
		return false
	}
	s.truth.Approved(name, device)
	return s.did("approve", name+" "+device)
}

func (s *server) retry(name, device string) bool {
	if !s.accepted(s.Campaigns.Retry(background, admin, name, only(device))) {
		return false
	}
	s.truth.Retried(name, device)
	return s.did("retry", name+" "+device)
}

// recallWith takes the version of a fallback, which may be empty.
func recallWith(fallback string, reuseSlot bool) (request fleet.RecallRequest) {
	if request.Fallback = digest.SHA256(fallback); reuseSlot {
		request.ReuseSlot = &reuseSlot
	}
	return request
}

func (s *server) recallCampaign(name string, request fleet.RecallRequest) bool {
	c, err := s.Campaigns.Recall(background, admin, name, request)
	if !s.accepted(c, err) {
		return false
	}
	recall := must(s.Campaigns.Get(background, admin, fmt.Sprint(cmp.Or(c.RecalledBy, c.ID)))) // A recall takes only new options.
	s.truth.RecalledCampaign(recall.Name, name, namesOf(recall.Fallback))
	return s.did("recall", name+" with the fallback "+string(request.Fallback))
}

func (s *server) recallBundle(bundle string, request fleet.RecallRequest) bool {
	recall, err := s.Bundles.Recall(background, admin, bundle, fleet.BundleRecallRequest{Reason: "it is bad", RecallRequest: request})
	if !s.accepted(recall, err) {
		return false
	}
	s.truth.RecalledBundles(recall.Name, namesOf(recall.Bundles), namesOf(recall.Fallback))
	return s.did("recall-bundle", bundle+" with the fallback "+string(request.Fallback))
}

func (s *server) reinstate(version string) bool {
	page, err := s.Bundles.Reinstate(background, admin, version)
	if !s.accepted(page, err) {
		return false
	}
	s.truth.Reinstated(namesOf(page.Items))
	return s.did("reinstate", version)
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
