package service

import (
	"cmp"
	"context"
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// lostInRestore is what no device can bring back.
const lostInRestore = "Recalls, revocations of tokens and devices, and changes of settings that came after the restored state are lost. Make them again after the handover."

// Review sums up what devices hold.
func (s Authority) Review(ctx context.Context, by fleet.Operator) (fleet.Review, error) {
	return readAs(ctx, s.core, by, fleet.Read, view.review)
}

func (v view) review() (review fleet.Review, err error) {
	review = fleet.Review{Domain: v.state.Trust.Domain, Generation: v.state.Generation(), Freeze: apiFreeze(v.state.Freeze)}
	if review.Devices, err = store.CountDevices(v.tx); err != nil {
		return review, err
	}
	if review.SuspendedTokens, err = v.countSuspended(); err != nil {
		return review, err
	}
	if v.state.Freeze != nil {
		review.Lost = lostInRestore
		if review.Heard, err = store.CountHeard(v.tx, *v.state.Freeze); err != nil {
			return review, err
		}
	}
	domains, err := store.CountDomains(v.tx)
	if err != nil {
		return review, err
	}
	for _, count := range domains {
		review.Epochs = append(review.Epochs, fleet.EpochCount{Epoch: count.Name.Epoch, Status: v.state.EpochStatus(count.Name), Devices: count.Devices})
	}
	holdings, err := store.CountHoldings(v.tx)
	if err != nil {
		return review, err
	}
	for _, count := range holdings {
		review.Holdings, review.Ahead = append(review.Holdings, apiHolding(count)), review.Ahead+count.Devices
	}
	if v.authority.Draft != nil {
		draft, err := v.draft(*v.authority.Draft)
		review.Draft = &draft
		return review, err
	}
	return review, nil
}

func (v view) draft(draft rollout.Draft) (fleet.Draft, error) {
	to, err := authority.EncodeTrust(draft.To)
	return fleet.Draft{From: draft.From, To: string(to), ReplacesRoot: v.state.ReplacesRoot(draft)}, err
}

// DraftHandover makes the next epoch and its signing key. Asking again keeps both, and the draft's
// root keys, so that signatures already made stay good, and adds the epochs heard of since.
func (s Authority) DraftHandover(ctx context.Context, by fleet.Operator, request fleet.DraftRequest) (fleet.Draft, error) {
	return writeInReviewAs(ctx, s.core, by, fleet.Admin, func(c *change) (none fleet.Draft, err error) {
		roots := c.state.NextRoots(c.authority.Draft)
		if request.RootKeysFrom != "" {
			trust, err := statement.ParseTrust("in root_keys_from", []byte(request.RootKeysFrom))
			if err != nil {
				return none, err
			}
			roots = trust.RootKeys
		}
		to, key, err := c.nextEpoch(roots)
		if err != nil {
			return none, err
		}
		domains, err := store.CountDomains(c.tx)
		if err != nil {
			return none, err
		}
		draft := c.state.Draft(to, convertAll(domains, func(count store.Count[statement.Domain]) statement.Domain { return count.Name }))
		next := c.authority
		next.Draft, next.DraftKey = &draft, key
		c.putAuthority(next)
		c.audit("handover.draft", to.String(), "from %v", draft.From)
		return c.draft(draft)
	})
}

// nextEpoch returns a trust with these root keys, and its signing key as PEM.
func (c *change) nextEpoch(roots []statement.Key) (statement.Trust, string, error) {
	if draft := c.authority.Draft; draft != nil && c.state.CanKeep(*draft, roots) {
		return draft.To, c.authority.DraftKey, nil
	}
	key := authority.KeyFrom(c.options.Random)
	encoded, err := authority.EncodeKey(key)
	return statement.Trust{
		Domain: c.state.Domain(authority.EpochFrom(c.options.Random)), RootKeys: roots, SigningKeys: []statement.Key{authority.Public(key)},
	}, string(encoded), err
}

// CompleteHandover moves the fleet into the draft's epoch, and ends a freeze.
func (s Authority) CompleteHandover(ctx context.Context, by fleet.Operator, signed fleet.SignedHandovers) (fleet.Review, error) {
	return writeInReviewAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Review, error) {
		draft := c.authority.Draft
		switch old := c.state.HandedOverBy(signed.Statements); {
		case old && draft != nil:
			return fleet.Review{}, reason.Stale.Because("this is the earlier handover, to the present epoch %s, so no key was rotated", c.state.Trust.Epoch).
				Then("sign the present draft, which leads to epoch %s", draft.To.Epoch)
		case old: // The answer to the first request may have been lost.
			review, err := c.review()
			review.Unchanged = fmt.Sprintf("the handover to epoch %s was complete already, so no key was rotated", review.Epoch)
			return review, err
		case draft == nil:
			return fleet.Review{}, reason.WrongState.Because("no handover has been drafted").Then("draft one, and sign that")
		}
		next, err := c.state.HandOver(*draft, signed.Statements)
		if err != nil {
			return fleet.Review{}, err
		}
		c.audit("handover.complete", next.Trust.String(), "from %s and %d other epochs", c.state.Trust.Domain, len(next.Past)-len(c.state.Past)-1)
		c.putAuthority(store.Authority{State: next, SigningKey: c.authority.DraftKey, Restores: c.authority.Restores})
		// Whoever brings the root key's signature is trusted by its holder.
		own, err := c.tx.TokenNamed(by.Name)
		if err := cmp.Or(err, c.keep(own)); err != nil {
			return fleet.Review{}, err
		}
		return c.review()
	})
}
