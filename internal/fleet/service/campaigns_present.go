package service

import (
	"cmp"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

const (
	// failuresNamed is how many devices a recall names that it cannot take back.
	failuresNamed = 5
	causesShown   = 20
)

func (v view) campaign(id rollout.ID) (fleet.Campaign, error) {
	campaigns, err := v.narrowed().present(id)
	if err != nil {
		return fleet.Campaign{}, err
	}
	if campaigns[0].Total.Failed == 0 {
		return campaigns[0], nil
	}
	causes, err := store.CountFailures(v.tx, id)
	campaigns[0].Causes = convertAll(causes[:min(len(causes), causesShown)], apiCause)
	return campaigns[0], err
}

func apiCause(count store.Count[string]) fleet.Cause {
	failure := rollout.Failure(count.Name)
	code, text := failure.Reason()
	return fleet.Cause{ID: failure.ID(), Code: code, Reason: text, Devices: count.Devices}
}

// failureWith finds a campaign's cause by its id. It is empty if that is.
func (v view) failureWith(campaign rollout.ID, id string) (rollout.Failure, error) {
	if id == "" {
		return "", nil
	}
	causes, err := store.CountFailures(v.tx, campaign)
	for _, count := range causes {
		if failure := rollout.Failure(count.Name); failure.ID() == id {
			return failure, err
		}
	}
	return "", cmp.Or[error](err, reason.NotFound.Because("no device of the campaign fails for cause %q now", reason.Clip(id, 60)).Then("look at the campaign's causes again"))
}

// settledCampaign presents a campaign as the change leaves it.
func (c *change) settledCampaign(id rollout.ID) (fleet.Campaign, error) {
	if err := c.stepCampaigns(); err != nil {
		return fleet.Campaign{}, err
	}
	return c.campaign(id)
}

func (v view) present(ids ...rollout.ID) (campaigns []fleet.Campaign, err error) {
	tallies, err := v.tx.Tallies(ids...)
	if err != nil {
		return nil, err
	}
	unheld, err := store.CountUnheld(v.tx)
	if err != nil {
		return nil, err
	}
	unlinked, err := store.CountUnlinked(v.tx)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		c, standing := v.state.Campaign(id), rollout.Standing{Tallies: tallies[id], Unheld: unheld[id], Unlinked: unlinked[id]}
		if c.Kind == rollout.KindRecall && standing.Tallies.Total().Failures() > 0 {
			failed, err := v.tx.Members(store.MemberFilter{Campaign: id, Progress: rollout.Failures()}, "", failuresNamed)
			if err != nil {
				return nil, err
			}
			standing.Failed = devicesOf(failed)
		}
		campaigns = append(campaigns, v.presentOne(c, standing))
	}
	return campaigns, nil
}

func (v view) presentOne(c *rollout.Campaign, standing rollout.Standing) fleet.Campaign {
	campaign := fleet.Campaign{
		ID: c.ID, Generation: c.Generation, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Why: *c.Why(standing), Spec: apiSpec(c.Spec),
		RecalledBy: c.RecalledBy, Approved: c.Approved, ApprovedBy: c.ApprovedBy, BudgetWaivedBy: c.BudgetWaivedBy, Unheld: standing.Unheld, CreatedBy: c.CreatedBy, CreatedAt: c.CreatedAt,
	}
	campaign.Stops, campaign.Within, campaign.AwaitsRelease = c.Stops, c.Within, c.AwaitsRelease()
	if c.Gate != nil {
		campaign.ReleasedBy, campaign.ReleasedAt = c.Gate.ReleasedBy, c.Gate.ReleasedAt
	}
	if recall := c.Recall; recall != nil {
		campaign.Recalls, campaign.Reason, campaign.Reinstated = recall.Campaign, recall.Reason, recall.IsLifted()
		campaign.Bundles, campaign.Fallback, campaign.ReuseSlot = v.bundles(recall.Bundles), v.bundles(recall.Fallback), recall.ReuseSlot
	} else {
		campaign.Bundles = v.bundles(c.Final().Bundles)
		campaign.Bundle = &campaign.Bundles[0]
	}
	total := rollout.Counts{}
	for i, wave := range c.Waves {
		counts := rollout.Counts{}
		for progress, devices := range standing.Tallies[i+1] {
			counts[c.Shown(i+1, progress)] += devices
			total[c.Shown(i+1, progress)] += devices
		}
		campaign.Waves = append(campaign.Waves, fleet.Wave{Number: i + 1, OpenedAt: wave.OpenedAt, Tally: tallyOf(counts)})
	}
	campaign.Total = tallyOf(total)
	return campaign
}

func tallyOf(counts rollout.Counts) fleet.Tally {
	all := 0
	for _, devices := range counts {
		all += devices
	}
	return fleet.Tally{
		Devices: all, Pending: counts[rollout.Pending], Underway: counts.Sum(rollout.InFlight()...),
		Succeeded: counts[rollout.Succeeded], Failed: counts.Failures(), Dropped: counts[rollout.Dropped], Progress: counts,
	}
}
