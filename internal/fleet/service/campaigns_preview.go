package service

import (
	"cmp"
	"context"
	"math"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const sampleSize = 20

// Preview says whom Create would reach now. It changes nothing but to remember the devices of a closed campaign.
func (s Campaigns) Preview(ctx context.Context, by fleet.Operator, asked fleet.Spec) (fleet.Preview, error) {
	preview, err := readAs(ctx, s.core, by, readInScope, func(v view) (none fleet.Preview, err error) {
		spec, err := v.normalise(asked)
		if err != nil {
			return none, err
		}
		planned, err := v.plan(spec)
		if err != nil {
			return none, err
		}
		p, err := v.propose(planned, "")
		if err != nil {
			return none, err
		}
		err = cmp.Or(v.noteTaken(p.Candidates), v.noteHawkbit(p.Candidates))
		return v.presentProposal(p), err
	})
	if mayStart := requireToChange(by, operateInScope) == nil; err != nil || !preview.Spec.Closed || !mayStart {
		return preview, err
	}
	return writeAs(ctx, s.core, by, operateInScope, func(c *change) (fleet.Preview, error) {
		return preview, c.tx.SavePreview(preview.ID, convertAll(preview.Members, func(m fleet.PreviewMember) statement.DeviceID { return m.ID }), c.now)
	})
}

// propose finds a campaign's devices. A closed one that names its preview takes no others than that showed.
func (v view) propose(planned *rollout.Campaign, preview string) (none rollout.Proposal, err error) {
	candidates, err := v.tx.Candidates(v.state.Audience(planned))
	if err != nil {
		return none, err
	}
	if planned.Spec.Among != "" {
		among, err := v.among(planned.Spec.Among, "")
		if err != nil {
			return none, err
		}
		candidates = onlyAmong(candidates, among)
	}
	if preview != "" && planned.Spec.Closed {
		if candidates, err = v.onlyPreviewed(rollout.Proposal{Campaign: planned, Candidates: candidates}, preview); err != nil {
			return none, err
		}
	}
	for _, recall := range v.state.StoneRecalls(planned) {
		inScope, err := v.tx.Candidates(recall.Scope())
		if err != nil {
			return none, err
		}
		for _, each := range inScope {
			if candidate := findCandidate(candidates, each.ID); candidate != nil {
				candidate.Recalls = append(candidate.Recalls, recall.ID)
			}
		}
	}
	return v.state.Propose(planned, candidates, v.now)
}

func (v view) onlyPreviewed(p rollout.Proposal, preview string) ([]rollout.Candidate, error) {
	previewed, found, err := v.tx.Preview(preview)
	switch {
	case err != nil:
		return nil, err
	case !found && !p.HasDevicesOf(preview):
		return nil, reason.Stale.Because("the devices are not those of preview %s, whose list the fleet does not have", reason.Clip(preview, 60)).Then("preview it again")
	}
	if !found {
		return p.Candidates, nil
	}
	return onlyAmong(p.Candidates, previewed), nil
}

// onlyAmong takes ids that are in order.
func onlyAmong(candidates []rollout.Candidate, ids []statement.DeviceID) []rollout.Candidate {
	return slices.DeleteFunc(candidates, func(c rollout.Candidate) bool {
		_, among := slices.BinarySearch(ids, c.ID)
		return !among
	})
}

func findCandidate(candidates []rollout.Candidate, id statement.DeviceID) *rollout.Candidate {
	if i, found := slices.BinarySearchFunc(candidates, id, func(c rollout.Candidate, id statement.DeviceID) int { return cmp.Compare(c.ID, id) }); found {
		return &candidates[i]
	}
	return nil
}

func (v view) noteHawkbit(candidates []rollout.Candidate) error {
	ids, err := v.tx.FindDevices(store.DeviceFilter{Selector: rollout.Selector{{Key: rollout.ClientLabel, Values: []string{rollout.HawkbitAgent}}}}, "", math.MaxInt32)
	for _, id := range ids {
		if candidate := findCandidate(candidates, id); candidate != nil {
			candidate.Hawkbit = true
		}
	}
	return err
}

// noteTaken names, for each candidate, the newest campaign in progress in which it has no result yet.
func (v view) noteTaken(candidates []rollout.Candidate) error {
	for _, c := range v.state.Campaigns {
		filter := store.MemberFilter{Campaign: c.ID, Progress: append(rollout.InFlight(), rollout.Pending, rollout.Queued)}
		for after := statement.DeviceID(""); c.Kind == rollout.KindInstall && c.InProgress(); {
			members, err := v.tx.Members(filter, after, listedAtOnce)
			if err != nil {
				return err
			}
			for _, member := range members {
				if candidate := findCandidate(candidates, member.Device); candidate != nil && candidate.Refusal == nil {
					candidate.TakenFrom = c.ID
				}
			}
			if len(members) < listedAtOnce {
				break
			}
			after = members[len(members)-1].Device
		}
	}
	return nil
}

func (v view) presentProposal(p rollout.Proposal) fleet.Preview {
	preview := fleet.Preview{
		ID: p.ID(), Spec: apiSpec(p.Campaign.Spec), Bundles: v.bundles(p.Campaign.Final().Bundles), Devices: len(p.Candidates),
		Versions: countVersions(p.Candidates), Warnings: v.state.Warnings(p, v.now), Members: make([]fleet.PreviewMember, len(p.Candidates)),
		Downgraded: p.Downgrades(),
		Dropped:    p.Count(func(c rollout.Candidate) bool { return c.Refusal != nil }),
		Taken:      p.Count(func(c rollout.Candidate) bool { return c.TakenFrom != 0 }),
	}
	if len(p.Candidates) > 0 {
		preview.Waves = make([]int, len(p.Campaign.Waves))
	}
	for i, c := range p.Candidates {
		member := fleet.PreviewMember{ID: c.ID, Wave: c.Wave, Version: c.Version, Compatible: c.Compatible, Downgraded: c.Downgraded}
		if c.Refusal != nil {
			member.Dropped = c.Refusal.Text
		}
		if c.TakenFrom != 0 {
			member.TakenFrom = v.state.Campaign(c.TakenFrom).Spec.Name
		}
		if preview.Waves[c.Wave-1]++; c.Wave == 1 && len(preview.Sample) < sampleSize {
			preview.Sample = append(preview.Sample, c.ID)
		}
		preview.Members[i] = member
	}
	return preview
}

func countVersions(candidates []rollout.Candidate) (counts []fleet.VersionCount) {
	byVersion := map[string]int{}
	for _, candidate := range candidates {
		byVersion[candidate.Version]++
	}
	for version, devices := range byVersion {
		counts = append(counts, fleet.VersionCount{Version: version, Devices: devices})
	}
	slices.SortFunc(counts, func(a, b fleet.VersionCount) int {
		return cmp.Or(cmp.Compare(b.Devices, a.Devices), cmp.Compare(a.Version, b.Version))
	})
	return counts
}
