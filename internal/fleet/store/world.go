package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
)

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
}

// Authority returns nil if the database holds no fleet yet.
func (t *Tx) Authority() *Authority {
	if found := documents[*Authority](t, "SELECT doc FROM authority"); len(found) > 0 {
		return found[0]
	}
	return nil
}

// SaveAuthority replaces the authority.
func (t *Tx) SaveAuthority(authority Authority) {
	t.insert("authority (id, doc)", "ON CONFLICT (id) DO UPDATE SET doc = excluded.doc", []any{1, t.encode(authority)})
}

// FleetState reads the campaigns and bundles of a fleet.
func (t *Tx) FleetState(fleet rollout.AuthorityState) *rollout.FleetState {
	world := &rollout.FleetState{
		AuthorityState: fleet, Bundles: map[digest.SHA256]rollout.Bundle{},
		Campaigns: documents[*rollout.Campaign](t, "SELECT doc FROM campaigns ORDER BY id"),
	}
	for _, bundle := range documents[rollout.Bundle](t, "SELECT doc FROM bundles") {
		world.Bundles[bundle.SHA256] = bundle
	}
	return world
}

// SaveCampaign adds or replaces a campaign.
func (t *Tx) SaveCampaign(c *rollout.Campaign) {
	t.insert("campaigns (id, doc)", "ON CONFLICT (id) DO UPDATE SET doc = excluded.doc", []any{c.ID, t.encode(c)})
}

// SaveBundle adds or replaces what is known of a bundle.
func (t *Tx) SaveBundle(bundle rollout.Bundle) {
	t.insert("bundles (sha256, doc)", "ON CONFLICT (sha256) DO UPDATE SET doc = excluded.doc", []any{bundle.SHA256, t.encode(bundle)})
}

// Issued reports whether a reconcile statement with this digest was ever ordered.
func (t *Tx) Issued(sum digest.SHA256) bool {
	return len(column[string](t, "SELECT digest FROM issued WHERE digest = ?", sum)) > 0
}
