package effect_test

import (
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

func perDevice(name string) effect.Request {
	return inBundle(name, "4.0", "4.0", effect.Scope{Per: effect.PerDevice})
}

// assume gives the ledger one assumption. Another number is another word of an operator.
func assume(t *testing.T, ledger *effect.Ledger, number int, name string, verdict statement.Verdict) {
	t.Helper()
	entries, err := ledger.Assume(statement.Assumptions{
		Ledger: ledger.Header().ID, Revision: ledger.Assumed().Revision + 1,
		Assume: []statement.Assumption{{Number: number, Effect: name, Verdict: verdict}},
	}, effect.Moment{}.Now)
	if err != nil || entries[len(entries)-1].Decision != reason.Accepted {
		t.Fatalf("the answer is %v: %v", entries, err)
	}
}

func TestAnAssumptionDoesNotAnswerForARedo(t *testing.T) {
	ledger, q := ledgerAfter(t), perDevice("register")
	assume(t, ledger, 1, q.Name, statement.Done)
	first := opened(t, ledger, q)
	_, err := ledger.Redo(effect.Redo{Ledger: "id", Key: first.Key, Dispatch: first.Dispatch}, effect.Moment{}.Now)
	rigtest.Must(t, err)
	rigtest.Must(t, ledger.Rewind("new", *ledger.Header().UnknownPast))
	assume(t, ledger, 2, q.Name, statement.Done)

	q.Identity = ledger.Current(q.Identity)
	redo := opened(t, ledger, q)
	if !redo.IsRedo() || !redo.InDoubt() {
		t.Fatalf("the record once per %s is %s", redo.Scope.Per, redo.State)
	}
	ruled(t, ledger, redo, effect.VerdictNotDone)
	if version := ledger.Header().UnknownPast.Evidence.NeverRan; version != "" {
		t.Errorf("a verdict on a redo rules out what is newer than %s", version)
	}
}

func TestAnAssumptionThatIsSentAgainLeavesNewWorkInDoubt(t *testing.T) {
	ledger, q := ledgerAfter(t), perDevice("register")
	assume(t, ledger, 1, q.Name, statement.Done)
	opened(t, ledger, q)
	q.Version++
	opened(t, ledger, q)
	rigtest.Must(t, ledger.Rewind("new", *ledger.Header().UnknownPast))

	assume(t, ledger, 1, q.Name, statement.Done)
	if record := opened(t, ledger, q); !record.InDoubt() {
		t.Errorf("the next version is %s", record.State)
	}
	assume(t, ledger, 2, q.Name, statement.Done)
	if record := opened(t, ledger, q); record.State != effect.Done {
		t.Errorf("after a new word it is %s", record.State)
	}
}

func TestACompensationFollowsWhatIsAssumedOfItsOriginal(t *testing.T) {
	for name, test := range map[string]struct {
		request effect.Request
		verdict statement.Verdict
		due     bool
		state   effect.State
	}{
		"never opened":          {perRelease("close", "4.0", "4.0"), statement.NotDone, false, effect.Planned},
		"opened":                {perRelease("close", "4.0", "4.0"), statement.Done, true, effect.Planned},
		"opened, perhaps shut":  {perDevice("close"), statement.Done, true, effect.Unresolved},
		"opened, named release": {inBundle("close", "4.0", "named", effect.SlotScope("rootfs.1", "new")), statement.Done, true, effect.Unresolved},
	} {
		for _, asked := range []bool{false, true} {
			ledger, q := ledgerAfter(t), test.request
			if q.Compensates.Name = "open"; asked {
				opened(t, ledger, q)
			}
			assume(t, ledger, 1, "open", test.verdict)
			if stored, found, _ := ledger.Find(q.Key()); found && (stored.State != test.state || stored.Dismissed == test.due) {
				t.Errorf("%s: the doubt became %s, dismissed %t", name, stored.State, stored.Dismissed)
			}
			due, err := ledger.Compensable(q)
			rigtest.Must(t, err)
			if state := opened(t, ledger, q).State; due != test.due || state != test.state {
				t.Errorf("%s, asked %t: due %t and %s", name, asked, due, state)
			}
		}
	}
}

func TestAVerdictOnACompensationOutlastsAnAssumption(t *testing.T) {
	ledger, q := ledgerAfter(t), perDevice("close")
	q.Compensates.Name = "open"
	ruled(t, ledger, opened(t, ledger, q), effect.VerdictNotDone)
	assume(t, ledger, 1, "open", statement.NotDone)
	if due, err := ledger.Compensable(q); !due {
		t.Errorf("the valve that was found open stays so: %v", err)
	}
}
