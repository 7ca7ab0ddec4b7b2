// Package state keeps a device's records: identity, campaign, ledger and log.
//
// Each is a durable.Record, and its lock is the state's only owner, across
// processes. Locks are taken in this order, and never the other way:
//
//	effect key, identity, campaign, ledger, log
//
// No record lock may span an outside command or an HTTP request.
package state

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"path/filepath"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/memo"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// lockTimeout is longer than anyone holds a record: the longest is one
// bounded call to RAUC.
const lockTimeout = 2 * time.Minute

// Every lock reads its record from the disk, since another process may have written it, or
// rot have struck. Only the decoding is spared, for bytes that this process has seen before.
var (
	identities    memo.Cache[*Identity]
	campaigns     memo.Cache[*storedCampaign]
	terms         memo.Cache[*campaign.Terms]
	ledgerHeaders memo.Cache[*effect.Header]
	effects       memo.Cache[*effect.Record]
	logs          memo.Cache[*storedLog]
)

// Options say where the state is and what it may rely on.
type Options struct {
	Dir string
	// MirrorDir holds the second copy of each record. It defaults to Dir.
	MirrorDir string
	// Device is the id from device_id_file, if there is one. Stored state must match it.
	Device statement.DeviceID
	// OtherDevice, if set, words a mismatch with a Device that is from elsewhere.
	OtherDevice func(stored statement.DeviceID) error
	// Trust reads the trust file, and returns nil if there is none. It is asked
	// only when the identity has no trust chain.
	Trust func() (*statement.Trust, error)

	FS     durable.FS
	Clock  clock.Clock
	Random io.Reader
	// StillRuns reports whether any process has a tag. It is nil where no command is ever started.
	StillRuns func(effect.Tag) bool
	// OnLog, if set, hears every entry that this Store saves.
	OnLog func(reason.Entry)
}

// Store is one device's state. It is safe for concurrent use.
type Store struct {
	options                         Options
	identity, campaign, ledger, log record
	usage                           record

	// logged is the last batch that is known to be in the log. The identity lock guards it.
	logged batchID
}

// Open names a device's state. It reads nothing and creates nothing.
func Open(options Options) *Store {
	options.MirrorDir = cmp.Or(options.MirrorDir, options.Dir)
	named := func(name string) record {
		return record{name: name, dir: options.Dir, Record: durable.New(options.FS, options.Dir, options.MirrorDir, name)}
	}
	s := &Store{options: options, identity: named("identity"), campaign: named("campaign"), ledger: named("ledger"), log: named("log")}
	s.usage = named("usage")
	s.identity.log, s.campaign.log, s.ledger.log = s.Log, s.Log, s.Log
	return s
}

// Dir is the state directory.
func (s *Store) Dir() string { return s.options.Dir }

// Exists reports whether there is any trace of a provisioned device.
func (s *Store) Exists() bool {
	return s.identity.Exists() || s.campaign.Exists() || s.ledger.Exists()
}

// MakeDirs makes the directories that the records need.
func (s *Store) MakeDirs() error {
	for _, dir := range []string{s.options.Dir, s.options.MirrorDir} {
		if err := s.options.FS.MkdirAll(dir); err != nil {
			return unwritable("make the state directory", err)
		}
	}
	return nil
}

// NewID draws an id for a record or a nonce.
func (s *Store) NewID() string {
	var id [12]byte
	_, _ = io.ReadFull(s.options.Random, id[:]) // crypto/rand never fails.
	return hex.EncodeToString(id[:])
}

// LockAgent makes the caller the device's only agent.
func (s *Store) LockAgent(ctx context.Context) (durable.Lock, error) {
	// An agent that was just killed may take a moment to go.
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	lock, err := s.options.FS.Lock(ctx, s.agentLockPath())
	switch {
	case err == nil:
		return lock, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, reason.StateBusy.Because("another agent is running on %s", s.Dir()).Then("stop that one first")
	}
	return nil, unwritable("the state cannot be written", err)
}

// AgentRunning reports whether a process holds the agent's lock.
func (s *Store) AgentRunning() (bool, error) { return s.options.FS.Locked(s.agentLockPath()) }

func (s *Store) agentLockPath() string { return filepath.Join(s.Dir(), "agent.lock") }
