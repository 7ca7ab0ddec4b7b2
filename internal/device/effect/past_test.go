package effect_test

import (
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/test/rig/rigtest"
)

var shownImage = digest.Of([]byte("image"))

// ledgerAfter has an unknown past, of which the slots showed 2.0 and 3.0.
func ledgerAfter(t *testing.T) *effect.Ledger {
	t.Helper()
	past := effect.UnknownPast{Releases: []string{"named"}, Transitions: []string{"spring"}, Evidence: new(effect.Evidence)}
	past.Evidence.AddSlots([]slot.Slot{{Installs: 1, Version: "2.0"}, {Installs: 1, Version: "3.0", Image: shownImage}, {Version: "flashed"}})
	ledger, err := effect.DecodeLedger(effect.NewLedgerWithUnknownPast("id", "gw-1", past).Encode())
	rigtest.Must(t, err)
	return ledger
}

func inBundle(name, version, release string, scope effect.Scope) effect.Request {
	return effect.Request{
		Identity: effect.Identity{Name: name, Version: 1, Device: "gw-1", Scope: scope}, Class: effect.External,
		Contract: effect.Contract{TimeoutMillis: 1000}, Target: "target", Bundle: version, Release: release,
	}
}

func perRelease(name, version, release string) effect.Request {
	return inBundle(name, version, release, effect.Scope{Per: effect.PerRelease, Name: release})
}

func opened(t *testing.T, ledger *effect.Ledger, q effect.Request) effect.Record {
	t.Helper()
	record, err := ledger.Open(q, effect.Moment{})
	rigtest.Must(t, err)
	rigtest.Must(t, ledger.Put(record))
	return record
}

func ruled(t *testing.T, ledger *effect.Ledger, r effect.Record, verdict effect.Verdict) {
	t.Helper()
	entry, err := ledger.Resolve(effect.Resolution{Ledger: ledger.Header().ID, Key: r.Key, Dispatch: r.Dispatch, Verdict: verdict}, effect.Moment{}.Now)
	if err != nil || entry.Decision != reason.Accepted {
		t.Fatalf("the verdict is %s: %v", entry.Decision, err)
	}
}

func TestWhatAnUnknownPastDoubts(t *testing.T) {
	for name, test := range map[string]struct {
		request effect.Request
		doubted bool
	}{
		"a newer bundle":            {perRelease("e", "3.1", "autumn"), false},
		"a newer transition":        {inBundle("e", "3.1", "", effect.Scope{Per: effect.PerTransition, Name: "autumn"}), false},
		"a new image":               {inBundle("e", "3.1", "", effect.SlotScope("rootfs.1", digest.Of(nil))), false},
		"the newest shown":          {perRelease("e", "3.0", "autumn"), true},
		"one between":               {perRelease("e", "2.5", "autumn"), true},
		"no version":                {perRelease("e", "", "autumn"), true},
		"an unordered version":      {perRelease("e", "next", "autumn"), true},
		"once per device":           {inBundle("e", "3.1", "", effect.Scope{Per: effect.PerDevice}), true},
		"a named release":           {perRelease("e", "3.1", "named"), true},
		"a named transition":        {inBundle("e", "3.1", "", effect.Scope{Per: effect.PerTransition, Name: "spring"}), true},
		"a rebuild of a release":    {perRelease("e", "3.0.1", "3"), true},
		"an image that a slot held": {inBundle("e", "3.1", "", effect.SlotScope("rootfs.1", shownImage)), true},
	} {
		if record := opened(t, ledgerAfter(t), test.request); record.DoubtsPast() != test.doubted || record.InDoubt() != test.doubted {
			t.Errorf("%s: the record is %s", name, record.State)
		}
	}
}

func TestADispatchEndsADoubtAboutThePast(t *testing.T) {
	q := perRelease("e", "3.0", "autumn")
	sending := opened(t, ledgerAfter(t), q).Sending(q, effect.Moment{})
	if lost := effect.Sent(sending, q, effect.Answer{Outcome: effect.OutcomeUnknown}, effect.Moment{}).Record; sending.DoubtsPast() || lost.DoubtsPast() {
		t.Error("a doubt about a dispatch passes for one about the past")
	}
}

func TestALedgerThatWentBack(t *testing.T) {
	ledger := effect.NewLedger("id", "gw-1")
	finished, owed := perRelease("finished", "9", "9"), perRelease("owed", "9", "9")
	rigtest.Must(t, ledger.Put(effect.Decide(opened(t, ledger, finished), finished, effect.Answer{Outcome: effect.OutcomeDone}, effect.Moment{}).Record))
	opened(t, ledger, owed)
	rigtest.Must(t, ledger.Rewind("new", *ledgerAfter(t).Header().UnknownPast))

	if record := opened(t, ledger, finished); record.State != effect.Done {
		t.Errorf("a receipt became %s", record.State)
	}
	record := opened(t, ledger, owed)
	if !record.DoubtsPast() {
		t.Errorf("an owed effect, which may have run since, is %s", record.State)
	}
	forgotten := effect.Resolution{Ledger: "id", Key: record.Key, Dispatch: record.Dispatch, Verdict: effect.VerdictNotDone}
	if entry, _ := ledger.Resolve(forgotten, effect.Moment{}.Now); entry.Decision != reason.Rejected {
		t.Errorf("a verdict from the forgotten time is %s", entry.Decision)
	}
}

func TestACompensationOfAnUnknownOriginal(t *testing.T) {
	undo := perRelease("undo", "4.0", "4.0")
	undo.Compensates, undo.Contract.Keyed, undo.Contract.Queryable = effect.Original{Name: "fuse"}, true, true
	fuse := inBundle("fuse", "4.0", "4.0", effect.Scope{Per: effect.PerDevice})
	sends := func(t *testing.T, ledger *effect.Ledger, q effect.Request) bool {
		t.Helper()
		due, err := ledger.Compensable(q)
		rigtest.Must(t, err)
		return due && effect.Decide(opened(t, ledger, q), q, effect.Answer{Outcome: effect.OutcomeAbsent}, effect.Moment{}).Action == effect.Send
	}
	for _, class := range []effect.Class{effect.External, effect.Assign} {
		for _, answer := range []struct {
			about   effect.Request
			verdict effect.Verdict
			runs    bool
		}{
			{undo, effect.VerdictNotDone, true}, {undo, effect.VerdictDone, false},
			{fuse, effect.VerdictDone, true}, {fuse, effect.VerdictNotDone, false},
		} {
			t.Run(string(class)+"/"+answer.about.Name+" "+string(answer.verdict), func(t *testing.T) {
				ledger, q := ledgerAfter(t), undo
				if q.Class = class; sends(t, ledger, q) || !opened(t, ledger, q).DoubtsPast() {
					t.Fatal("the compensation is not in doubt")
				}
				ruled(t, ledger, opened(t, ledger, answer.about), answer.verdict)
				if got := sends(t, ledger, q); got != answer.runs {
					t.Errorf("whether it is sent: %t", got)
				}
			})
		}
	}
}
