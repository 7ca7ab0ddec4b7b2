package service

import (
	"context"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// reportJob is a write that a device asks for: a report or an enrolment.
type reportJob struct {
	id statement.DeviceID
	// apply fails the whole batch with its error. A refusal of the one device is no such error.
	apply func(*change) error
}

func (s *core) saveReports(ctx context.Context, jobs []*reportJob) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if err := c.load(convertAll(jobs, func(job *reportJob) statement.DeviceID { return job.id })...); err != nil {
			return err
		}
		for _, job := range jobs {
			if err := job.apply(c); err != nil {
				return err
			}
		}
		return nil
	})
}

// report answers only after the commit, so a device never forgets what the database has not got.
func (l Link) report(ctx context.Context, in protocol.CheckIn) (*protocol.Reply, error) {
	if err := rollout.CheckReport(l.id, in.Report); err != nil {
		return nil, err
	}
	var (
		reply   protocol.Reply
		refusal error
	)
	if err := l.saveReport(ctx, &reportJob{l.id, func(c *change) error {
		if refusal = deviceOf(c.records[l.id]).CheckCredential(l.credential); refusal != nil {
			return nil //nolint:nilerr // The rest of the batch goes on.
		}
		r := c.records[l.id]
		// A key that came by file was taken on a voucher, and the secret outranks that.
		if r.ReportKey == "" || r.Carried != nil {
			r.ReportKey = l.shown.ReportKey()
		}
		err := c.applyReport(r, in.Report.Proof, func() rollout.ReportResult {
			return c.state.ApplyReport(r.Device, in.State, *in.Report, c.randomText(), c.now)
		})
		reply = protocol.Reply{Challenge: r.Challenge, Cursor: r.Cursor, Foreign: r.Foreign, LedgerBehind: r.LedgerBehind()}
		return err
	}}); err != nil {
		return nil, err
	}
	switch {
	case refusal != nil:
		return nil, refusal
	case reply.Challenge != "":
		return &reply, nil
	}
	a := &answering{reportID: in.State}
	if err := l.answer(ctx, a); err != nil {
		return nil, err
	}
	reply.Hold, reply.Deliveries = a.reply.Hold, a.reply.Deliveries
	return &reply, nil
}

// applyReport draws all that follows from a report, which take puts into the device.
func (c *change) applyReport(r *store.Record, proof protocol.Proof, take func() rollout.ReportResult) error {
	last, ran, heardBefore := r.Report, r.Running, r.SeenAt
	result := take()
	c.state.NoteLedgerLoss(r.Device, last)
	for _, entry := range result.Entries {
		r.Events = append(r.Events, deviceEvent(entry, c.now))
	}
	if result.WentBack != nil {
		c.addEvent(rollout.ByPolicy, r, reason.DeviceBehind.Because("%s", result.WentBack.Text))
	}
	if result.Clipped != nil {
		c.addEvent(rollout.ByPolicy, r, result.Clipped)
	}
	if result.NewProof {
		finding, err := c.examine(r, c.state.VerifyProof(proof))
		if err != nil {
			return err
		}
		if c.state.ApplyFinding(r.Device, finding) {
			c.addEvent(rollout.ByPolicy, r, reason.RestoreProven.Because("the device holds %s, which the database does not know", finding.Ahead))
		}
	}
	// Only now are all the assignments there that its attempts may name.
	if !result.Challenged {
		c.noteReport(r, last, result.Entries, ran, heardBefore)
	}
	return nil
}

// noteReport adds to the history what a new report shows. last, ran and heardBefore are from before it.
func (c *change) noteReport(r *store.Record, last *protocol.Report, entries []protocol.LogEntry, ran rollout.Run, heardBefore time.Time) {
	r.NoteRuns(last)
	r.News = append(r.News, c.state.HistoryNews(r.Device, last, entries, c.now)...)
	if change, changed := r.ChangeSince(ran, heardBefore); changed {
		r.Changes = append(r.Changes, change)
	}
}

// examine compares what a device has brought with the database, and freezes the fleet if that proves a restore.
func (c *change) examine(r *store.Record, proof rollout.VerifiedProof) (finding rollout.Finding, err error) {
	owner, known := r, proof.Mark == nil || c.state.Gave(r.Device, proof)
	if !known {
		if known, err = c.tx.Issued(proof.Digest); err != nil {
			return finding, err
		}
	}
	if !known {
		if owner, err = c.ownerOf(proof, r); err != nil {
			return finding, err
		}
		known = c.state.Gave(deviceOf(owner), proof)
	}
	if finding = c.state.CompareProof(proof, deviceOf(owner), known, c.now); c.state.RequiresFreeze(finding) {
		err = c.freeze(c.state.FrozenByProof(finding, r.ID, c.now))
	}
	return finding, err
}

// ownerOf returns the device that a proof's mark was signed for, with all its rows, or nil. It need not be the one that brought it.
func (c *change) ownerOf(proof rollout.VerifiedProof, bringer *store.Record) (*store.Record, error) {
	owner := bringer
	if proof.Device != bringer.ID {
		records, err := store.Records(c.tx, proof.Device)
		if owner = records[proof.Device]; owner == nil {
			return nil, err
		}
	}
	return owner, store.LoadAllRows(c.tx, owner)
}
