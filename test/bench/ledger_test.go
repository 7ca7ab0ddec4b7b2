//go:build bench

package bench_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/rauc/bundle"
	"pawl/test/ledgertest"
	"pawl/test/rig/rigtest"
)

// BenchmarkLedgerGrowth times a hook call that runs one new effect, with real
// syncs and a real command, on ledgers of 100 and of 1,000 records in turn. It
// leaves out the start of the hook's process, which would only flatter the ratio.
func BenchmarkLedgerGrowth(b *testing.B) {
	const target = 3
	small, large := newFilledLedger(b, 100), newFilledLedger(b, 1000)
	var withSmall, withLarge []time.Duration
	for b.Loop() {
		withSmall, withLarge = append(withSmall, small.timeOneMore(b)), append(withLarge, large.timeOneMore(b))
	}
	slices.Sort(withSmall)
	slices.Sort(withLarge)
	base, grown := withSmall[b.N/2], withLarge[b.N/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(base.Seconds()*1000, "ms@100")
	b.ReportMetric(grown.Seconds()*1000, "ms@1000")
	b.ReportMetric(float64(grown)/float64(base), "ratio")
	if grown > target*base {
		b.Errorf("one more effect takes %v with 1,000 records and %v with 100; the target is %d times", grown, base, target)
	}
}

// filledLedger is a device that can be put back to a number of records.
type filledLedger struct {
	dir     string
	plan    *plan.Plan
	payload []byte
}

func newFilledLedger(b *testing.B, records int) *filledLedger {
	l := &filledLedger{dir: b.TempDir()}
	text := "release = 'new'\n[[effect]]\nname = 'maintenance-event'\nclass = 'external'\nonce_per = 'release'\non = 'post-install'\n" +
		"on_unknown = 'hold'\nrun = ['echo', '" + strings.Repeat("receipt ", 8) + "']\n"
	rigtest.Must(b, os.WriteFile(filepath.Join(l.dir, plan.FileName), []byte(text), 0o644))
	var err error
	l.plan, err = plan.InDir(l.dir).Read()
	rigtest.Must(b, err)
	rigtest.Must(b, (&device.Device{Store: l.store(), Clock: sysclock.Clock{}}).Init(b.Context(), "gw-1", nil))
	l.call(b)
	ledgertest.Age(b, l.dir, "maintenance-event", records)
	aged, err := l.store().Ledger(b.Context())
	rigtest.Must(b, err)
	l.payload, l.plan.Release = aged.Encode(), "next"
	return l
}

func (l *filledLedger) store() *state.Store {
	return state.Open(state.Options{Dir: l.dir, FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader})
}

func (l *filledLedger) call(b *testing.B) {
	env := bundle.Env{"PATH=" + os.Getenv("PATH"), bundle.SlotName + "=rootfs.1", bundle.SlotClass + "=rootfs"}
	report, err := hook.Runner{Store: l.store(), Clock: sysclock.Clock{}, Targets: runner.Targets{}, Env: env}.RunHook(b.Context(), l.plan, plan.PostInstall)
	if err != nil || report.Effects[0].Dispatches != 1 {
		b.Fatalf("the hook returned %+v, %v", report, err)
	}
}

func (l *filledLedger) timeOneMore(b *testing.B) time.Duration {
	rigtest.Must(b, durable.New(durable.OS{}, l.dir, l.dir, "ledger").With(b.Context(), func(tx *durable.Tx) error {
		if _, err := tx.Read(); err != nil {
			return err
		}
		return tx.Commit(l.payload, 0)
	}))
	start := time.Now()
	l.call(b)
	return time.Since(start)
}
