package rollout

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Candidate is a device that a new campaign would reach.
type Candidate struct {
	ID                  statement.DeviceID
	Version, Compatible string
	SeenAt              time.Time
	Unseen              bool
	// Hawkbit is set, for a preview, if a hawkBit client speaks for it.
	Hawkbit bool
	// Recalls are those among StoneRecalls whose scope it is in, and TakenFrom a campaign in which it has no result yet.
	Recalls   []ID
	TakenFrom ID

	// Propose sets the rest. Refusal is why it would be dropped.
	Wave       int
	Downgraded bool
	Refusal    *reason.Reason
}

// Proposal is a campaign before it is saved, with its devices in order of id.
type Proposal struct {
	Campaign   *Campaign
	Candidates []Candidate
	// Overrides are the recalls of campaigns that had its bundles.
	Overrides []*Campaign
}

// StoneRecalls lists the recalls that forbid a stepping stone of the campaign to some devices.
func (f *FleetState) StoneRecalls(c *Campaign) (recalls []*Campaign) {
	for _, recall := range f.Campaigns {
		named := func(bundle statement.Artifact) bool { return recall.Recall.names(bundle.SHA256) }
		if slices.ContainsFunc(c.Installs[:len(c.Installs)-1], func(stone Install) bool { return slices.ContainsFunc(stone.Bundles, named) }) {
			recalls = append(recalls, recall)
		}
	}
	return recalls
}

// Propose judges the devices of a planned campaign's Audience, given in order of id, and deals them into waves.
func (f *FleetState) Propose(planned *Campaign, candidates []Candidate, now time.Time) (Proposal, error) {
	c := planned.Clone()
	type kind struct{ version, compatible, recalls string }
	judged := map[kind]Candidate{}
	for i := range candidates {
		candidate := &candidates[i]
		key := kind{version: candidate.Version, compatible: candidate.Compatible}
		if len(candidate.Recalls) > 0 {
			key.recalls = fmt.Sprint(candidate.Recalls)
		}
		like, known := judged[key]
		if !known {
			like = f.judge(c, *candidate)
			judged[key] = like
		}
		candidate.Downgraded, candidate.Refusal = like.Downgraded, like.Refusal
	}
	waves, err := Deal(c.Spec, f.versionOf(c.Final().Bundles), candidates, now)
	c.Waves = make([]Wave, waves)
	return Proposal{Campaign: c, Candidates: candidates, Overrides: f.RecallsOf(c.Final().Bundles)}, err
}

// judge does for a candidate what Goal will do for the device.
func (f *FleetState) judge(c *Campaign, candidate Candidate) Candidate {
	install, refusal := f.nextInstall(c, candidate.Version, candidate.Compatible, func(stone digest.SHA256) *Campaign {
		for _, id := range candidate.Recalls {
			if f.Campaign(id).Recall.names(stone) {
				return f.Campaign(id)
			}
		}
		return nil
	})
	if refusal == nil && f.isDowngradeIn(c, candidate.Version, f.versionOf(install.Bundles)) {
		refusal = f.checkDowngrade(c, install, candidate.Version, candidate.Version)
		candidate.Downgraded = refusal == nil
	}
	candidate.Refusal = refusal
	return candidate
}

// Member is the candidate's first row in a campaign.
func (c Candidate) Member(campaign ID) Member {
	member := Member{Campaign: campaign, Device: c.ID, Wave: c.Wave, Progress: Pending}
	if c.Downgraded {
		member.From = c.Version
	}
	if c.Refusal != nil {
		member.Progress = Dropped
	}
	return member
}

// Count counts some candidates.
func (p Proposal) Count(pick func(Candidate) bool) (devices int) {
	for _, candidate := range p.Candidates {
		if pick(candidate) {
			devices++
		}
	}
	return devices
}

// Downgrades counts the devices that would go to a lower version.
func (p Proposal) Downgrades() int { return p.Count(func(c Candidate) bool { return c.Downgraded }) }

// ID is what a start names its preview by: its bundles with their recalls, its downgrades and, if it is closed, its devices.
func (p Proposal) ID() string {
	id := p.bundlesID() + "-" + strconv.Itoa(p.Downgrades())
	if p.Campaign.Spec.Closed {
		id += "-" + p.devicesID()
	}
	return id
}

// HasDevicesOf reports whether the candidates are the very devices of a closed campaign's preview.
func (p Proposal) HasDevicesOf(preview string) bool {
	return strings.HasSuffix(preview, "-"+p.devicesID())
}

func (p Proposal) devicesID() string {
	devices := sha256.New()
	for _, candidate := range p.Candidates {
		devices.Write([]byte(candidate.ID + "\n"))
	}
	return fmt.Sprintf("%x", devices.Sum(nil)[:8])
}

func (p Proposal) bundlesID() string {
	var said []string
	for _, install := range p.Campaign.Installs {
		said = append(said, fmt.Sprint(install.Bundles))
	}
	for _, recall := range p.Overrides {
		said = append(said, recall.Spec.Name)
	}
	return digest.Of([]byte(strings.Join(append(said, p.Campaign.Spec.Selector), "\n"))).Short()
}

