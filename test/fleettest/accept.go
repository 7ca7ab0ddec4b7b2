package fleettest

import (
	"fmt"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// take verifies a delivery, and follows it if it is an intent or a handover.
func (p *Puppet) take(delivery protocol.Delivery) error {
	signed, err := statement.Parse([]byte(delivery.Statement))
	if err != nil {
		return err
	}
	said, err := signed.Verify(statement.Recipient{Device: p.Device, Compatible: p.Status.Observed.Compatible, Chain: p.Chain})
	if err != nil {
		return fmt.Errorf("device %s rejects a %s: %w", p.Device, signed.Kind, err)
	}
	p.Told, p.Heard = append(p.Told, said), append(p.Heard, delivery.ID)
	switch said := said.(type) {
	case statement.Intent:
		return p.accept(said, signed)
	case statement.Ledger:
		if said.Ledger == p.Status.Ledger.ID && said.Ledger != "" {
			p.Status.Ledger.ID += "+"
		}
	case statement.Handover:
		p.Chain = append(p.Chain, said.To)
		p.Proof, p.Status.Epoch, p.Status.Desired = protocol.Proof{Handover: signed.Compact}, said.To.Epoch, nil
	}
	return nil
}

func (p *Puppet) accept(intent statement.Intent, signed *statement.Signed) error {
	entries := p.record().Accept(intent, signed, campaign.Delivery{})
	answer := entries[len(entries)-1]
	if answer.Decision == reason.Duplicate {
		return nil
	}
	if answer.Decision != reason.Accepted {
		return fmt.Errorf("device %s refuses an intent: %w", p.Device, &answer.Reason)
	}
	p.Proof.Mark = signed.Compact
	p.Status.Desired = &protocol.Desired{Generation: intent.Generation, Digest: signed.Digest(), Action: intent.Action, Artifact: intent.Bundle()}
	if intent.Action == statement.Install {
		p.Status.Desired.AttemptsLeft = 1
	}
	p.Note(answer.Decision, &answer.Reason)
	return nil
}

// record is made from the report each time, since tests edit that.
func (p *Puppet) record() *campaign.Record {
	record := &campaign.Record{Domain: statement.Domain{Authority: p.Status.Authority, Epoch: p.Status.Epoch}}
	if p.Status.Nonce != nil {
		record.Nonce = *p.Status.Nonce
	}
	if desired := p.Status.Desired; desired != nil {
		record.Desired = &campaign.Desired{
			IntentID: campaign.IntentID{Domain: record.Domain, Generation: desired.Generation, Digest: desired.Digest},
			Action:   desired.Action, Reconciled: desired.Reconciled,
		}
	}
	return record
}
