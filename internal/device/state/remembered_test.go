package state_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func TestOnlyACommittedChangeReachesTheNextLock(t *testing.T) {
	store, disk := onSimulatedDisk(t)
	for _, want := range []string{"saved", "saved", "another's"} {
		if want == "another's" {
			rewrite(t, disk.Start(), "/state", "campaign", "saved", want)
		}
		rigtest.Must(t, store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
			if tx.Record.OwedRedos == nil {
				tx.Record.OwedRedos = []string{"saved"}
				rigtest.Must(t, tx.Commit())
			}
			if got := tx.Record.OwedRedos[0]; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			tx.Record.OwedRedos[0] = "never committed"
			return nil
		}))
	}
}

func TestAnUnchangedRecordIsNotWritten(t *testing.T) {
	store, _ := onSimulatedDisk(t)
	for _, version := range []string{"2.0", "not UTF-8: \xff"} {
		var sequences [2]uint64
		for i := range sequences {
			rigtest.Must(t, store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
				tx.Record.Observed.Version = version
				err := tx.Commit()
				sequences[i] = tx.Sequence()
				return err
			}))
		}
		if sequences[0] != sequences[1] {
			t.Errorf("%q was written twice", version)
		}
	}
}

func TestARecordThatStaysLockedIsBusy(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		holder := open(durable.OS{}, dir)
		rigtest.Must(t, holder.Init(t.Context(), "gw-1", nil))
		rigtest.Must(t, holder.WithCampaign(t.Context(), func(*state.CampaignTx) error {
			for _, waiter := range []*state.Store{holder, open(durable.OS{}, dir)} {
				began := time.Now()
				if _, err := waiter.Device(t.Context()); !reason.Is(err, reason.StateBusy) || time.Since(began) != 2*time.Minute {
					t.Errorf("after %v, got %v", time.Since(began), err)
				}
			}
			return nil
		}))
	})
}

// wellUsed is the state of a device with ten attempts and a log of 500 entries.
func wellUsed(b *testing.B) *state.Store {
	store := open(durable.OS{}, b.TempDir())
	rigtest.Must(b, store.Init(b.Context(), "gw-1", nil))
	entries := make([]reason.Entry, 500)
	for i := range entries {
		entries[i] = reason.Failure.Because("%d %s", i, strings.Repeat("x", 100)).Entry(reason.Noted)
	}
	rigtest.Must(b, store.WithCampaign(b.Context(), func(tx *state.CampaignTx) error {
		for _, entry := range entries[:10] {
			tx.Record.Attempts = append(tx.Record.Attempts, campaign.Attempt{Why: entry.Reason})
		}
		return errors.Join(tx.Commit(), store.Log(b.Context(), entries...))
	}))
	b.ReportAllocs()
	return store
}

func BenchmarkLockWithNoChange(b *testing.B) {
	store := wellUsed(b)
	for b.Loop() {
		rigtest.Must(b, store.WithCampaign(b.Context(), func(tx *state.CampaignTx) error { return tx.Commit() }))
	}
}

func BenchmarkReadLog(b *testing.B) {
	store := wellUsed(b)
	for b.Loop() {
		_, err := store.ReadLog(b.Context())
		rigtest.Must(b, err)
	}
}

func BenchmarkAppendToLog(b *testing.B) {
	store := wellUsed(b)
	for b.Loop() {
		rigtest.Must(b, store.Log(b.Context(), reason.Failure.Because("again").Entry(reason.Noted)))
	}
}
