package service

import (
	"cmp"
	"context"
	"crypto"
	"io"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Authority is the fleet's keys and epochs: its start, its freezes and its handovers.
type Authority struct{ *core }

// Keys are what a new fleet starts with.
type Keys struct {
	Trust      statement.Trust
	SigningKey crypto.Signer
	// AdminSecret is the first token's. Without one, Bootstrap makes it.
	AdminSecret string
	// BeforeCommit can save the secret that Bootstrap has made, so that no crash loses it.
	BeforeCommit func(secret string) error
}

// Bootstrap starts a fleet in an empty database, and returns its first admin token. In
// any other it does nothing and returns nil. Of replicas that start together, one calls getKeys.
func (s Authority) Bootstrap(ctx context.Context, getKeys func() (Keys, error)) (admin *fleet.Token, err error) {
	if s.replica.current.Load().authority.Exists() {
		return nil, nil
	}
	err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if c.authority.Exists() {
			return nil
		}
		keys, err := getKeys()
		if err != nil {
			return err
		}
		if !authority.Lists(keys.Trust.SigningKeys, keys.SigningKey) {
			return reason.BadTrust.Because("the trust file does not list the signing key")
		}
		key, err := authority.EncodeKey(keys.SigningKey)
		if err != nil {
			return err
		}
		c.putAuthority(store.Authority{State: rollout.AuthorityState{Trust: keys.Trust}, SigningKey: string(key)})
		c.audit("fleet.create", keys.Trust.String(), "")
		token, err := c.createToken(fleet.TokenRequest{Name: "admin", Role: fleet.Admin, Secret: keys.AdminSecret})
		if admin = &token; err == nil && keys.BeforeCommit != nil {
			err = keys.BeforeCommit(token.Secret)
		}
		return cmp.Or(err, c.tx.SaveListenedAt(c.now))
	})
	return admin, err
}

// Rebuilt is the result of a rebuild.
type Rebuilt struct {
	Devices int           `json:"devices"`
	Skipped fleet.Skipped `json:"skipped"`
	Admin   fleet.Token   `json:"admin"`
}

// Rebuild starts a frozen fleet in an empty database, for devices whose own is lost.
// Only the trust's root keys must be right: devices name their epochs themselves.
func (s Authority) Rebuild(ctx context.Context, trust statement.Trust, csv io.Reader) (rebuilt Rebuilt, err error) {
	list, err := devicelist.Read(csv)
	if err != nil {
		return rebuilt, err
	}
	err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if c.authority.Exists() {
			return reason.WrongState.Because("the database already holds fleet %s", c.state.Trust.Domain).Then("rebuild into an empty one")
		}
		if err := c.freeze(rollout.AuthorityState{Trust: trust, Freeze: &rollout.Freeze{
			Since: c.now, Reason: *reason.FleetFrozen.Because("the database was rebuilt from a list of devices, and knows nothing that they were told"),
		}}); err != nil {
			return err
		}
		// One commit, since half a fleet could not be rebuilt again. It has no campaign to stop.
		imported := fleet.Imported{Labels: list.Keys()}
		for rows := range slices.Chunk(list.Rows, jobBatch) {
			if imported, err = c.importBatch(imported, list, rows, rollout.RebuiltDevice); err != nil {
				return err
			}
		}
		rebuilt.Devices, rebuilt.Skipped = imported.Added, list.Skipped
		rebuilt.Admin, err = c.createAdmin()
		return err
	})
	return rebuilt, err
}

// Trust is the content of the trust file for new devices.
func (s Authority) Trust(ctx context.Context, by fleet.Operator) (statement.Trust, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (statement.Trust, error) { return v.state.Trust, nil })
}

// freezeIfBackup also makes the replica's first read.
func (s *core) freezeIfBackup(ctx context.Context) error {
	if err := s.catchUp(ctx); err != nil || !s.replica.current.Load().authority.IsBackup {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		// A freeze in the backup is an earlier one, which the lost database may have ended with its draft.
		c.authority.IsBackup, c.ownState().Freeze = false, nil
		why := reason.FleetFrozen.Because("the database was restored from a backup of %s", c.authority.BackedUpAt.Format(time.RFC3339))
		return c.freeze(c.state.Frozen(rollout.Freeze{Since: c.now, Reason: *why}))
	})
}

// freeze takes a state that Frozen or FrozenByProof made.
func (c *change) freeze(frozen rollout.AuthorityState) error {
	next := c.authority
	next.State = frozen
	if c.state.Freeze == nil {
		// The lost database may have completed this draft, and signed in its epoch.
		next.Draft, next.DraftKey = nil, ""
		next.Restores++
		c.auditAs(rollout.ByPolicy, "fleet.freeze", frozen.Trust.String(), "%s", frozen.Freeze.Text)
	}
	c.putAuthority(next)
	tallies, err := c.tx.Tallies(convertAll(c.state.Campaigns, func(campaign *rollout.Campaign) rollout.ID { return campaign.ID })...)
	for _, paused := range c.state.PausedByFreeze(tallies) {
		c.putCampaign(paused)
	}
	return err
}
