package uplink

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// serverView is what this process knows of the server's view of the device.
type serverView struct {
	// reported is the state that the server has in full, with all of the log.
	reported  string
	challenge string
	// foreign is whether the server said of the last report that it is not this device's authority.
	foreign bool
	// cursor is how far the server has the log with the id logID.
	logID  string
	cursor uint64

	heard   []protocol.DeliveryID
	heardIn heardScope
	// lastOffer is the last delivery that named a bundle, and hasNotes whether the device had notes at its last report.
	lastOffer protocol.DeliveryID
	hasNotes  bool

	// held is whether the device was held at its last report.
	held bool
	// holdAnswers counts the answers that have settled the hold.
	holdAnswers int

	failures int
}

// heardScope is the device as far as it matters to what it makes of a statement.
// When it changes, all that was heard is worth hearing again.
type heardScope struct {
	boot        clock.BootID
	record      string
	epoch       statement.Epoch
	reconciling bool
}

func (v *serverView) markHeard(id protocol.DeliveryID) {
	v.heard = append(v.heard, id)
	v.heard = v.heard[max(len(v.heard)-protocol.MaxHeard, 0):]
}

// buildCheckIn reads the device's state into a full check-in. The log is read first,
// so that the status is never older than the entries which come with it.
func (u *Uplink) buildCheckIn(ctx context.Context, view *serverView) (protocol.CheckIn, error) {
	log, logErr := u.options.Device.Log(ctx, view.cursor, protocol.MaxEntries)
	held, heldErr := u.options.Device.Held(ctx)
	status, statusErr := u.options.Device.Status(ctx)
	proof, proofErr := u.options.Device.Proof(ctx)
	now, clockErr := u.options.Clock.Now()
	if err := cmp.Or(statusErr, logErr, heldErr, proofErr, clockErr); err != nil {
		return protocol.CheckIn{}, err
	}
	if err := u.ensureCredential(ctx, &status); err != nil {
		return protocol.CheckIn{}, err
	}
	if scope := (heardScope{now.Boot, status.Campaign.ID, status.Epoch, status.Reconciling}); scope != view.heardIn {
		view.heard, view.heardIn = nil, scope
	}
	status.Ledger.Attention = mostUrgent(status.Ledger.Attention)
	view.hasNotes = status.Desired != nil && status.Desired.Notes != ""
	report := &protocol.Report{
		Status: status.WithoutNotes(), Proof: proof, Fields: statement.IntentFields(), Labels: u.options.Config.Labels, Agent: u.options.Agent,
		Interval: u.announceInterval(status, log.Head), Heard: slices.Clone(view.heard),
		Log: protocol.Log{ID: log.ID, Head: log.Head}, Ledger: u.options.Device.LedgerDetail(ctx, status.Ledger.ID), DoubtsByVersion: true,
		Holdable: true, Held: held, SendsOutput: true,
	}
	report.Labels, report.Status.Inventory = protocol.WithInventory(report.Labels, status.Inventory), nil
	checkIn := protocol.CheckIn{State: string(digest.Of(encode(report))[:32]), Report: report}
	report.Challenge = view.challenge
	// Until the server has said what it has of this log, no entry is worth its bytes.
	if log.ID == view.logID {
		report.Log = log
	}
	for len(report.Log.Entries) > 1 && len(encode(checkIn)) > protocol.MaxBodyBytes {
		report.Log.Entries = report.Log.Entries[:len(report.Log.Entries)/2]
	}
	return checkIn, nil
}

// ensureCredential makes sure of the credential, which also names a device that has lost its id.
func (u *Uplink) ensureCredential(ctx context.Context, status *protocol.Status) (err error) {
	credential := u.credential.Load()
	otherDevice := credential != nil && status.Device != "" && status.Device != credential.Device
	if credential == nil || otherDevice {
		if credential, err = u.loadCredential(ctx, status.Device); err != nil {
			return err
		}
		u.credential.Store(credential)
	}
	status.Device = credential.Device
	return nil
}

// loadCredential makes a missing credential under a lock. The link, the inbox and
// pawl report may all find none at once, and must end with the same.
func (u *Uplink) loadCredential(ctx context.Context, id statement.DeviceID) (*protocol.Credential, error) {
	if found, err := u.file.read(); found == nil && err == nil && id != "" {
		// Where no lock can be made, the credential may yet have a place of its own.
		if lock, err := u.options.FS.Lock(ctx, filepath.Join(u.options.StateDir, "credential.lock")); err == nil {
			defer lock.Release()
		} else if ctx.Err() != nil {
			return nil, err
		}
	}
	return u.file.loadOrCreate(id, u.options.Random)
}

// mostUrgent cuts the list to its limit, keeping effects in doubt before owed ones.
func mostUrgent(effects []protocol.Effect) []protocol.Effect {
	if len(effects) <= protocol.MaxAttention {
		return effects
	}
	var doubtful, owed []protocol.Effect
	for _, each := range effects {
		if each.State == protocol.EffectPlanned {
			owed = append(owed, each)
		} else {
			doubtful = append(doubtful, each)
		}
	}
	return append(doubtful, owed...)[:protocol.MaxAttention]
}

// encode takes a message of package protocol. A slot's version comes from
// outside, and need not be UTF-8; nothing else in one can fail to encode.
func encode[Message any](message Message) []byte {
	encoded, _ := json.Marshal(message, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return encoded
}
