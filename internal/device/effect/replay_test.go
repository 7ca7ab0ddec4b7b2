package effect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
)

var (
	nothing   = effect.Contract{}
	queryable = effect.Contract{Queryable: true}
	settling  = effect.Contract{Queryable: true, SettleMillis: 30_000}
	forgetful = effect.Contract{Queryable: true, LifetimeMillis: 3_600_000}
	keyed     = effect.Contract{Keyed: true, LifetimeMillis: 3_600_000}
)

func TestReplayTable(t *testing.T) {
	const done, absent, conflict, unknown = effect.OutcomeDone, effect.OutcomeAbsent, effect.OutcomeConflict, effect.OutcomeUnknown
	for _, row := range []struct {
		found    effect.State
		contract effect.Contract
		queried  effect.Outcome
		elapsed  time.Duration
		action   effect.Action
		becomes  effect.State
	}{
		{effect.Planned, nothing, "", 0, effect.Send, effect.Planned},
		{effect.Planned, queryable, absent, 0, effect.Send, effect.Planned},
		{effect.Planned, queryable, done, 0, effect.Finish, effect.Done},
		{effect.Planned, queryable, unknown, 0, effect.Stop, effect.Planned},
		{effect.Planned, queryable, conflict, 0, effect.Stop, effect.Planned},
		{effect.Done, queryable, "", 0, effect.Finish, effect.Done},
		{effect.Done, queryable, absent, 0, effect.Stop, effect.Unresolved},
		{effect.Done, queryable, conflict, 0, effect.Stop, effect.Done},
		{effect.InFlight, nothing, "", time.Hour, effect.Stop, effect.Unresolved},
		{effect.InFlight, queryable, done, 0, effect.Finish, effect.Done},
		{effect.InFlight, queryable, absent, 0, effect.Send, effect.Planned},
		{effect.InFlight, queryable, unknown, 0, effect.Query, effect.Unresolved},
		{effect.InFlight, queryable, conflict, 0, effect.Stop, effect.Unresolved},
		// A dispatch that nobody saw end may have gone on until now, whatever its time-out.
		{effect.InFlight, settling, absent, time.Hour, effect.Query, effect.Unresolved},
		{effect.Unresolved, settling, absent, 30*time.Second - time.Millisecond, effect.Query, effect.Unresolved},
		{effect.Unresolved, settling, absent, 30 * time.Second, effect.Send, effect.Planned},
		{effect.Unresolved, forgetful, absent, 59 * time.Minute, effect.Send, effect.Planned},
		{effect.Unresolved, forgetful, absent, time.Hour, effect.Stop, effect.Unresolved},
		{effect.Unresolved, forgetful, done, 2 * time.Hour, effect.Finish, effect.Done},
		{effect.Unresolved, keyed, "", time.Hour - 1001*time.Millisecond, effect.Send, effect.Unresolved},
		{effect.Unresolved, keyed, "", time.Hour - time.Second, effect.Stop, effect.Unresolved},
	} {
		q := request("e", row.contract)
		step := effect.Decide(recordIn(t, row.found, q), q, effect.Answer{Outcome: row.queried}, after(row.elapsed))
		if step.Action != row.action || step.Record.State != row.becomes {
			t.Errorf("%+v: got %s, and a record that is %s", row, step.Action, step.Record.State)
		}
	}
}

func TestAbsentProvesNothingUntilTheSendersHaveBeenGoneForTheSettleTime(t *testing.T) {
	q := request("e", settling)
	sends := func(record effect.Record, at effect.Moment) bool {
		return effect.Decide(record, q, effect.Answer{Outcome: effect.OutcomeAbsent}, at).Action == effect.Send
	}
	rebooted := func(uptime time.Duration) effect.Moment {
		at := after(24*time.Hour + uptime)
		at.Now.Boot, at.Now.UptimeMillis, at.Now.Trusted = "second", uptime.Milliseconds(), true
		return at
	}
	began := after(0)
	began.Now.Trusted = true
	killed := recordIn(t, effect.Planned, q).Sending(q, began).Tagged()
	for name, record := range map[string]effect.Record{
		"its hook was killed":  killed,
		"it gave no answer":    effect.Sent(killed, q, effect.Answer{Outcome: effect.OutcomeUnknown}, after(time.Second)).Record,
		"it held the lock":     killed.Overdue(after(time.Minute)),
		"nobody could ask yet": effect.ApplyQuery(killed, q, effect.Answer{}, after(time.Minute)),
	} {
		gone := record.SendersGone(after(time.Hour).Now)
		got := []bool{
			sends(record, after(time.Hour)),
			sends(gone, after(time.Hour+29*time.Second)), sends(gone, after(time.Hour+30*time.Second)),
			sends(record, rebooted(29*time.Second)), sends(record, rebooted(30*time.Second)),
		}
		if want := []bool{false, false, true, false, true}; !slices.Equal(got, want) {
			t.Errorf("%s: it sends %v, want %v", name, got, want)
		}
		if step := effect.Decide(record, q, effect.Answer{Outcome: effect.OutcomeDone}, after(time.Minute)); step.Action != effect.Finish {
			t.Errorf("%s: a query that finds it done leads to %s", name, step.Action)
		}
	}
}

