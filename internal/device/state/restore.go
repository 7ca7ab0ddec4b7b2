package state

import (
	"cmp"
	"context"
	"fmt"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// restore loads both records and brings them to agree. Whatever cannot be
// known leads to reconciliation, never to a guess.
func (o *Ordering) restore() error {
	blank := !o.store.Exists()
	var identityErr error
	if o.Identity, identityErr = o.store.readIdentity(o.identityTx); identityErr != nil && !IsLost(identityErr) {
		return identityErr
	}
	campaignErr := o.readCampaign()
	if campaignErr != nil && !IsLost(campaignErr) {
		return campaignErr
	}
	if err := o.logDecided(); err != nil {
		return err
	}
	if err := o.completeIdentity(identityErr, blank); err != nil {
		return err
	}

	var entries []reason.Entry
	switch was, is := o.Record.Domain, o.Identity.Domain(); {
	case campaignErr != nil:
		*o.Record, o.stored.Blank = campaign.Record{ID: o.store.NewID(), Domain: is}, blank
		cause := campaignErr.Error()
		if blank {
			cause = "no campaign is on record yet"
		}
		entries = o.loseOrdering(cause)
	case was == is:
		return nil
	case was == statement.Domain{}:
		o.Record.Domain = is // Its first trust file: it has accepted nothing yet.
	case o.Identity.hasBeenIn(was):
		entries = o.Record.Follow(is)
	default:
		o.Record.Domain = is
		entries = o.loseOrdering(fmt.Sprintf("the campaign record is of %s, which the trust chain does not reach", was))
	}
	return o.Commit(entries...)
}

func (o *Ordering) loseOrdering(cause string) []reason.Entry {
	nonce := cmp.Or(o.Record.Nonce, statement.Nonce(o.store.NewID()))
	return []reason.Entry{o.Record.LoseOrdering(nonce, cause)}
}

// completeIdentity fills in what the identity lacks from the config and from
// the campaign record, and saves it anew if it was lost. blank is whether there
// was no state at all.
func (o *Ordering) completeIdentity(lost error, blank bool) error {
	before := o.Identity
	o.Identity.Device = cmp.Or(o.Identity.Device, o.stored.Device, o.store.options.Device)
	if len(o.Identity.Chain) == 0 && o.store.options.Trust != nil {
		trust, err := o.store.options.Trust()
		if err != nil {
			return err
		}
		if trust != nil {
			o.Identity.Chain = []statement.Trust{*trust}
		}
	}
	switch {
	case lost != nil:
		why := reason.Of(lost)
		why.Text, why.Next = why.Text+"; it is made again from the config", ""
		if blank {
			why.Text = fmt.Sprintf("%s holds no state, as on a new device; the identity is made from the config", o.store.Dir())
		}
		if err := o.store.Log(context.Background(), why.Entry(reason.Noted)); err != nil {
			return err
		}
		return o.store.saveIdentity(o.identityTx.Create, o.Identity)
	case o.Identity.Device != before.Device || len(o.Identity.Chain) != len(before.Chain):
		return o.store.saveIdentity(o.identityTx.Commit, o.Identity)
	}
	return nil
}
