package effect_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"pawl/internal/device/effect"
)

// finished is the record of effect number n, done with a receipt of that size.
func finished(t rapid.TB, n, receiptBytes int) effect.Record {
	record := recordIn(t, effect.Done, request(fmt.Sprint("e", n), nothing))
	record.Receipt = strings.Repeat("r", receiptBytes)
	return record
}

// commit changes a ledger as the store does, and counts the blocks that differ.
func commit(t rapid.TB, ledger *effect.Ledger, record effect.Record) (blocks int) {
	before, records := ledger.Encode(), ledger.Len()
	must(t, ledger.Put(record))
	ledger.Shrink(ledger.Len() - records)
	for block := range slices.Chunk(ledger.Encode(), 4096) {
		if !bytes.HasPrefix(before, block) {
			blocks++
		}
		before = before[min(len(block), len(before)):]
	}
	return blocks
}

// neverShrunk is a ledger of whole records, as the first release leaves one.
func neverShrunk(t rapid.TB, records, receiptBytes int) *effect.Ledger {
	payload := ledgerOf(t).Encode()
	for n := range records {
		_, line, _ := bytes.Cut(ledgerOf(t, finished(t, n, receiptBytes)).Encode(), []byte("\n"))
		payload = append(payload, line...)
	}
	ledger, err := effect.DecodeLedger(payload)
	must(t, err)
	return ledger
}

func TestMovingAndShrinkingKeepEveryRecordAndTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ledger := neverShrunk(t, rapid.IntRange(0, 50).Draw(t, "records"), 3000)
		model, err := ledger.Records()
		must(t, err)
		for range 40 {
			n := min(rapid.IntRange(0, 2*len(model)).Draw(t, "record"), len(model))
			record := recordIn(t, rapid.SampledFrom(states).Draw(t, "state"), request(fmt.Sprint("e", n), nothing))
			record.Receipt = strings.Repeat(`,"ledger_place":1,`, rapid.SampledFrom([]int{0, 10, 200}).Draw(t, "receipt"))
			commit(t, ledger, record)
			model = slices.Replace(model, n, min(n+1, len(model)), record)
		}
		got, err := ledger.Records()
		must(t, err)
		if len(got) != len(model) || ledger.Len() != len(model) {
			t.Fatalf("%d records are listed and %d counted, of %d", len(got), ledger.Len(), len(model))
		}
		for i, want := range model {
			ignored := []string{"Place"}
			if want.State == effect.Done && got[i].History == nil {
				ignored = append(ignored, "History", "Receipt")
			}
			if diff := cmp.Diff(want, got[i], cmpopts.EquateEmpty(), cmpopts.IgnoreFields(want, ignored...)); diff != "" {
				t.Fatalf("record %d differs: %s", i, diff)
			}
		}
	})
}

func TestAShrunkRecordKeepsWhatDecisionsNeed(t *testing.T) {
	q := request("e", nothing)
	ledger := ledgerOf(t, recordIn(t, effect.Unresolved, q))
	verdict := effect.Resolution{Ledger: "id", Key: q.Key(), Dispatch: 1, Verdict: effect.VerdictDone, By: "support", Reason: "looked"}
	_, err := ledger.Resolve(verdict, after(0).Now)
	must(t, err)
	want, _, err := ledger.Find(q.Key())
	must(t, err)
	want.Receipt, want.Unknown = "serial 17\n"+strings.Repeat("x", 4000), []byte(`{"new":{"history":[1]}}`)
	must(t, ledger.Put(want))
	for n := range 100 {
		commit(t, ledger, finished(t, n, 1000))
	}

	got, err := ledger.Open(q, after(0))
	must(t, err)
	want.History, want.Receipt = nil, want.Receipt[:effect.ShrunkReceiptBytes-len("…")]+"…"
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(effect.Resolution{}, "Ledger", "Key")); diff != "" {
		t.Error(diff)
	}
	if step := effect.Decide(got, q, effect.Answer{}, after(0)); step.Action != effect.Finish {
		t.Errorf("its replay says %s", step.Action)
	}
	for name, whole := range map[string]bool{"e0": false, "e70": true} {
		if record, err := ledger.Select(name); err != nil || (len(record.Receipt) == 1000) != whole {
			t.Errorf("%s has a receipt of %d bytes, %v", name, len(record.Receipt), err)
		}
	}
}

// Each release adds an effect and now and then sets thirty values anew, all with the longest receipt.
func TestTheLedgerGrowsOnlyByShrunkRecords(t *testing.T) {
	const assignments, releases, shrunkBytes = 30, 300, 550
	ledger := neverShrunk(t, assignments+100, effect.MaxReceiptBytes)
	for release := range releases {
		commit(t, ledger, finished(t, ledger.Len(), effect.MaxReceiptBytes))
		for n := 0; n < assignments && release%10 == 0; n++ {
			commit(t, ledger, finished(t, n, effect.MaxReceiptBytes))
		}
	}
	if size, limit := len(ledger.Encode()), ledger.Len()*shrunkBytes+2*effect.RecentBytes; size > limit {
		t.Errorf("%d records take %d bytes, want at most %d", ledger.Len(), size, limit)
	}
}

func TestAChangeTouchesAsFewBlocksInALargeLedger(t *testing.T) {
	for name, change := range map[string]effect.Record{
		"the oldest grows": finished(t, 0, 4000), "the oldest gets shorter": finished(t, 0, 0),
		"one in the middle grows": finished(t, 500, 4000), "one is added": finished(t, -1, 100),
	} {
		small, large := commit(t, neverShrunk(t, 1000, 64), change), commit(t, neverShrunk(t, 10_000, 64), change)
		if large > small+1 || large > 12 {
			t.Errorf("%s: %d blocks change with 10,000 records, and %d with 1,000", name, large, small)
		}
	}
}

func TestAnOutcomeThatMovesItsRecordFitsTheReservedSpace(t *testing.T) {
	q := request("e0", nothing)
	ledger, sending := neverShrunk(t, 100, 1000), recordIn(t, effect.InFlight, q)
	must(t, ledger.Put(sending))
	claimed := len(ledger.Encode()) + ledger.ReserveBytes()
	worst := effect.Answer{Outcome: effect.OutcomeDone, Receipt: strings.Repeat("\x01", effect.MaxReceiptBytes)}
	must(t, ledger.Put(effect.Sent(sending, q, worst, after(0)).Record))
	if record, _, _ := ledger.Find(q.Key()); record.Place != 1 || len(ledger.Encode()) > claimed {
		t.Errorf("the record has place %d, and the ledger takes %d bytes of %d", record.Place, len(ledger.Encode()), claimed)
	}
}
