package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pawl/internal/wire/statement"
)

// Candidate is a device that a new campaign would reach.
type Candidate struct {
	ID       statement.DeviceID
	Version  string
	Unseen   bool
	Campaign ID
}

// Proposal is a campaign before it is saved, with its devices.
type Proposal struct {
	Campaign   *Campaign
	Candidates []Candidate
	Waves      [][]statement.DeviceID
}

// Propose plans a campaign for the devices of its Audience, given in order of id.
func (f *FleetState) Propose(spec Spec, candidates []Candidate, by string, now time.Time) (Proposal, error) {
	var known, unseen []statement.DeviceID
	for _, candidate := range candidates {
		if candidate.Unseen {
			unseen = append(unseen, candidate.ID)
		} else {
			known = append(known, candidate.ID)
		}
	}
	waves := assignKnownFirst(spec, known, unseen)
	c, err := f.Plan(spec, len(waves), by, now)
	return Proposal{Campaign: c, Candidates: candidates, Waves: waves}, err
}

// Warnings names what an operator may not expect of a proposal.
func (f *FleetState) Warnings(p Proposal, now time.Time) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	spec := p.Campaign.Spec
	unseen, stranded, superseded := 0, 0, map[ID]int{}
	for _, candidate := range p.Candidates {
		if candidate.Unseen {
			unseen++
		} else if !p.Campaign.admits(candidate.Version) {
			stranded++
		}
		if c := f.Campaign(candidate.Campaign); c != nil && c.InProgress() {
			superseded[c.ID]++
		}
	}
	earlier := f.CampaignNamed(spec.Name)
	warn(f.Freeze != nil, "The fleet is frozen, and starts no campaign until a handover.")
	warn(earlier != nil && earlier.Spec.Same(spec), "This campaign exists already, and creating it again changes nothing.")
	warn(earlier != nil && !earlier.Spec.Same(spec), "A campaign of this name exists with other settings.")
	warn(len(p.Candidates) == 0 && spec.Closed, "No device meets the selector.")
	warn(len(p.Candidates) == 0 && !spec.Closed, "No device meets the selector yet. Those that come to will get the bundle at once, without waves.")
	warn(unseen > 0, "Devices that have never checked in: %d. Their wave waits for them, unless the quorum is below 100%%.", unseen)
	warn(stranded > 0, "Devices that run none of from_versions and have no stepping stone: %d. They will hold.", stranded)
	warn(f.Bundles[spec.Bundle].Compatible == "", "The bundle names no compatible, so devices of other products are not left out.")
	warn(!spec.NotAfter.IsZero() && spec.NotAfter.Before(now), "not_after has passed, so no device will install it.")
	for _, id := range slices.Sorted(maps.Keys(superseded)) {
		c := f.Campaign(id)
		warn(c != earlier, "It supersedes campaign %s, which is %s. Devices affected: %d.", c.Spec.Name, c.State, superseded[id])
	}
	return warnings
}
