package effect_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// after is a moment in the first boot.
func after(span time.Duration) effect.Moment {
	return effect.Moment{Now: clock.Instant{Boot: "first", UptimeMillis: span.Milliseconds(), Wall: time.Unix(0, 0).UTC().Add(span)}, Attempt: "attempt-1"}
}

func request(name string, contract effect.Contract) effect.Request {
	contract.TimeoutMillis = 1000
	return effect.Request{
		Identity: effect.Identity{Name: name, Version: 1, Device: "gw-1", Scope: effect.Scope{Per: effect.PerDevice}},
		Class:    effect.External, Fingerprint: "inputs", Contract: contract, Target: "target",
	}
}

// recordIn takes a new record of the request to a state, by the usual way there.
func recordIn(t rapid.TB, state effect.State, q effect.Request) effect.Record {
	t.Helper()
	record, err := effect.NewLedger("id", "gw-1").Open(q, after(0))
	must(t, err)
	if state != effect.Planned {
		record = record.Sending(q, after(0))
	}
	switch state {
	case effect.Done:
		record = effect.Decide(record, q, effect.Answer{Outcome: effect.OutcomeDone, Receipt: "receipt"}, after(0)).Record
	case effect.Unresolved:
		record = effect.Sent(record, q, effect.Answer{Outcome: effect.OutcomeUnknown}, after(0)).Record
	default:
	}
	return record
}

func ledgerOf(t rapid.TB, records ...effect.Record) *effect.Ledger {
	t.Helper()
	ledger := effect.NewLedger("id", "gw-1")
	for _, record := range records {
		must(t, ledger.Put(record))
	}
	return ledger
}

var states = []effect.State{effect.Planned, effect.InFlight, effect.Done, effect.Unresolved}

// The ledger finds records without decoding them. No text inside one may mislead it.
func TestTheLedgerIsAListOfRecords(t *testing.T) {
	names := []string{"a", "b", "ab", "done"}
	texts := rapid.SampledFrom([]string{"", "\n", `"name":"a"`, `"attempt":"x"`, "\n" + `{"key":"` + string(request("a", effect.Contract{}).Key()) + `","state":"done"}`})
	rapid.Check(t, func(t *rapid.T) {
		ledger := effect.NewLedger("id", "gw-1")
		var model []effect.Record
		for range rapid.IntRange(0, 10).Draw(t, "puts") {
			q := request(rapid.SampledFrom(names).Draw(t, "name"), effect.Contract{})
			q.Scope = effect.Scope{Per: effect.PerRelease, Name: rapid.SampledFrom(names).Draw(t, "release")}
			record := recordIn(t, rapid.SampledFrom(states).Draw(t, "state"), q)
			record.Receipt = texts.Draw(t, "receipt")
			must(t, ledger.Put(record))
			if i := slices.IndexFunc(model, func(r effect.Record) bool { return r.Key == record.Key }); i >= 0 {
				model[i] = record
			} else {
				model = append(model, record)
			}
		}
		ledger, err := effect.DecodeLedger(ledger.Encode())
		must(t, err)
		check := func(list func() ([]effect.Record, error), wanted func(effect.Record) bool) {
			got, err := list()
			must(t, err)
			want := slices.DeleteFunc(slices.Clone(model), func(r effect.Record) bool { return !wanted(r) })
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || ledger.Len() != len(model) {
				t.Fatalf("the ledger counts %d records, and differs: %s", ledger.Len(), diff)
			}
		}
		check(ledger.Records, func(effect.Record) bool { return true })
		check(ledger.Unfinished, func(r effect.Record) bool { return r.State != effect.Done })
		check(func() ([]effect.Record, error) { return ledger.Named("a") }, func(r effect.Record) bool { return r.Name == "a" })
	})
}

func TestAReceiptIsCutAtItsLimit(t *testing.T) {
	q := request("e", effect.Contract{})
	for _, test := range []struct{ output, want string }{
		{strings.Repeat("x", 4096), strings.Repeat("x", 4096)},
		{strings.Repeat("x", 4097), strings.Repeat("x", 4093) + "…"},
		{strings.Repeat("é", 2049), strings.Repeat("é", 2046) + "…"},
		{"a\xffb", "a\uFFFDb"},
	} {
		step := effect.Sent(recordIn(t, effect.InFlight, q), q, effect.Answer{Outcome: effect.OutcomeDone, Receipt: test.output}, after(0))
		if got := step.Record.Receipt; step.Action != effect.Finish || got != test.want || !utf8.ValidString(got) {
			t.Errorf("%d bytes of output: %s with a receipt of %d bytes", len(test.output), step.Action, len(got))
		}
	}
}

