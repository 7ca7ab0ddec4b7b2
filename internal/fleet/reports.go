package fleet

import (
	"context"
	"crypto/rand"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// reportJob is a write that a device asks for: a report or an enrolment.
type reportJob struct {
	id statement.DeviceID
	// take may run more than once. What it changes is saved even if it refuses.
	take    func(*change) (refusal error)
	refusal error
}

func (s *Service) forDevice(ctx context.Context, id statement.DeviceID, take func(*change) error) error {
	job := &reportJob{id: id, take: take}
	if err := s.reports.submit(ctx, job); err != nil {
		return err
	}
	return job.refusal
}

func (s *Service) takeReports(ctx context.Context, jobs []*reportJob) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		ids := make([]statement.DeviceID, len(jobs))
		for i, job := range jobs {
			ids[i] = job.id
		}
		c.load(ids...)
		for _, job := range jobs {
			job.refusal = job.take(c)
		}
		return nil
	})
}

// report answers only after the commit, so a device never forgets what the database has not got.
func (l Link) report(ctx context.Context, in protocol.CheckIn) (*protocol.Reply, error) {
	if err := rollout.CheckReport(l.id, in.Report); err != nil {
		return nil, err
	}
	reply := new(protocol.Reply)
	err := l.service.forDevice(ctx, l.id, func(c *change) error {
		r := c.records[l.id]
		if r == nil {
			return l.refusal(nil)
		}
		if err := r.CheckCredential(l.credential); err != nil {
			return err
		}
		c.absorb(r, in)
		*reply = protocol.Reply{Challenge: r.Challenge, Cursor: r.Cursor}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if reply.Challenge != "" {
		return reply, nil
	}
	_, news, err := l.news(ctx, in.State)
	if news != nil {
		reply.Deliveries = news.Deliveries
	}
	return reply, err
}

func (c *change) absorb(r *store.Record, in protocol.CheckIn) {
	absorbed := c.world.ApplyReport(r.Device, in.State, *in.Report, rand.Text(), c.now)
	if absorbed.Challenged {
		return
	}
	for _, entry := range absorbed.Entries {
		r.Events = append(r.Events, Event{At: c.now, DeviceTime: entry.Time, FromDevice: true, Entry: entry.Entry, Repeats: entry.Repeats})
	}
	if absorbed.WentBack != nil {
		c.tell(rollout.ByPolicy, r, reason.DeviceBehind.Because("%s", absorbed.WentBack.Text))
	}
	c.tx.LoadMembers(absorbed.Affected, r)
	if !absorbed.NewProof {
		return
	}
	if finding := c.examine(r, c.world.VerifyProof(in.Report.Proof)); c.world.ApplyFinding(r.Device, r.Members, finding) {
		c.tell(rollout.ByPolicy, r, reason.RestoreProven.Because("the device holds %s, which the database does not know", finding.Ahead))
	}
}

// examine compares what a device has brought with the database, and freezes the fleet if that proves a restore.
func (c *change) examine(r *store.Record, attested rollout.VerifiedProof) rollout.Finding {
	var target rollout.Member
	switch {
	case attested.Campaign == 0:
	case attested.Device == r.ID:
		c.tx.LoadMembers([]rollout.ID{attested.Campaign}, r)
		target = r.Members[attested.Campaign]
	default:
		target = c.tx.Member(attested.Campaign, attested.Device)
	}
	issued := attested.Mark != nil && attested.Mark.Kind == statement.KindReconcile && c.tx.Issued(attested.Digest)
	finding := c.world.CompareProof(attested, target, issued)
	if c.world.RequiresFreeze(finding) {
		c.freeze(c.world.FrozenByProof(finding, r.ID, c.now))
	}
	return finding
}
