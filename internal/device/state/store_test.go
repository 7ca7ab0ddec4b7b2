package state_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
	"pawl/test/simdisk"
)

func open(fsys durable.FS, dir string) *state.Store {
	return state.Open(state.Options{Dir: dir, FS: fsys, Clock: sysclock.Clock{}, Random: rand.Reader})
}

// onSimulatedDisk returns an initialised store in /state.
func onSimulatedDisk(t *testing.T) (*state.Store, *simdisk.Disk) {
	disk := simdisk.New(mathrand.New(mathrand.NewPCG(1, 1)))
	store := open(disk.Start(), "/state")
	rigtest.Must(t, store.Init(t.Context(), "gw-1", nil))
	return store, disk
}

func readLog(t *testing.T, store *state.Store) []protocol.LogEntry {
	log, err := store.ReadLog(t.Context())
	rigtest.Must(t, err)
	return log.Entries
}

func TestANewDeviceIsNotSaidToHaveLostAnything(t *testing.T) {
	store := open(durable.OS{}, t.TempDir())
	rigtest.Must(t, store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		return tx.Commit(tx.Record.SetHold(tx.Record.BlockingHold())...)
	}))
	entries := readLog(t, store)
	if len(entries) == 0 {
		t.Fatal("nothing is logged")
	}
	for _, entry := range entries {
		if strings.Contains(entry.Text, "missing") || strings.Contains(entry.Text, "lost") {
			t.Errorf("the log says: %s", entry.Text)
		}
	}
}

func TestTheLockIsTheOnlyOwner(t *testing.T) {
	const writers, rounds = 4, 10
	dir := t.TempDir()
	rigtest.Must(t, open(durable.OS{}, dir).Init(t.Context(), "gw-1", nil))
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			store := open(durable.OS{}, dir) // It shares nothing but the files.
			for range rounds {
				err := store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
					tx.Record.Observed.Version += "x"
					return tx.Commit()
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	rigtest.Must(t, open(durable.OS{}, dir).WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		if got := len(tx.Record.Observed.Version); got != writers*rounds {
			t.Errorf("%d changes survive, of %d", got, writers*rounds)
		}
		return nil
	}))
}

func TestAFullDiskStopsTheDispatchAndNeverItsOutcome(t *testing.T) {
	store, disk := onSimulatedDisk(t)
	dispatch := func(tx *state.CampaignTx) error {
		tx.Record.Attempts = []campaign.Attempt{{ID: "1", State: protocol.Dispatched}}
		return tx.CommitDispatch()
	}
	disk.Full = true
	if err := store.WithCampaign(t.Context(), dispatch); !reason.Is(err, reason.StateUnwritable) {
		t.Fatalf("a dispatch on a full disk: %v", err)
	}
	disk.Full = false
	rigtest.Must(t, store.WithCampaign(t.Context(), dispatch))

	disk.Full = true
	why := reason.InstallFailed.Because("%s", strings.Repeat("<", reason.MaxTextBytes))
	rigtest.Must(t, store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		tx.Record.Attempts[0].State, tx.Record.Attempts[0].Why = protocol.Failed, *why
		return tx.Commit(slices.Repeat([]reason.Entry{why.Entry(reason.Noted)}, 12)...)
	}))
	if log := readLog(t, store); log[len(log)-1].Code != reason.InstallFailed {
		t.Errorf("the log ends with %+v", log[len(log)-1])
	}
}

func TestAReasonSavedWithItsChangeReachesTheLogOnce(t *testing.T) {
	_, disk := onSimulatedDisk(t)
	doomed := disk.Start()
	err := open(doomed, "/state").WithCampaign(t.Context(), func(tx *state.CampaignTx) error {
		doomed.Before = func(_ simdisk.Op, path string) error {
			if strings.HasPrefix(path, "/state/log") {
				disk.PowerCut()
			}
			return nil
		}
		tx.Record.Observed.Version = "2.0"
		return tx.Commit(reason.SlotsChanged.Because("to 2.0").Entry(reason.Noted))
	})
	if err == nil {
		t.Fatal("a change was acknowledged before its reason was in the log")
	}
	for range 2 {
		store := open(disk.Start(), "/state")
		rigtest.Must(t, store.WithCampaign(t.Context(), func(*state.CampaignTx) error { return nil }))
		if log := readLog(t, store); len(log) != 2 || log[1].Text != "to 2.0" || log[1].Repeats != 0 {
			t.Fatalf("the log is %+v", log)
		}
	}
}

func TestUnauthenticatedEntriesCannotPushOutHistory(t *testing.T) {
	store, _ := onSimulatedDisk(t)
	for i := range 300 {
		entry := reason.Malformed.Because("%d %s", i, strings.Repeat("x", 1000)).Entry(reason.Rejected)
		entry.Unauthenticated = true
		rigtest.Must(t, store.Log(t.Context(), entry))
	}
	log := readLog(t, store)
	if len(log) != 33 || log[0].Code != reason.Initialised || !strings.HasPrefix(log[32].Text, "299 ") {
		t.Errorf("the log has %d entries, from %q to %.10q", len(log), log[0].Text, log[len(log)-1].Text)
	}
}

func TestTheLogNeverNeedsMoreSpace(t *testing.T) {
	store, disk := onSimulatedDisk(t)
	disk.Full = true
	for batch := range 30 {
		var entries []reason.Entry
		for i := range 20 {
			entries = append(entries, reason.InstallFailed.Because("%d %s", 20*batch+i, strings.Repeat("x", 1000)).Entry(reason.Noted))
		}
		rigtest.Must(t, store.Log(t.Context(), entries...))
	}
	if log := readLog(t, store); len(log) < 100 || !strings.HasPrefix(log[len(log)-1].Text, "599 ") {
		t.Errorf("the log has %d entries, ending with %.10q", len(log), log[len(log)-1].Text)
	}
}

// rewrite changes a record's text, as a newer Pawl would.
func rewrite(t *testing.T, fsys durable.FS, dir, name string, replacements ...string) {
	rigtest.Must(t, durable.New(fsys, dir, dir, name).With(context.Background(), func(tx *durable.Tx) error {
		payload, err := tx.Read()
		if changed := strings.NewReplacer(replacements...).Replace(string(payload)); err == nil && changed != string(payload) {
			return tx.Commit([]byte(changed), 0)
		}
		return fmt.Errorf("nothing of %s was replaced: %w", name, err)
	}))
}

func TestANewerFormatIsLeftAsItIs(t *testing.T) {
	for _, name := range []string{"identity", "campaign"} {
		store, disk := onSimulatedDisk(t)
		rewrite(t, disk.Start(), "/state", name, `"format":1`, `"format":2`)
		before := bytes.Clone(disk.Content("/state/" + name + ".a"))
		err := store.WithCampaign(t.Context(), func(tx *state.CampaignTx) error { return tx.Commit() })
		if !reason.Is(err, reason.StateTooNew) || !bytes.Equal(disk.Content("/state/"+name+".a"), before) {
			t.Errorf("%s: got %v, or the record was changed", name, err)
		}
	}
}
