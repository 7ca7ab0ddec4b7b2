package fleet

import (
	"context"
	"crypto"
	"reflect"

	"github.com/go-jose/go-jose/v4"

	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// freeze takes a state that Frozen or FrozenByProof made.
func (c *change) freeze(frozen rollout.AuthorityState) {
	next, first := c.authority, c.world.Freeze == nil
	next.State = frozen
	if first {
		// The lost database may have completed this draft, and spoken in its epoch.
		next.Draft, next.DraftKey = nil, ""
		c.auditAs(rollout.ByPolicy, "fleet.freeze", frozen.Trust.String(), "%s", frozen.Freeze.Text)
	}
	c.putAuthority(next)
	for _, paused := range c.world.PausedByFreeze() {
		c.putCampaign(paused)
	}
}

// Review sums up what devices hold.
func (s *Service) Review(ctx context.Context, by Operator) (Review, error) {
	return look(ctx, s, by, Read, view.review)
}

func (v view) review() (review Review, err error) {
	review = Review{Domain: v.world.Trust.Domain, Generation: v.world.Generation(), Freeze: v.world.Freeze}
	for _, devices := range v.tx.Conditions() {
		review.Devices += devices
	}
	if review.Freeze != nil {
		review.Heard = v.tx.Heard(*review.Freeze)
	}
	for _, count := range v.tx.Domains() {
		review.Epochs = append(review.Epochs, EpochCount{Epoch: count.Name.Epoch, Status: v.world.EpochStatus(count.Name), Devices: count.Devices})
	}
	for _, count := range v.tx.Holdings() {
		review.Holdings, review.Ahead = append(review.Holdings, Holding{count.Name, count.Devices}), review.Ahead+count.Devices
	}
	if draft := v.authority.Draft; draft != nil {
		to, err := authority.EncodeTrust(draft.To)
		if err != nil {
			return review, err
		}
		review.Draft = &Draft{From: draft.From, To: string(to)}
	}
	return review, nil
}

// DraftHandover makes the next epoch and its signing key. Asking again keeps both,
// so that signatures already made stay good, and adds the epochs heard of since.
func (s *Service) DraftHandover(ctx context.Context, by Operator, request DraftRequest) (Draft, error) {
	return act(ctx, s, by, Admin, func(c *change) (Draft, error) {
		roots := c.world.Trust.RootKeys
		if request.RootKeysFrom != "" {
			trust, err := statement.ParseTrust("in root_keys_from", []byte(request.RootKeysFrom))
			if err != nil {
				return Draft{}, err
			}
			roots = trust.RootKeys
		}
		next := c.authority
		if err := c.nextEpoch(&next, roots); err != nil {
			return Draft{}, err
		}
		var reported []statement.Domain
		for _, count := range c.tx.Domains() {
			reported = append(reported, count.Name)
		}
		next.Draft = new(c.world.Draft(next.Draft.To, reported))
		c.putAuthority(next)
		c.audit("handover.draft", next.Draft.To.String(), "from %v", next.Draft.From)
		review, err := c.review()
		if err != nil {
			return Draft{}, err
		}
		return *review.Draft, nil
	})
}

func (v view) nextEpoch(next *store.Authority, roots []jose.JSONWebKey) error {
	publicHalves := func(keys []jose.JSONWebKey) (halves []crypto.PublicKey) {
		for _, key := range keys {
			halves = append(halves, key.Key)
		}
		return halves
	}
	if draft := next.Draft; draft != nil && reflect.DeepEqual(publicHalves(draft.To.RootKeys), publicHalves(roots)) && v.world.EpochStatus(draft.To.Domain) == rollout.EpochClaimed {
		return nil
	}
	key := authority.NewKey()
	encoded, err := authority.EncodeKey(key)
	next.DraftKey, next.Draft = string(encoded), &rollout.Draft{To: statement.Trust{
		Domain: v.world.Domain(authority.NewEpoch()), RootKeys: roots, SigningKeys: []jose.JSONWebKey{authority.Public(key)},
	}}
	return err
}

// CompleteHandover moves the fleet into the draft's epoch, and ends a freeze.
func (s *Service) CompleteHandover(ctx context.Context, by Operator, signed SignedHandovers) (Review, error) {
	return act(ctx, s, by, Admin, func(c *change) (Review, error) {
		if c.world.HandedOverBy(signed.Statements) {
			return c.review() // The answer to the first request was lost.
		}
		draft := c.authority.Draft
		if draft == nil {
			return Review{}, reason.WrongState.Because("no handover has been drafted").Then("draft one, and sign that")
		}
		fleet, err := c.world.HandOver(*draft, signed.Statements)
		if err != nil {
			return Review{}, err
		}
		c.audit("handover.complete", fleet.Trust.String(), "from %s and %d other epochs", c.world.Trust.Domain, len(fleet.Past)-len(c.world.Past)-1)
		c.putAuthority(store.Authority{State: fleet, SigningKey: c.authority.DraftKey})
		return c.review()
	})
}
