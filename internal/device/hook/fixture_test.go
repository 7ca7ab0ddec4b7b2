package hook_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/hook/trial"
	"pawl/internal/device/state"
	"pawl/internal/platform/durable"
)

// A device keeps its ledger for life. Every build must find in this one what the
// first release left there, under the same keys and fingerprints.
func TestTheFirstReleasesLedger(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	p, err := plan.InDir(dir).Read()
	must(t, err)
	later, err := trial.NewDevice(t.Context())
	must(t, err)
	var sent []string
	hooks := hook.Runner{
		Store: state.Open(state.Options{Dir: dir, FS: durable.OS{}, Clock: later, Random: rand.Reader}), Clock: later, Env: raucEnv(),
		Targets: targetsFunc(func(call runner.Call) effect.Answer {
			if call.Purpose == runner.Dispatch {
				sent = append(sent, call.Effect)
			} else if call.Effect == "owed" && len(sent) == 0 {
				return effect.Answer{Outcome: effect.OutcomeAbsent}
			}
			return effect.Answer{Outcome: effect.OutcomeDone, Receipt: "new"}
		}),
	}
	report, _ := hooks.RunHook(t.Context(), p, plan.PostInstall)
	var got []string
	for _, result := range report.Effects {
		got = append(got, fmt.Sprintf("%s: %s %q", result.Name, result.State, result.Receipt))
	}
	want := []string{
		`firmware: done "runs 3"`, `valve: done "calibrated rootfs.1"`, `resolved: done ""`,
		`owed: done "new"`, `unresolved: unresolved ""`, `in-flight: unresolved ""`,
	}
	if diff := cmp.Diff(want, got); diff != "" || !cmp.Equal(sent, []string{"owed"}) {
		t.Errorf("it sent %v\n%s", sent, diff)
	}
	ledger, err := hooks.Store.Ledger(t.Context())
	must(t, err)
	resolved, err := ledger.Select("resolved")
	must(t, err)
	if ledger.Len() != len(want) || resolved.Resolutions[0].By != "support" || !cmp.Equal(ledger.Header().UnknownPast.Releases, []string{"2026.4"}) {
		t.Errorf("the ledger is now:\n%s", ledger.Encode())
	}
}
