package state

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/memo"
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

func decodeCampaign(payload []byte) (*storedCampaign, error) {
	stored := new(storedCampaign)
	if err := decode("campaign", payload, stored); err != nil {
		return nil, err
	}
	stored.addTerms()
	return stored, nil
}

func (c *storedCampaign) addTerms() {
	if desired := c.Record.Desired; desired != nil && desired.Action == statement.Install {
		read, _ := terms.Get([]byte(desired.Signed), readTerms) // Terms that cannot be read say so themselves.
		desired.Terms = *read
	}
}

// remember spares the next lock the decoding of what was just saved, if the result is certain.
func (c storedCampaign) remember(payload []byte) {
	if unshareCampaign(&c); c.Record.Desired != nil {
		c.Record.Desired.Terms = campaign.Terms{}
	}
	if memo.RoundTrips(&c) {
		c.addTerms()
		campaigns.Put(payload, &c)
	}
}

func readTerms(signed []byte) (*campaign.Terms, error) {
	return new(campaign.ReadTerms(string(signed))), nil
}

// CampaignTx is the identity and campaign records, locked together and agreeing
// on the domain. Changes to Record last only if they are committed.
type CampaignTx struct {
	Identity Identity
	Record   *campaign.Record

	store                      *Store
	identityFile, campaignFile *durable.Tx
	stored                     storedCampaign
	// payload is the campaign record as it is on disk; nil if there is none.
	payload []byte
}

// WithCampaign locks the device's place in the order of campaigns and calls use.
// If that place is lost, it first saves a record that says so, with a nonce.
// It refuses state that cannot be written, so that no act goes unrecorded.
func (s *Store) WithCampaign(ctx context.Context, use func(*CampaignTx) error) error {
	return s.ReadCampaign(ctx, func(tx *CampaignTx) error {
		if err := tx.Unwritable(); err != nil {
			return err
		}
		return use(tx)
	})
}

// ReadCampaign is WithCampaign for a caller that can do without a commit.
func (s *Store) ReadCampaign(ctx context.Context, use func(*CampaignTx) error) error {
	return s.lockCampaign(ctx, func(tx *CampaignTx) error {
		if err := tx.load(); err != nil {
			return err
		}
		return use(tx)
	})
}

// Unwritable says why no commit can succeed, or is nil.
func (tx *CampaignTx) Unwritable() error {
	return tx.store.campaign.explain(cmp.Or(tx.campaignFile.Unwritable(), tx.identityFile.Unwritable()))
}

// PeekCampaign returns the campaign record from whichever copy can be read. It needs no
// lock and no other record, and is for what must be decided when all else has failed.
func (s *Store) PeekCampaign() (campaign.Record, error) {
	payload, err := s.campaign.Peek()
	if err != nil {
		return campaign.Record{}, s.campaign.explain(err)
	}
	var stored storedCampaign
	if err := s.loadCampaign(payload, &stored); err != nil {
		return campaign.Record{}, err
	}
	return stored.Record, nil
}

// Fence is for a hook. It calls use with the campaign record locked, so that a
// ledger commit inside it cannot cross an acknowledged supersession. It saves
// and creates nothing. A device that has no campaign record gets an empty one,
// since no agent can have dispatched anything there.
func (s *Store) Fence(ctx context.Context, use func(*campaign.Record) error) error {
	return s.lockCampaign(ctx, func(tx *CampaignTx) (err error) {
		if tx.Identity, err = s.readIdentity(tx.identityFile); err != nil {
			return err
		}
		if err := tx.readCampaign(); err != nil && !reason.Is(err, reason.StateMissing) {
			return err
		}
		if tx.Record.Domain != tx.Identity.Domain() {
			tx.Record.ApplyHandover(tx.Identity.Domain())
		}
		return use(tx.Record)
	})
}

func (s *Store) lockCampaign(ctx context.Context, use func(*CampaignTx) error) error {
	return s.identity.lock(ctx, func(identityTx *durable.Tx) error {
		return s.campaign.lock(ctx, func(campaignTx *durable.Tx) error {
			tx := &CampaignTx{store: s, identityFile: identityTx, campaignFile: campaignTx}
			tx.Record = &tx.stored.Record
			return use(tx)
		})
	})
}

func (tx *CampaignTx) readCampaign() (err error) {
	if tx.payload, err = tx.store.campaign.read(tx.campaignFile); err != nil {
		return err
	}
	return tx.store.loadCampaign(tx.payload, &tx.stored)
}

