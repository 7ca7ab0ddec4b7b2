package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// StateTx holds all that is not about one device.
type StateTx interface {
	// Authority is zero if the database holds no fleet yet.
	Authority() (Authority, error)
	SaveAuthority(Authority) error
	// Campaigns are in order of id.
	Campaigns() ([]*rollout.Campaign, error)
	// SaveCampaign adds or replaces one.
	SaveCampaign(*rollout.Campaign) error
	// Bundles are in order of digest.
	Bundles() ([]rollout.Bundle, error)
	// SaveBundle adds or replaces what is known of one.
	SaveBundle(rollout.Bundle) error
}

// Authority is the fleet's own state with its secrets.
type Authority struct {
	State rollout.AuthorityState `json:"fleet"`
	// SigningKey is PEM. It is empty between a rebuild and its handover.
	SigningKey string `json:"signing_key,omitempty"`
	// Draft is the handover that waits for the root key, and DraftKey the signing key of its epoch.
	Draft    *rollout.Draft `json:"draft,omitempty"`
	DraftKey string         `json:"draft_key,omitempty"`
	// IsBackup is set in a backup, so that a server which opens one knows it.
	IsBackup   bool      `json:"is_backup,omitzero"`
	BackedUpAt time.Time `json:"backed_up_at,omitzero"`
	// Restores counts the freezes, to tell the tokens from before the last.
	Restores int `json:"restores,omitzero"`
}

// Exists reports whether the database holds a fleet.
func (a Authority) Exists() bool { return a.State.Trust.Epoch != "" }

// ErrNoFleet refuses a database that must hold a fleet, and does not.
var ErrNoFleet = reason.BadDatabase.Because("the database holds no fleet").Then("check --data and --database")

// MarkAsBackup is the write that makes a copy of a database a backup of this time.
func MarkAsBackup(now time.Time) func(Tx) error {
	return func(tx Tx) error {
		authority, err := tx.Authority()
		if err != nil {
			return err
		}
		if !authority.Exists() {
			return ErrNoFleet
		}
		authority.IsBackup, authority.BackedUpAt = true, now.UTC().Truncate(time.Second)
		return tx.SaveAuthority(authority)
	}
}

// LoadState reads the authority, and the state that package rollout decides from. earlier is the last that the caller read.
func LoadState(tx StateTx, earlier *rollout.FleetState) (Authority, *rollout.FleetState, error) {
	authority, err := tx.Authority()
	if err != nil {
		return Authority{}, nil, err
	}
	campaigns, err := tx.Campaigns()
	if err != nil {
		return Authority{}, nil, err
	}
	bundles, err := tx.Bundles()
	if err != nil {
		return Authority{}, nil, err
	}
	state := &rollout.FleetState{AuthorityState: authority.State, Campaigns: campaigns, Bundles: map[digest.SHA256]rollout.Bundle{}}
	for _, bundle := range bundles {
		state.Bundles[bundle.SHA256] = bundle
	}
	return authority, state, state.ParseSelectors(earlier)
}
