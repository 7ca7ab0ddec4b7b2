package hook_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/hook/trial"
)

func TestMain(m *testing.M) {
	// The command line can override both.
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300")
	m.Run()
}

func parse(t rapid.TB, text string) *plan.Plan {
	t.Helper()
	p, err := plan.Source{Dir: "/bundle", Name: plan.FileName, Files: fstest.MapFS{plan.FileName: {Data: []byte(text)}}}.Read()
	must(t, err)
	return p
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const settle = 20 * time.Second

// network does all that the plan allows between a device and its target. It
// loses queries, lets a call take all of its time, and holds a request back for
// up to the settle time after that.
type network struct {
	*trial.Device
	t       *rapid.T
	calm    bool
	delayed []delayedCall
}

type delayedCall struct {
	runner.Call
	due time.Time
}

func (n *network) Call(ctx context.Context, call runner.Call) effect.Answer {
	silence := effect.Answer{Outcome: effect.OutcomeUnknown}
	if !n.calm && rapid.IntRange(0, 3).Draw(n.t, "slow") == 3 {
		must(n.t, n.Sleep(ctx, call.Timeout-time.Millisecond))
	}
	switch {
	case n.calm:
	case call.Purpose == runner.Query && rapid.IntRange(0, 3).Draw(n.t, "query") == 3:
		return silence
	case call.Purpose == runner.Dispatch:
		switch fate := rapid.SampledFrom([]trial.Fault{
			"", "refuse", "delay", trial.LoseRequest, trial.LoseReply, trial.CutBeforeDispatch, trial.CutAfterTarget, trial.CutInReceipt,
		}).Draw(n.t, "dispatch"); fate {
		case "refuse":
			return effect.Answer{Outcome: effect.OutcomeAbsent}
		case "delay":
			delay := rapid.SampledFrom([]time.Duration{time.Millisecond, settle / 2, settle}).Draw(n.t, "delay")
			n.delayed = append(n.delayed, delayedCall{call, n.Time.Wall.Add(delay)})
			slices.SortFunc(n.delayed, func(a, b delayedCall) int { return a.due.Compare(b.due) })
			return silence
		default:
			n.Faults = []trial.Fault{fate}
			defer func() { n.Faults = nil }()
		}
	}
	return n.Device.Call(ctx, call)
}

func (n *network) Sleep(ctx context.Context, span time.Duration) error {
	end := n.Time.Wall.Add(span)
	for len(n.delayed) > 0 && !n.delayed[0].due.After(end) {
		_ = n.Device.Sleep(ctx, n.delayed[0].due.Sub(n.Time.Wall))
		n.Device.Call(ctx, n.delayed[0].Call)
		n.delayed = n.delayed[1:]
	}
	return n.Device.Sleep(ctx, end.Sub(n.Time.Wall))
}

func drawPlan(t *rapid.T) *plan.Plan {
	text := fmt.Sprintf("[[effect]]\nname = 'e'\nclass = 'external'\non = 'boot'\nonce_per = 'device'\non_unknown = 'hold'\nsettle = %q\nhttp.url = 'http://target/'\n", settle)
	keyed, queryable := rapid.Bool().Draw(t, "keyed"), rapid.Bool().Draw(t, "queryable")
	if queryable {
		text += "http.query_url = 'http://target/${PAWL_EFFECT_KEY}'\n"
	}
	if keyed || queryable {
		text += fmt.Sprintf("keyed = %t\nkey_lifetime = %q\n", keyed, rapid.SampledFrom([]string{"forever", "1m", "1h"}).Draw(t, "lifetime"))
	}
	return parse(t, text)
}

// Whatever happens, the target acts at most once, the ledger never says more
// than is true, and a target that remembers for ever needs no operator.
func TestNoRepeatAndNoInventedOutcome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, p := t.Context(), drawPlan(t)
		device, err := trial.NewDevice(ctx)
		must(t, err)
		device.AddTarget(p.Effects[0])
		world := &network{Device: device, t: t}
		hooks := func() hook.Runner { return hook.Runner{Store: device.Store(), Clock: world, Targets: world} }
		install := func() error {
			_, err := hooks().RunStage(ctx, p, hook.Stage{Point: plan.Boot})
			return err
		}
		t.Repeat(map[string]func(*rapid.T){
			"install": func(t *rapid.T) {
				if err := install(); err == nil && device.Acts("e") != 1 {
					t.Fatalf("the hook succeeded after %d acts", device.Acts("e"))
				}
				if device.Disk.SyncDir("/") != nil || rapid.Bool().Draw(t, "reboot") {
					device.Reboot()
					device.Time.Trusted = rapid.Bool().Draw(t, "trusted")
				}
			},
			"reconcile": func(t *rapid.T) {
				_, err := hooks().QueryDoubts(ctx)
				must(t, err)
			},
			"wait": func(t *rapid.T) {
				must(t, world.Sleep(ctx, rapid.SampledFrom([]time.Duration{time.Second, settle, 50 * time.Second, time.Hour}).Draw(t, "span")))
			},
			"": func(t *rapid.T) { checkTruth(t, world) },
		})
		world.calm = true
		must(t, world.Sleep(ctx, 2*plan.DefaultTimeout))
		if err := install(); err != nil && p.Effects[0].Contract().RemembersForever() {
			t.Fatalf("in calm weather the effect is still not done: %v", err)
		}
		checkTruth(t, world)
	})
}

func checkTruth(t *rapid.T, world *network) {
	ledger, err := world.Store().Ledger(t.Context())
	must(t, err)
	records, err := ledger.Records()
	must(t, err)
	acts := world.Acts("e")
	if acts > 1 {
		t.Fatalf("the target acted %d times: %+v", acts, records)
	}
	for _, record := range records {
		if record.State == effect.Done && acts == 0 || record.State == effect.Planned && acts+len(world.delayed) > 0 {
			t.Fatalf("after %d acts, with %d requests on their way, the record is %+v", acts, len(world.delayed), record)
		}
	}
}