func TestAStateOfANewerPawlIsNeverSent(t *testing.T) {
	q := request("e", effect.Contract{Keyed: true, Queryable: true})
	record := recordIn(t, effect.Unresolved, q)
	record.State = "escrowed"
	for range 2 {
		step := effect.Decide(record, q, effect.Answer{Outcome: effect.OutcomeAbsent}, after(time.Hour))
		if record = step.Record; step.Action != effect.Stop || record.State != "escrowed" {
			t.Fatalf("got %s, and a record that is %s", step.Action, record.State)
		}
	}
}

func TestACallEndsInsideTheKeyLifetime(t *testing.T) {
	q := request("e", effect.Contract{Keyed: true, LifetimeMillis: 60_000, SettleMillis: 10_000})
	q.Contract.TimeoutMillis = 300_000
	for _, test := range []struct {
		state         effect.State
		elapsed, want time.Duration
	}{
		{effect.Planned, 0, 5 * time.Minute},
		{effect.Unresolved, 20 * time.Second, 30 * time.Second},
		// Only "done" counts by now, and that is true whenever it is said.
		{effect.Unresolved, time.Hour, 5 * time.Minute},
	} {
		if got := recordIn(t, test.state, q).TimeLimit(q, after(test.elapsed)); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

// Every decision leaves its input alone, explains itself, and gives the same
// record if it is made again, so that asking again writes nothing.
func TestDecisionsArePureAndExplained(t *testing.T) {
	contracts := rapid.SampledFrom([]effect.Contract{nothing, queryable, settling, forgetful, keyed})
	outcomes := rapid.SampledFrom([]effect.Outcome{effect.OutcomeDone, effect.OutcomeAbsent, effect.OutcomeConflict, effect.OutcomeUnknown})
	rapid.Check(t, func(t *rapid.T) {
		record, elapsed := recordIn(t, effect.Planned, request("e", nothing)), time.Duration(0)
		for range 12 {
			q := request("e", contracts.Draw(t, "contract"))
			q.Recheck = q.Contract.Queryable && rapid.Bool().Draw(t, "recheck")
			elapsed += rapid.SampledFrom([]time.Duration{0, time.Minute, time.Hour}).Draw(t, "pause")
			var queried effect.Answer
			if effect.NeedsQuery(record, q) {
				queried.Outcome = outcomes.Draw(t, "queried")
			}
			before := ledgerOf(t, record).Encode()
			step := effect.Decide(record, q, queried, after(elapsed))
			switch again := effect.Decide(step.Record, q, queried, after(elapsed)); {
			case !slices.Equal(before, ledgerOf(t, record).Encode()):
				t.Fatalf("the decision changed its input")
			case (step.Why == nil) != (step.Action == effect.Finish), (step.Action == effect.Finish) && step.Record.State != effect.Done:
				t.Fatalf("%s has the reason %v, and a record that is %s", step.Action, step.Why, step.Record.State)
			case record.State == effect.Done && step.Action == effect.Send, step.Record.Dispatch < record.Dispatch:
				t.Fatalf("%+v led to %+v", record, step)
			case record.State != effect.Done && !cmp.Equal(again.Record, step.Record):
				t.Fatalf("the same answer again changes the record: %s", cmp.Diff(step.Record, again.Record))
			}
			if record = step.Record; step.Action == effect.Send {
				record = effect.Sent(record.Sending(q, after(elapsed)), q, effect.Answer{Outcome: outcomes.Draw(t, "sent")}, after(elapsed)).Record
			}
		}
	})
}

func TestResolutions(t *testing.T) {
	q := request("e", nothing)
	for _, test := range []struct {
		name     string
		found    effect.State
		change   func(*effect.Resolution)
		decision reason.Decision
		becomes  effect.State
	}{
		{"done", effect.Unresolved, func(*effect.Resolution) {}, reason.Accepted, effect.Done},
		{"not done", effect.InFlight, func(v *effect.Resolution) { v.Verdict = effect.VerdictNotDone }, reason.Accepted, effect.Planned},
		{"done by hand", effect.Planned, func(v *effect.Resolution) { v.Dispatch = 0 }, reason.Accepted, effect.Done},
		{"no news", effect.Done, func(*effect.Resolution) {}, reason.Duplicate, effect.Done},
		{"against a receipt", effect.Done, func(v *effect.Resolution) { v.Verdict = effect.VerdictNotDone }, reason.Conflict, effect.Done},
		{"an earlier dispatch", effect.Unresolved, func(v *effect.Resolution) { v.Dispatch = 0 }, reason.Superseded, effect.Unresolved},
		{"a later dispatch", effect.Unresolved, func(v *effect.Resolution) { v.Dispatch = 2 }, reason.Rejected, effect.Unresolved},
		{"another ledger", effect.Unresolved, func(v *effect.Resolution) { v.Ledger = "lost" }, reason.Rejected, effect.Unresolved},
		{"another key", effect.Unresolved, func(v *effect.Resolution) { v.Key = request("other", nothing).Key() }, reason.Rejected, effect.Unresolved},
		{"another verdict", effect.Unresolved, func(v *effect.Resolution) { v.Verdict = "maybe" }, reason.Rejected, effect.Unresolved},
	} {
		ledger := ledgerOf(t, recordIn(t, test.found, q))
		verdict := effect.Resolution{Ledger: "id", Key: q.Key(), Dispatch: 1, Verdict: effect.VerdictDone, By: "support", Reason: "looked"}
		test.change(&verdict)
		entry, err := ledger.Resolve(verdict, after(0).Now)
		must(t, err)
		record, _, err := ledger.Find(q.Key())
		must(t, err)
		if recorded := len(record.Resolutions) == 1; entry.Decision != test.decision || record.State != test.becomes || recorded != (test.decision == reason.Accepted) {
			t.Errorf("%s: %s (%s), and the record is %+v", test.name, entry.Decision, entry.Text, record)
		}
	}
}

func TestARetryIsHeldOnlyIfItCannotSettleTheEffect(t *testing.T) {
	for _, test := range []struct {
		contract effect.Contract
		attempt  string
		elapsed  time.Duration
		held     bool
	}{
		{nothing, "attempt-1", 0, true},
		{nothing, "attempt-2", 0, false},
		{effect.Contract{Optional: true}, "attempt-1", 0, false},
		{queryable, "attempt-1", 0, false},
		{keyed, "attempt-1", time.Minute, false},
		{keyed, "attempt-1", time.Hour, true},
	} {
		why, err := ledgerOf(t, recordIn(t, effect.Unresolved, request("e", test.contract))).Hold([]string{test.attempt}, after(test.elapsed).Now)
		if err != nil || (why != nil) != test.held {
			t.Errorf("%+v: got %v, %v", test, why, err)
		}
	}
}

func TestReports(t *testing.T) {
	ledger := ledgerOf(t)
	for _, state := range states {
		must(t, ledger.Put(recordIn(t, state, request(string(state), nothing))))
	}
	dismissed, _, err := recordIn(t, effect.Planned, request("dismissed", nothing)).Dismiss("support", "abandoned", after(0).Now)
	must(t, err)
	must(t, ledger.Put(dismissed))
	check := func(what string, briefs []effect.Info, want ...string) {
		t.Helper()
		if !slices.EqualFunc(briefs, want, func(brief effect.Info, name string) bool { return brief.Name == name }) {
			t.Errorf("%s lists %+v, want %v", what, briefs, want)
		}
	}
	summary, err := ledger.Summary("attempt-1")
	must(t, err)
	check("done", summary.Done, "done")
	check("unresolved", summary.Unresolved, "in-flight", "unresolved")
	check("owed", summary.Owed, "planned")
	for running, want := range map[bool][]string{true: {"planned", "unresolved"}, false: {"planned", "in-flight", "unresolved"}} {
		briefs, err := ledger.NeedingAttention(func(effect.Key) bool { return running })
		must(t, err)
		check("attention", briefs, want...)
	}
}
