package state

import (
	"cmp"
	"context"
	"fmt"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// load loads both records and brings them to agree. Whatever cannot be
// known leads to reconciliation, never to a guess.
func (tx *CampaignTx) load() error {
	blank := !tx.store.Exists()
	var identityErr error
	if tx.Identity, identityErr = tx.store.readIdentity(tx.identityFile); identityErr != nil && !IsLost(identityErr) {
		return identityErr
	}
	campaignErr := tx.readCampaign()
	if campaignErr != nil && !IsLost(campaignErr) {
		return campaignErr
	}
	if err := tx.logDecided(); err != nil && tx.Unwritable() == nil {
		return err
	}
	if err := tx.completeIdentity(identityErr, blank); err != nil {
		return err
	}

	var entries []reason.Entry
	switch was, is := tx.Record.Domain, tx.Identity.Domain(); {
	case campaignErr != nil:
		*tx.Record, tx.stored.Blank = campaign.Record{ID: tx.store.NewID(), Domain: is, PastLost: !blank}, blank
		cause := campaignErr.Error()
		if blank {
			cause = "no campaign is on record yet"
		}
		entries = tx.startReconciling(cause)
	case was == is:
		return nil
	case was == statement.Domain{}:
		tx.Record.Domain = is // Its first trust file: it has accepted nothing yet.
	case tx.Identity.chainHas(was):
		entries = tx.Record.ApplyHandover(is)
	default:
		tx.Record.Domain = is
		entries = tx.startReconciling(fmt.Sprintf("the campaign record is of %s, which the trust chain does not reach", was))
	}
	return tx.Commit(entries...)
}

func (tx *CampaignTx) startReconciling(cause string) []reason.Entry {
	nonce := cmp.Or(tx.Record.Nonce, statement.Nonce(tx.store.NewID()))
	return []reason.Entry{tx.Record.StartReconciling(nonce, cause)}
}

// completeIdentity fills in what the identity lacks from the config and from
// the campaign record, and saves it anew if it was lost. blank is whether there
// was no state at all.
func (tx *CampaignTx) completeIdentity(lost error, blank bool) error {
	before := tx.Identity
	tx.Identity.Device = cmp.Or(tx.Identity.Device, tx.stored.Device, tx.store.options.Device)
	if len(tx.Identity.Chain) == 0 && tx.store.options.Trust != nil {
		trust, err := tx.store.options.Trust()
		if err != nil {
			return err
		}
		if trust != nil {
			tx.Identity.Chain = []statement.Trust{*trust}
		}
	}
	switch {
	case lost != nil:
		why := reason.Of(lost)
		why.Text, why.Next = why.Text+"; it is made again from the config", ""
		if blank {
			why.Text = fmt.Sprintf("%s holds no state, as on a new device; the identity is made from the config", tx.store.Dir())
		}
		if err := tx.store.Log(context.Background(), why.Entry(reason.Noted)); err != nil {
			return err
		}
		return tx.store.saveIdentity(tx.identityFile.Create, tx.Identity)
	case tx.Identity.Device != before.Device || len(tx.Identity.Chain) != len(before.Chain):
		return tx.store.saveIdentity(tx.identityFile.Commit, tx.Identity)
	}
	return nil
}
