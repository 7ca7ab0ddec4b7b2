package rollout

import (
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// AuthorityState is the authority's own state.
type AuthorityState struct {
	Trust statement.Trust `json:"trust"`
	// Past lists the epochs from which a handover leads on.
	Past []PastEpoch `json:"past,omitempty"`
	// Proven lists the epochs that the database had forgotten, until they have a handover too.
	Proven []statement.Trust `json:"proven,omitempty"`
	Freeze *Freeze           `json:"freeze,omitempty"`
	// LastAtFreeze is the last campaign that the database had at its last freeze.
	LastAtFreeze ID          `json:"snapshot,omitzero"`
	Assumptions  Assumptions `json:"assumptions,omitzero"`
	Settings     Settings    `json:"settings,omitzero"`
	// Outages are the last few, oldest first.
	Outages []Outage `json:"outages,omitempty"`
	// Reserved is the highest generation of schema 1, which kept no record of what it gave to whom.
	Reserved statement.Generation `json:"reserved,omitzero"`
}

// PastEpoch is an epoch that devices are to leave.
type PastEpoch struct {
	// Trust has no keys if only devices' word spoke for the epoch.
	Trust statement.Trust `json:"trust"`
	// Own is whether this database spoke in the epoch, of campaigns up to UpTo.
	Own  bool `json:"own,omitzero"`
	UpTo ID   `json:"up_to,omitzero"`
	// Handover is the signed statement that leads to Next.
	Handover string          `json:"handover"`
	Next     statement.Epoch `json:"next"`
	// Others are further handovers from an unchecked epoch, to Next or a later one. Its devices get them all.
	Others []string `json:"others,omitempty"`
}

// rootUnknown reports whether the epoch's root key is not known, so that its devices may reject Handover.
func (p *PastEpoch) rootUnknown() bool { return len(p.Trust.RootKeys) == 0 }

// EpochStatus is how an epoch relates to the fleet's.
type EpochStatus string

// The standings of an epoch.
const (
	EpochCurrent EpochStatus = "current"
	// EpochRetired means that handovers lead from it to the current one.
	EpochRetired EpochStatus = "retired"
	// EpochProven means that the authority signed for it and the database had forgotten.
	EpochProven EpochStatus = "proven"
	// EpochClaimed means that only devices' word speaks for it.
	EpochClaimed EpochStatus = "claimed"
)

// EpochStatus places a domain.
func (a *AuthorityState) EpochStatus(domain statement.Domain) EpochStatus {
	switch {
	case domain == a.Trust.Domain:
		return EpochCurrent
	case a.past(domain) != nil:
		return EpochRetired
	case slices.ContainsFunc(a.Proven, func(trust statement.Trust) bool { return trust.Domain == domain }):
		return EpochProven
	}
	return EpochClaimed
}

// Domain is the authority's domain of this epoch.
func (a *AuthorityState) Domain(epoch statement.Epoch) statement.Domain {
	return statement.Domain{Authority: a.Trust.Authority, Epoch: epoch}
}

func (a *AuthorityState) past(domain statement.Domain) *PastEpoch {
	if i := slices.IndexFunc(a.Past, func(past PastEpoch) bool { return past.Trust.Domain == domain }); i >= 0 {
		return &a.Past[i]
	}
	return nil
}

// FleetState is everything that is not about one device. It is small enough for each
// replica to hold, and is never changed once it is shared.
type FleetState struct {
	AuthorityState
	// Campaigns are in order of id, from 1 with no gaps.
	Campaigns []*Campaign
	Bundles   map[digest.SHA256]Bundle

	// viewer is the scope that SeenFrom made this copy for.
	viewer Selector
}

// Campaign returns the campaign with this id, or nil.
func (f *FleetState) Campaign(id ID) *Campaign {
	if id < 1 || id > f.LastCampaign() {
		return nil
	}
	return f.Campaigns[id-1]
}

// LastCampaign is the id of the newest campaign.
func (f *FleetState) LastCampaign() ID { return ID(len(f.Campaigns)) }

// InProgress lists the campaigns that are running, paused or halted, oldest first.
func (f *FleetState) InProgress() (ids []ID) {
	for _, c := range f.Campaigns {
		if c.InProgress() {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// Generation is the highest that any campaign has taken, with its tombstone. It does
// not restart with an epoch, so that a campaign can outlive a key rotation.
func (f *FleetState) Generation() statement.Generation {
	if last := f.Campaign(f.LastCampaign()); last != nil {
		return last.Generation + 1
	}
	return 0
}

// ParseSelectors completes a state that was read from a database. It spares itself what an earlier one has parsed.
func (f *FleetState) ParseSelectors(earlier *FleetState) (err error) {
	for _, c := range f.Campaigns {
		if same := earlier.Campaign(c.ID); same != nil && same.Spec.Selector == c.Spec.Selector && same.Within == c.Within {
			c.selector, c.within = same.selector, same.within
		} else if c.selector, err = parseSelector(c.Spec.Selector); err != nil {
			return err
		} else if c.within, err = parseSelector(c.Within); err != nil {
			return err
		}
	}
	return nil
}

// CampaignNamed returns the campaign with this name, or nil.
func (f *FleetState) CampaignNamed(name string) *Campaign {
	if i := slices.IndexFunc(f.Campaigns, func(c *Campaign) bool { return c.Spec.Name == name }); i >= 0 {
		return f.Campaigns[i]
	}
	return nil
}
