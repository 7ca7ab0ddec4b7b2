package state

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// outcomeBytes is the space that a dispatch claims for its outcome, with the
// reasons and the observed slots that go with it.
const outcomeBytes = 32 << 10

// storedCampaign is the campaign record on disk.
type storedCampaign struct {
	header
	// Device lets a lost identity be rebuilt.
	Device statement.DeviceID `json:"device"`
	Record campaign.Record    `json:"campaign"`
	// Blank marks a record that began where there was no trace of any other, as
	// when an agent starts on a new device before pawl init has run.
	Blank bool `json:"blank,omitzero"`
	// Decided is the reasons for the last change, saved with it in one commit and
	// then copied to the log. Batch counts such changes.
	Decided []reason.Entry `json:"decided,omitempty"`
	Batch   uint64         `json:"batch,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// termsMemo spares parsing the desired intent again while it stays the same.
type termsMemo struct {
	signed string
	terms  campaign.Terms
}

// Ordering is the identity and campaign records, locked together and agreeing
// on the domain. Changes to Record last only if they are committed.
type Ordering struct {
	Identity Identity
	Record   *campaign.Record

	store                  *Store
	identityTx, campaignTx *durable.Tx
	stored                 storedCampaign
	// payload is the campaign record as it is on disk; nil if there is none.
	payload []byte
}

// Ordering locks the device's place in the order of campaigns and calls use.
// If that place is lost, it first saves a record that says so, with a nonce.
func (s *Store) Ordering(ctx context.Context, use func(*Ordering) error) error {
	return s.lockOrdering(ctx, func(o *Ordering) error {
		if err := o.restore(); err != nil {
			return err
		}
		return use(o)
	})
}

// Fence is for a hook. It calls use with the campaign record locked, so that a
// ledger commit inside it cannot cross an acknowledged supersession. It saves
// and creates nothing. A device that has no campaign record gets an empty one,
// since no agent can have dispatched anything there.
func (s *Store) Fence(ctx context.Context, use func(*campaign.Record) error) error {
	return s.lockOrdering(ctx, func(o *Ordering) (err error) {
		if o.Identity, err = s.readIdentity(o.identityTx); err != nil {
			return err
		}
		if err := o.readCampaign(); err != nil && !reason.Is(err, reason.StateMissing) {
			return err
		}
		if o.Record.Domain != o.Identity.Domain() {
			o.Record.Follow(o.Identity.Domain())
		}
		return use(o.Record)
	})
}

func (s *Store) lockOrdering(ctx context.Context, use func(*Ordering) error) error {
	return s.identity.lock(ctx, func(identityTx *durable.Tx) error {
		return s.campaign.lock(ctx, func(campaignTx *durable.Tx) error {
			o := &Ordering{store: s, identityTx: identityTx, campaignTx: campaignTx}
			o.Record = &o.stored.Record
			return use(o)
		})
	})
}

func (o *Ordering) readCampaign() (err error) {
	if o.stored, o.payload, err = read[storedCampaign](o.store.campaign, o.campaignTx); err != nil {
		return err
	}
	if desired := o.Record.Desired; desired != nil && desired.Action == statement.Install {
		if desired.Signed != o.store.lastTerms.signed {
			o.store.lastTerms = termsMemo{desired.Signed, campaign.ReadTerms(desired.Signed)}
		}
		desired.Terms = o.store.lastTerms.terms
	}
	return o.store.checkDevice(o.stored.Device)
}

// Sequence counts the commits of the campaign record.
func (o *Ordering) Sequence() uint64 { return o.campaignTx.Sequence() }

// Commit saves Record, if it changed, and the reasons. After a failure the
// caller must neither acknowledge nor act.
func (o *Ordering) Commit(entries ...reason.Entry) error { return o.commit(0, entries) }

// CommitStatement is Commit for a change that arrives from outside. On a full
// disk it leaves an active attempt the space for its outcome.
func (o *Ordering) CommitStatement(entries ...reason.Entry) error {
	if o.Record.Active() == nil {
		return o.commit(0, entries)
	}
	return o.commit(outcomeBytes/2, entries)
}

// CommitDispatch is Commit that also claims the space for an outcome, so that
// a full disk stops the dispatch and never the record of what it did.
func (o *Ordering) CommitDispatch(entries ...reason.Entry) error {
	return o.commit(outcomeBytes, entries)
}

func (o *Ordering) commit(reserveBytes int, entries []reason.Entry) error {
	o.stored.Format, o.stored.Device = format, o.Identity.Device
	payload, err := encode(o.stored)
	if err != nil {
		return err
	}
	if bytes.Equal(payload, o.payload) {
		return o.store.Log(context.Background(), entries...)
	}
	if len(entries) > 0 {
		o.stored.Decided, o.stored.Batch = entries, o.stored.Batch+1
		if payload, err = encode(o.stored); err != nil {
			return err
		}
	}
	save := saveFunc(o.campaignTx.Commit)
	if o.payload == nil {
		save = o.campaignTx.Create
	}
	if err := save(payload, reserveBytes); err != nil {
		return o.store.campaign.explain(err)
	}
	o.payload = payload
	return o.logDecided()
}

// logDecided copies the last change's reasons to the log, unless it has them.
func (o *Ordering) logDecided() error {
	batch := batchID{Record: o.Record.ID, Batch: o.stored.Batch}
	if len(o.stored.Decided) == 0 || batch == o.store.logged {
		return nil
	}
	// A decision that is saved gets its log entry even during a shutdown.
	if err := o.store.append(context.Background(), batch, o.stored.Decided); err != nil {
		return err
	}
	o.store.logged = batch
	return nil
}

// Follow takes one verified handover, and returns the entries to commit. The
// identity is saved here and decides: a campaign record that is left behind by
// a power cut catches up at its next load.
func (o *Ordering) Follow(next statement.Trust, handover string) ([]reason.Entry, error) {
	o.Identity.Chain, o.Identity.Handover = append(slices.Clone(o.Identity.Chain), next), handover
	if err := o.store.saveIdentity(o.identityTx.Commit, o.Identity); err != nil {
		return nil, err
	}
	return o.Record.Follow(next.Domain), nil
}

// Name gives its id back to a device that has lost it.
func (o *Ordering) Name(device statement.DeviceID) error {
	switch err := o.store.checkNewDevice(device); {
	case err != nil || device == o.Identity.Device:
		return err
	case o.Identity.Device != "":
		return reason.WrongDevice.Because("the state in %s is for device %q, not %q", o.store.Dir(), o.Identity.Device, device).
			Then("leave out --device")
	}
	o.Identity.Device = device
	return o.store.saveIdentity(o.identityTx.Commit, o.Identity)
}