// CheckPreview refuses a start that would do more than the preview that it names has shown.
func (p Proposal) CheckPreview(id string) error {
	parts := strings.Split(id, "-")
	counted, err := strconv.Atoi(parts[min(1, len(parts)-1)])
	switch stale := reason.Stale.Because; {
	case err != nil || len(parts) < 2:
		return reason.BadRequest.Because("%q is not the id of a preview", reason.Clip(id, 60)).Then("take it from a preview of this campaign")
	case parts[0] != p.bundlesID():
		return stale("the campaign's bundles or its selector are not those of the preview, or a bundle was recalled or reinstated since").Then("preview it again")
	case p.Downgrades() > counted:
		return stale("the preview counted %d devices that would be downgraded, and now there are %d", counted, p.Downgrades()).Then("preview it again")
	}
	return nil
}

// Warnings names what an operator may not expect of a proposal.
func (f *FleetState) Warnings(p Proposal, now time.Time) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warnOf := func(pick func(Candidate) bool, format string) {
		devices := p.Count(pick)
		warn(devices > 0, format, devices)
	}
	c, spec := p.Campaign, p.Campaign.Spec
	earlier := f.CampaignNamed(spec.Name)
	for _, recall := range p.Overrides {
		warn(c.within.Owns(recall), "This bundle was recalled by %s. The campaign overrides %s, and gives it out again.", recall.CreatedBy, recall.Spec.Name)
		warn(!c.within.Owns(recall), "This bundle was recalled by %s. This token cannot override %s, so the devices that it covers are dropped.", recall.CreatedBy, recall.Spec.Name)
	}
	warn(c.Gate != nil, "It gives nothing until a second person releases it.")
	for _, offered := range c.OfferedBundles() {
		bundle := f.Bundles[offered.SHA256]
		warn(bundle.Damage != "", "No device can fetch bundle %s until it is uploaded again: %s.", bundle.Title(), bundle.Damage)
		warn(bundle.Within != "" && bundle.Within != c.Within, "Bundle %s (%s) was added by %s, whose token is only for %s.", bundle.Title(), bundle.SHA256.Short(), bundle.AddedBy, bundle.Within)
	}
	warn(f.Freeze != nil, "The fleet is frozen, and starts no campaign until a handover.")
	warn(earlier != nil && earlier.Spec.Same(spec), "This campaign exists already, and creating it again changes nothing.")
	warn(earlier != nil && !earlier.Spec.Same(spec), "A campaign of this name exists with other settings.")
	warn(len(p.Candidates) == 0 && spec.Closed, "No device meets the selector.")
	warn(len(p.Candidates) == 0 && !spec.Closed, "No device meets the selector yet. Those that come to will get the bundle at once, without waves.")
	warnOf(func(d Candidate) bool { return d.Downgraded }, "Devices that run a higher version, and will be downgraded: %d.")
	warnOf(func(d Candidate) bool { return d.Refusal != nil }, "Devices that will be dropped, for a recalled stepping stone or a higher version that from_versions leaves out: %d.")
	warnOf(func(d Candidate) bool { return d.Unseen }, "Devices that have never checked in: %d. Their wave waits for them, unless the quorum is below 100%%.")
	warnOf(func(d Candidate) bool {
		return !d.Unseen && d.Refusal == nil && !slices.ContainsFunc(c.Installs, func(install Install) bool { return install.admits(d.Version) })
	}, "Devices that run none of from_versions and have no stepping stone: %d. They will hold.")
	warn(spec.CountWritten, "In this campaign, %s.", countsWritten)
	warnOf(func(d Candidate) bool { return d.Hawkbit && d.Version == "" && !spec.CountWritten },
		"hawkBit devices that report no version: %d. They end in doubt unless the new image reports one, or the campaign counts them once written.")
	warnOf(func(d Candidate) bool { return d.Hawkbit && spec.Transition != "" }, "hawkBit devices, whose hooks are not told the transition: %d.")
	canaries := p.Count(func(d Candidate) bool { return d.Wave == 1 })
	warn(canaries < spec.Canaries, "Only %d of the %d canaries could be found among the devices heard in the last day.", canaries, spec.Canaries)
	warn(f.Bundles[c.Final().Bundles[0].SHA256].Compatible == "", "The bundle names no compatible, so devices of other products are not left out.")
	warn(!spec.NotAfter.IsZero() && spec.NotAfter.Before(now), "Its time to install (not after) has passed, so no device will install it.")
	taken := map[ID]int{}
	for _, candidate := range p.Candidates {
		taken[candidate.TakenFrom]++
	}
	for _, id := range slices.Sorted(maps.Keys(taken)) {
		if other := f.Campaign(id); other != nil && other != earlier {
			warn(true, "It supersedes campaign %s, which is %s. Devices affected: %d.", other.Spec.Name, other.State, taken[id])
		}
	}
	return warnings
}

// Scope is the selector of the devices that the campaign or the recall is about.
func (c *Campaign) Scope() Selector { return c.selector }
