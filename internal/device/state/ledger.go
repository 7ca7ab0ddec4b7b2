package state

import (
	"bytes"
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/memo"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// CreateLedger makes the ledger where there is no valid one. past is nil only
// for a device on which no effect can have happened.
func (s *Store) CreateLedger(ctx context.Context, device statement.DeviceID, past *effect.UnknownPast) error {
	ledger := effect.NewLedger(s.NewID(), string(device))
	if past != nil {
		ledger = effect.NewLedgerWithUnknownPast(ledger.Header().ID, string(device), *past)
	}
	return s.ledger.lock(ctx, func(tx *durable.Tx) error {
		return s.ledger.explain(tx.Create(ledger.Encode(), 0))
	})
}

// Provisioned reports whether pawl init or an agent has worked on this state.
// A missing ledger is then a lost one, and not a sign of first use.
func (s *Store) Provisioned() bool { return s.campaign.Exists() }

// Ledger returns the ledger as it is now. Changes to it are not saved.
func (s *Store) Ledger(ctx context.Context) (ledger *effect.Ledger, err error) {
	err = s.UpdateLedger(ctx, func(locked *effect.Ledger) error {
		ledger = locked
		return nil
	})
	return ledger, err
}

// LedgerSequence counts the commits of the ledger, so that a fleet can tell when it goes back in time.
func (s *Store) LedgerSequence(ctx context.Context) (sequence uint64, err error) {
	err = s.ledger.lock(ctx, func(tx *durable.Tx) error {
		if _, err := tx.Read(); err != nil {
			return s.ledger.explain(err)
		}
		sequence = tx.Sequence()
		return nil
	})
	return sequence, err
}

// UpdateLedger calls change with the ledger locked, and commits what it changed
// unless it fails. Every commit claims the space for the outcomes of the effects
// in flight, so a full disk stops a dispatch and never a receipt.
func (s *Store) UpdateLedger(ctx context.Context, change func(*effect.Ledger) error) error {
	opened := false
	err := s.ledger.lock(ctx, func(tx *durable.Tx) error {
		payload, err := tx.Read()
		if err != nil {
			return s.ledger.explain(err)
		}
		opened = true
		ledger, err := effect.DecodeLedgerWith(payload, decodeLedgerLine)
		if err != nil {
			return err
		}
		records := ledger.Len()
		if err := change(ledger); err != nil || bytes.Equal(ledger.Encode(), payload) {
			return err
		}
		ledger.Shrink(ledger.Len() - records)
		return s.ledger.explain(tx.Commit(ledger.Encode(), ledger.ReserveBytes()))
	})
	if !opened && IsLost(err) && s.Exists() {
		return reason.Of(err).Then("pawl recover ledger --help")
	}
	return err
}

// decodeLedgerLine is an effect.Decoder. Each of the agent's steps and reports asks for the same few lines.
func decodeLedgerLine(line []byte, into any) error {
	switch into := into.(type) {
	case *effect.Header:
		return decodeLine(&ledgerHeaders, line, into, unshareLedgerHeader)
	case *effect.Record:
		return decodeLine(&effects, line, into, unshareEffect)
	}
	return effect.DecodeLine(line, into)
}

func decodeLine[Value any](cache *memo.Cache[*Value], line []byte, into *Value, unshare func(*Value)) error {
	known, found := cache.Find(line)
	if !found {
		if err := effect.DecodeLine(line, into); err != nil {
			return err
		}
		known = new(*into)
		cache.Put(bytes.Clone(line), known) // The line itself would keep its whole ledger in memory.
	}
	*into = *known
	unshare(into)
	return nil
}

// ResolveEffect applies an operator's verdict and logs the decision, which is
// Deferred while a command of the effect runs. An error means that nothing was decided.
func (s *Store) ResolveEffect(ctx context.Context, resolution effect.Resolution) (entry reason.Entry, err error) {
	now, err := s.options.Clock.Now()
	if err != nil {
		return entry, err
	}
	// The decision is first tried on a copy, so that only a known key gets a lock file.
	ledger, err := s.Ledger(ctx)
	if err != nil {
		return entry, err
	}
	if entry, err = ledger.Resolve(resolution, now); err == nil && entry.Decision == reason.Accepted {
		err = s.withKey(ctx, resolution.Key, func(ledger *effect.Ledger) (err error) {
			// What an operator found absent, such a process may yet send.
			if record, _, _ := ledger.Find(resolution.Key); resolution.Verdict == effect.VerdictNotDone && s.StillSending(record, now) {
				return reason.EffectRunning.Because("a command of effect %s is still running", record.Name).
					Then("wait for it, or end it; to find it, run: grep -l 'file locks *%d' /proc/*/limits", record.Tag(now))
			}
			entry, err = ledger.Resolve(resolution, now)
			return err
		})
	}
	if reason.Is(err, reason.EffectRunning) {
		entry.Decision, entry.Reason = reason.Deferred, *reason.Of(err)
	} else if err != nil {
		return reason.Entry{}, err
	}
	return entry, s.Log(context.WithoutCancel(ctx), entry)
}

// DismissEffect stops a planned effect from showing as owed, and logs that.
func (s *Store) DismissEffect(ctx context.Context, key effect.Key, by, why string) (entry reason.Entry, err error) {
	now, err := s.options.Clock.Now()
	if err != nil {
		return entry, err
	}
	err = s.withKey(ctx, key, func(ledger *effect.Ledger) error {
		record, err := ledger.Select(string(key))
		if err != nil {
			return err
		}
		if record, entry, err = record.Dismiss(by, why, now); err != nil {
			return err
		}
		return ledger.Put(record)
	})
	if err != nil {
		return reason.Entry{}, err
	}
	return entry, s.Log(context.WithoutCancel(ctx), entry)
}

func (s *Store) withKey(ctx context.Context, key effect.Key, change func(*effect.Ledger) error) error {
	lock, err := s.LockKey(ctx, key, operatorLockTimeout)
	if err != nil {
		return err
	}
	defer lock.Release()
	return s.UpdateLedger(ctx, change)
}