func TestEveryOutcomeFitsTheReservedSpace(t *testing.T) {
	worst := strings.Repeat("\x01", 2*effect.MaxReceiptBytes)
	outcomes := []effect.Outcome{effect.OutcomeDone, effect.OutcomeAbsent, effect.OutcomeConflict, effect.OutcomeUnknown}
	q := request(strings.Repeat("n", 128), effect.Contract{Queryable: true})
	sending := recordIn(t, effect.InFlight, q)
	before := ledgerOf(t, sending)
	for _, sent := range outcomes {
		for _, queried := range outcomes {
			reply, answer := effect.Answer{Outcome: sent, Receipt: worst, Detail: worst}, effect.Answer{Outcome: queried, Receipt: worst, Detail: worst}
			step := effect.Sent(sending, q, reply, after(0))
			if sent == effect.OutcomeDone {
				step = effect.Verify(step.Record, q, reply, answer, after(0))
			} else {
				step = effect.Decide(step.Record, q, answer, after(0))
			}
			if growth := len(ledgerOf(t, step.Record).Encode()) - len(before.Encode()); growth > before.ReserveBytes() {
				t.Errorf("%s and then %s takes %d bytes, and %d are reserved", sent, queried, growth, before.ReserveBytes())
			}
		}
	}
}

func TestHistoryIsBoundedAndKeepsBothEnds(t *testing.T) {
	q := request("e", effect.Contract{})
	record := recordIn(t, effect.Planned, q)
	for range 100 {
		record = effect.Sent(record.Sending(q, after(0)), q, effect.Answer{Outcome: effect.OutcomeAbsent}, after(0)).Record
	}
	if history := record.History; len(history) != effect.MaxHistory || history[0].Dispatch != 1 || history[len(history)-1].Dispatch != 100 {
		t.Errorf("the history is %+v", history)
	}
}

func TestFieldsOfANewerPawlSurvive(t *testing.T) {
	q := request("e", effect.Contract{Keyed: true})
	q.Probe = &effect.Probe{URL: "http://target/"}
	payload := ledgerOf(t, recordIn(t, effect.Unresolved, q)).Encode()
	places := []string{`"format":1,`, `"class":"external",`, `"scope":{`, `"doubt":{`, `"contract":{`, `"history":[{`}
	for i, place := range places {
		payload = bytes.Replace(payload, []byte(place), fmt.Appendf(nil, `%s"new%d":[true],`, place, i), 1)
	}
	ledger, err := effect.DecodeLedger(payload)
	must(t, err)
	record, err := ledger.Open(q, after(0))
	must(t, err)
	must(t, ledger.Put(record.Sending(q, after(time.Minute))))
	for i, place := range places {
		if !bytes.Contains(ledger.Encode(), fmt.Appendf(nil, `"new%d":[true]`, i)) {
			t.Errorf("the field after %s is lost:\n%s", place, ledger.Encode())
		}
	}
}

func TestUnreadableLedgers(t *testing.T) {
	for payload, want := range map[string]reason.Code{
		"":                                 reason.StateDamaged,
		"{}\n":                             reason.StateDamaged,
		`{"format":1,"id":"x"}`:            reason.StateDamaged,
		`{"format":1,"id":"x"}` + "\n{":    reason.StateDamaged,
		`{"format":2,"id":["new"]}` + "\n": reason.StateTooNew,
	} {
		if _, err := effect.DecodeLedger([]byte(payload)); !reason.Is(err, want) {
			t.Errorf("%q returned %v, want %s", payload, err, want)
		}
	}
}

// Whatever a ledger holds, reading it and deciding on it must not panic, and
// must not change it.
func FuzzDecodeLedger(f *testing.F) {
	q := request("e", effect.Contract{Keyed: true, Queryable: true, LifetimeMillis: 5000})
	for _, state := range states {
		f.Add(ledgerOf(f, recordIn(f, state, q)).Encode())
		f.Add(fmt.Appendf(ledgerOf(f).Encode(), `{"key":%q,"state":%q,"class":"external","fingerprint":"inputs"}`+"\n", q.Key(), state))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		original := bytes.Clone(payload)
		ledger, err := effect.DecodeLedger(payload)
		if err != nil {
			return
		}
		_, _ = ledger.NeedingAttention(func(effect.Key) bool { return false })
		_, _ = ledger.Hold([]string{"attempt-1"}, after(0).Now)
		_, _ = ledger.Select("e")
		record, err := ledger.Open(q, after(0))
		if err != nil || record.Key != q.Key() {
			return
		}
		record.TimeLimit(q, after(0))
		step := effect.Decide(record, q, effect.Answer{Outcome: effect.OutcomeAbsent}, after(time.Second))
		if step.Action == effect.Send {
			step.Record = step.Record.Sending(q, after(time.Second))
		}
		must(t, ledger.Put(step.Record))
		if again, found, err := ledger.Find(q.Key()); err != nil || !found || again.State != step.Record.State || !bytes.Equal(payload, original) {
			t.Errorf("the record reads back as %+v, %v", again, err)
		}
	})
}