// loadCampaign gives the caller a copy of its own, and checks that the record is this device's.
func (s *Store) loadCampaign(payload []byte, into *storedCampaign) error {
	saved, err := campaigns.Get(payload, decodeCampaign)
	if err != nil {
		return err
	}
	*into = *saved
	unshareCampaign(into)
	return s.checkDevice(into.Device)
}

// Sequence counts the commits of the campaign record.
func (tx *CampaignTx) Sequence() uint64 { return tx.campaignFile.Sequence() }

// Commit saves Record, if it changed, and the reasons. After a failure the
// caller must neither acknowledge nor act.
func (tx *CampaignTx) Commit(entries ...reason.Entry) error { return tx.commit(0, entries) }

// CommitStatement is Commit for a change that arrives from outside. On a full
// disk it leaves an active attempt the space for its outcome.
func (tx *CampaignTx) CommitStatement(entries ...reason.Entry) error {
	if tx.Record.Active() == nil {
		return tx.commit(0, entries)
	}
	return tx.commit(outcomeBytes/2, entries)
}

// CommitDispatch is Commit that also claims the space for an outcome, so that
// a full disk stops the dispatch and never the record of what it did.
func (tx *CampaignTx) CommitDispatch(entries ...reason.Entry) error {
	return tx.commit(outcomeBytes, entries)
}

func (tx *CampaignTx) commit(reserveBytes int, entries []reason.Entry) error {
	tx.stored.Format, tx.stored.Device = format, tx.Identity.Device
	if tx.isSaved() {
		return tx.store.Log(context.Background(), entries...)
	}
	if len(entries) > 0 {
		tx.stored.Decided, tx.stored.Batch = entries, tx.stored.Batch+1
	}
	payload, err := encode(&tx.stored)
	// Text that is not UTF-8 differs from what was saved for it, but must not be written again and again.
	if err != nil || bytes.Equal(payload, tx.payload) {
		return err
	}
	save := saveFunc(tx.campaignFile.Commit)
	if tx.payload == nil {
		save = tx.campaignFile.Create
	}
	if err := save(payload, reserveBytes); err != nil {
		return tx.store.campaign.explain(err)
	}
	tx.payload = payload
	tx.stored.remember(payload)
	return tx.logDecided()
}

// isSaved reports whether the disk has the record as it is, as after most of the agent's steps.
func (tx *CampaignTx) isSaved() bool {
	if tx.payload == nil {
		return false
	}
	saved, err := campaigns.Get(tx.payload, decodeCampaign)
	return err == nil && memo.Equal(&tx.stored, saved)
}

// logDecided copies the last change's reasons to the log, unless it has them.
func (tx *CampaignTx) logDecided() error {
	batch := batchID{Record: tx.Record.ID, Batch: tx.stored.Batch}
	if len(tx.stored.Decided) == 0 || batch == tx.store.logged {
		return nil
	}
	// A decision that is saved gets its log entry even during a shutdown.
	if err := tx.store.append(context.Background(), batch, tx.stored.Decided); err != nil {
		return err
	}
	tx.store.logged = batch
	return nil
}

// ApplyHandover takes one verified handover, and returns the entries to commit. The
// identity is saved here and decides: a campaign record that is left behind by
// a power cut catches up at its next load.
func (tx *CampaignTx) ApplyHandover(next statement.Trust, handover string) ([]reason.Entry, error) {
	tx.Identity.Chain, tx.Identity.Handover = append(slices.Clone(tx.Identity.Chain), next), handover
	if err := tx.store.saveIdentity(tx.identityFile.Commit, tx.Identity); err != nil {
		return nil, err
	}
	return tx.Record.ApplyHandover(next.Domain), nil
}

// SetDeviceID gives its id back to a device that has lost it.
func (tx *CampaignTx) SetDeviceID(device statement.DeviceID) error {
	switch err := tx.store.checkNewDevice(device); {
	case err != nil || device == tx.Identity.Device:
		return err
	case tx.Identity.Device != "":
		return reason.WrongDevice.Because("the state in %s is for device %q, not %q", tx.store.Dir(), tx.Identity.Device, device).
			Then("leave out --device")
	}
	tx.Identity.Device = device
	return tx.store.saveIdentity(tx.identityFile.Commit, tx.Identity)
}
