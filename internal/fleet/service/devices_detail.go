package service

import (
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func (v view) device(r *store.Record, goal rollout.Goal) fleet.Device {
	status := r.Status()
	device := fleet.Device{
		ID: r.ID, Labels: r.Labels(), Condition: r.Condition(), Version: status.Observed.Version, Compatible: r.Compatible(),
		Epoch: status.Epoch, Campaign: v.state.Concern(r.Device, goal, v.now).Member.Campaign, SeenAt: r.SeenAt, Online: r.Online(v.now),
		Data: status.Data,
	}
	switch last, doubts := r.LastAttempt(), status.Ledger.Attention; {
	case goal.Stranded != nil:
		device.Note = goal.Stranded.Text
	case status.Hold != nil && goal.Action == rollout.ActionHold && strings.Contains(*status.Hold, goal.Why.Text): // It repeats the fleet's words.
		device.Note = goal.Why.Text
	case status.Hold != nil && status.HoldCode != reason.BudgetSpent:
		device.Note = *status.Hold
	case len(doubts) > 0:
		device.Note = doubts[0].Text
	case goal.Refusal != nil && r.ActiveAttempt() == nil:
		device.Note = goal.Refusal.Text
	case last != nil:
		device.Note = last.Text
	}
	return device
}

func (v view) detail(id statement.DeviceID) (detail fleet.DeviceDetail, err error) {
	v.state = v.state.SeenFrom(v.scope) // A change has loaded the device, which its own report may have taken out of the scope since.
	r, err := v.find(id)
	if err != nil {
		return detail, err
	}
	queue, err := v.tx.QueueOf(id)
	if err != nil {
		return detail, err
	}
	goal := v.state.Goal(r.Device, v.now)
	detail = fleet.DeviceDetail{
		Device: v.device(r, goal), Goal: goal.Action, Why: *v.state.Explain(r.Device, goal, v.now), Active: r.ActiveAttempt(),
		Desired: v.assignment(v.state.Concern(r.Device, goal, v.now)), Upcoming: v.assignment(v.state.Upcoming(r.Device, goal, v.now)),
		Queue: convertAll(queue, apiQueueItem), AssignedLabels: r.AssignedLabels, Fingerprint: r.Fingerprint(), EnrolledAt: r.EnrolledAt, Hawkbit: hawkbitClientOf(r),
	}
	for _, assigned := range []*fleet.Assignment{detail.Desired, detail.Upcoming} {
		if assigned != nil {
			assigned.Retryable = v.state.MayRetry(r.Device, v.state.Campaign(assigned.Campaign), v.now)
		}
	}
	for _, a := range slices.Backward(r.Acts) {
		if a.Question != "" {
			detail.Answers = append(detail.Answers, fleet.Answer{Question: a.Question, Key: a.Key, Name: a.Name, Dispatch: a.Dispatch, Deed: a.Deed, By: a.By, At: a.At, Text: a.String()})
		}
	}
	if r.Report != nil {
		detail.Status, detail.Agent = new(r.Report.Status), r.Report.Agent
		detail.Status.Attempts = slices.Clone(detail.Status.Attempts)
		for i, attempt := range detail.Status.Attempts {
			detail.Status.Attempts[i].State = rollout.ShownState(attempt)
		}
	}
	return detail, nil
}

func (v view) assignment(concern rollout.Concern) *fleet.Assignment {
	member := concern.Member
	c := v.state.Campaign(member.Campaign)
	if c == nil {
		return nil
	}
	return &fleet.Assignment{
		Campaign: c.ID, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Wave: member.Wave, Progress: c.Shown(member.Wave, member.Progress),
		Generation: concern.Generation, Bundle: v.bundle(concern.Bundle), SlotVersion: concern.SlotVersion, Stops: c.Stops, TakenOut: member.Cancelled,
		OutOfReach: !v.scope.Owns(c),
	}
}

// member presents a device in a campaign.
func (v view) member(c *rollout.Campaign, m rollout.Member, r *store.Record) fleet.Member {
	goal := v.state.Goal(r.Device, v.now)
	member := fleet.Member{Device: v.device(r, goal), Wave: m.Wave, Progress: c.Shown(m.Wave, m.Progress)}
	member.CountsWritten = c.Spec.CountWritten && member.Progress == rollout.Succeeded
	if left := c.WhyLeft(r.Device, m); left != nil {
		member.Why = left
	} else if c.Kind == rollout.KindRecall {
		member.Bundle = r.WayBack(c.ID, goal)
		member.Why = goal.Stranded
	} else if goal.RefusedBy == c.ID {
		member.Why = goal.Refusal
	}
	return member
}
