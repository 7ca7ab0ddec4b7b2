package service

import (
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (v view) device(r *store.Record) fleet.Device {
	status := r.Status()
	device := fleet.Device{
		ID: r.ID, Labels: r.Labels(), Condition: r.Condition(), Version: status.Observed.Version, Compatible: status.Observed.Compatible,
		Epoch: status.Epoch, Campaign: r.Campaign, SeenAt: r.SeenAt, Online: r.Online(v.now),
	}
	switch last, doubts := r.LastAttempt(), status.Ledger.Attention; {
	case status.Hold != nil:
		device.Note = *status.Hold
	case len(doubts) > 0:
		device.Note = doubts[0].Text
	case last != nil:
		device.Note = last.Text
	}
	return device
}

func (v view) detail(id statement.DeviceID) (detail fleet.DeviceDetail, err error) {
	r, err := v.find(id)
	if err != nil {
		return detail, err
	}
	if err := store.LoadMembers(v.tx, v.state.CampaignsAbove(r.Device), r); err != nil {
		return detail, err
	}
	queue, err := v.tx.QueueOf(id)
	if err != nil {
		return detail, err
	}
	upcoming := v.state.Upcoming(r.Device, r.Members)
	detail = fleet.DeviceDetail{
		Device: v.device(r), Why: *v.state.Explain(r.Device, r.Member(), upcoming), Active: r.ActiveAttempt(),
		Desired: v.assignment(r, r.Member()), Upcoming: v.assignment(r, upcoming),
		Queue: convertAll(queue, apiQueueItem), AssignedLabels: r.AssignedLabels, Fingerprint: r.Fingerprint(), EnrolledAt: r.EnrolledAt,
	}
	if r.Report != nil {
		detail.Status, detail.Agent = &r.Report.Status, r.Report.Agent
	}
	return detail, nil
}

func (v view) assignment(r *store.Record, member rollout.Member) *fleet.Assignment {
	c := v.state.Campaign(member.Campaign)
	if c == nil {
		return nil
	}
	due := v.state.DueGeneration(c, v.state.Position(r.Device, member))
	return &fleet.Assignment{
		Campaign: c.ID, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Wave: member.Wave, Progress: member.Progress,
		Generation: due, Bundle: v.bundle(c.Intent(v.state.Trust.Domain, due, member).Artifact.SHA256),
	}
}
