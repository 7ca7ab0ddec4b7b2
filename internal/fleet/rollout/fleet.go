package rollout

import (
	"slices"
	"sort"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Fleet is the authority's own state.
type Fleet struct {
	Trust statement.Trust `json:"trust"`
	// Past lists the epochs from which a handover leads on.
	Past []PastEpoch `json:"past,omitempty"`
	// Proven lists the epochs that the database had forgotten, until they have a handover too.
	Proven []statement.Trust `json:"proven,omitempty"`
	Freeze *Freeze           `json:"freeze,omitempty"`
	// Snapshot is the last campaign that the database had at its last freeze.
	Snapshot ID `json:"snapshot,omitzero"`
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

// unchecked reports whether the epoch's root key is not known, so that its devices may reject Handover.
func (p *PastEpoch) unchecked() bool { return len(p.Trust.RootKeys) == 0 }

// Freeze is why and since when a server issues nothing.
type Freeze struct {
	Since time.Time `json:"since"`
	reason.Reason
	// Device brought the proof. It is empty after a restore or a rebuild by command.
	Device statement.DeviceID `json:"device,omitempty"`
}

// Standing is how an epoch relates to the fleet's.
type Standing string

// The standings of an epoch.
const (
	Current Standing = "current"
	// Retired means that handovers lead from it to the current one.
	Retired Standing = "retired"
	// Proven means that the authority signed for it and the database had forgotten.
	Proven Standing = "proven"
	// Claimed means that only devices' word speaks for it.
	Claimed Standing = "claimed"
)

// Standing places a domain.
func (f *Fleet) Standing(domain statement.Domain) Standing {
	switch {
	case domain == f.Trust.Domain:
		return Current
	case f.past(domain) != nil:
		return Retired
	case slices.ContainsFunc(f.Proven, func(trust statement.Trust) bool { return trust.Domain == domain }):
		return Proven
	}
	return Claimed
}

// Domain is the authority's domain of this epoch.
func (f *Fleet) Domain(epoch statement.Epoch) statement.Domain {
	return statement.Domain{Authority: f.Trust.Authority, Epoch: epoch}
}

func (f *Fleet) past(domain statement.Domain) *PastEpoch {
	if i := slices.IndexFunc(f.Past, func(past PastEpoch) bool { return past.Trust.Domain == domain }); i >= 0 {
		return &f.Past[i]
	}
	return nil
}

// CheckThawed refuses whatever would issue a statement during a freeze.
func (f *Fleet) CheckThawed() error {
	if f.Freeze == nil {
		return nil
	}
	return reason.FleetFrozen.Because("the fleet is frozen since %s: %s", f.Freeze.Since.Format(time.RFC3339), f.Freeze.Text)
}

// Bundle is a bundle that the fleet can name in an intent.
type Bundle struct {
	statement.Artifact
	Name       string `json:"name,omitempty"`
	Version    string `json:"version,omitempty"`
	Compatible string `json:"compatible,omitempty"`
	// URL is empty for a bundle that the server itself serves.
	URL     string    `json:"url,omitempty"`
	AddedBy string    `json:"added_by"`
	AddedAt time.Time `json:"added_at"`
}

// World is everything that is not about one device. It is small enough for each
// replica to hold, and is never changed once it is shared.
type World struct {
	Fleet
	// Campaigns are in order of id, from 1 with no gaps.
	Campaigns []*Campaign
	Bundles   map[digest.SHA256]Bundle
}

// Campaign returns the campaign with this id, or nil.
func (w *World) Campaign(id ID) *Campaign {
	if id < 1 || id > w.Last() {
		return nil
	}
	return w.Campaigns[id-1]
}

// Last is the id of the newest campaign.
func (w *World) Last() ID { return ID(len(w.Campaigns)) }

// Generation is the highest that any campaign has taken. It does not restart
// with an epoch, so that a campaign can outlive a key rotation.
func (w *World) Generation() statement.Generation {
	if last := w.Campaign(w.Last()); last != nil {
		return last.Tombstone()
	}
	return 0
}

// Owner returns the campaign that took a generation of an epoch, or nil.
func (w *World) Owner(epoch statement.Epoch, generation statement.Generation) *Campaign {
	upTo := w.Last()
	if epoch != w.Trust.Epoch {
		past := w.past(w.Domain(epoch))
		if past == nil {
			return nil
		}
		upTo = min(past.UpTo, upTo)
	}
	i := sort.Search(int(upTo), func(i int) bool { return w.Campaigns[i].Tombstone() >= generation })
	if generation == 0 || i == int(upTo) {
		return nil
	}
	return w.Campaigns[i]
}
