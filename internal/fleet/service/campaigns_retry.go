package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// Retry allows one more attempt to some devices or, a batch at a time, to all that have failed or have stopped fetching.
func (s Campaigns) Retry(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	job := retryJob{Subset: subset}
	for {
		more, err := onCampaign(ctx, s.core, by, operateInScope, name, job.nextBatch)
		if err != nil || !more {
			return job.retried, cmp.Or(err, repeated(subset.Seen, job.retried.Unchanged))
		}
	}
}

// retryJob is a retry between its batches.
type retryJob struct {
	fleet.Subset
	after   statement.DeviceID
	retried fleet.Affected
}

func (j *retryJob) nextBatch(c *change, campaign *rollout.Campaign) (more bool, err error) {
	all, err := c.tx.Tallies(campaign.ID)
	tallies := all[campaign.ID]
	if err == nil && j.after == "" {
		err = cmp.Or(campaign.CheckSeen(rollout.Seen(j.Seen), tallies), campaign.CheckFailures(j.Failures, tallies))
	}
	if err := cmp.Or(err, campaign.CheckLive("retried")); err != nil {
		return false, err
	}
	room := campaign.Room(tallies)
	if len(j.Devices) > 0 {
		return false, c.eachNamed(campaign, j.Devices, func(r *store.Record) error { return j.retry(c, campaign, r, &room) })
	}
	ids, err := c.narrowed().membersAt(campaign, j.after, jobBatch, rollout.Failed, rollout.Silent, rollout.InDoubt, rollout.Accepted)
	if err != nil {
		return false, err
	}
	countReached(&j.retried, false, fmt.Sprintf("campaign %s has no failed device to retry", campaign.Spec.Name))
	err = c.eachNamed(campaign, ids, func(r *store.Record) error {
		j.after = r.ID
		if member, _ := r.Member(campaign.ID); !member.Progress.IsFailure() && !r.HasStoppedFetching(campaign) {
			return nil
		}
		// Nobody asked for one that cannot be retried.
		if refusal := j.retry(c, campaign, r, &room); refusal != nil {
			countReached(&j.retried, false, "none of its failed devices can be retried: "+refusal.Error())
		}
		return nil
	})
	if act := "retried by " + c.by; j.retried.Devices > 0 && campaign.LastAct != act {
		campaign.LastAct = act
		c.putCampaign(campaign)
	}
	return len(ids) == jobBatch, err
}

func (j *retryJob) retry(c *change, campaign *rollout.Campaign, r *store.Record, room *int) error {
	if err := r.CheckAttempt(campaign, j.Attempt); err != nil {
		return err
	}
	isNew, err := c.state.RetryMember(r.Device, campaign, *room, c.now)
	if err != nil {
		return err
	}
	if countReached(&j.retried, isNew, campaign.WhoRetried(r.Device)); isNew {
		if !r.HasStoppedFetching(campaign) { // That one is in flight already.
			*room--
		}
		c.remember(r, rollout.Act{Deed: rollout.DeedRetried, Campaign: campaign.ID})
		c.note(r, "device.retry", "campaign %s may make one more attempt", campaign.Spec.Name)
	}
	return nil
}

func (v view) membersAt(campaign *rollout.Campaign, after statement.DeviceID, limit int, steps ...rollout.Progress) ([]statement.DeviceID, error) {
	members, err := v.tx.Members(store.MemberFilter{Campaign: campaign.ID, Progress: steps}, after, limit)
	return devicesOf(members), err
}

// MayRetry reports whether Retry might reach a device. It looks at one page of failures, and takes more than that for a yes.
func (s Campaigns) MayRetry(ctx context.Context, by fleet.Operator, name string) (bool, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (bool, error) {
		campaign, err := v.campaignNamed(name)
		if err != nil {
			return false, err
		}
		needs, err := v.tx.Needs()
		cannotFetch := func(need rollout.Need) bool {
			return need.Campaign == campaign.ID && need.Kind == rollout.NeedUnfetchable
		}
		if err != nil || slices.ContainsFunc(needs, cannotFetch) {
			return err == nil, err
		}
		ids, err := v.membersAt(campaign, "", fleet.DefaultPageSize+1, rollout.Failed, rollout.Silent, rollout.InDoubt)
		if err != nil || len(ids) > fleet.DefaultPageSize {
			return err == nil, err
		}
		records, err := v.records(ids...)
		return err == nil && slices.ContainsFunc(ids, func(id statement.DeviceID) bool { return v.state.MayRetry(records[id].Device, campaign, v.now) }), err
	})
}
