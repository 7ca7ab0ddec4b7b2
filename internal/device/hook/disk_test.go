package hook_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"pawl/internal/device"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/hook/trial"
	"pawl/internal/device/state"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

// meter counts a disk's syncs and the bytes written, and can fail a sync or fill the disk.
type meter struct {
	durable.FS
	syncs, failSync, written int
	full                     bool
}

func (m *meter) sync() error {
	if m.syncs++; m.syncs == m.failSync {
		return syscall.EIO
	}
	return nil
}

func (m *meter) SyncDir(string) error { return m.sync() }

func (m *meter) MkdirAll(dir string) error { return cmp.Or(os.MkdirAll(dir, 0o700), m.sync()) }

func (m *meter) Open(path string) (durable.File, error) {
	file, err := m.FS.Open(path)
	return meteredFile{file, m}, err
}

func (m *meter) Create(path string) (durable.File, error) {
	file, err := m.FS.Create(path)
	return meteredFile{file, m}, err
}

type meteredFile struct {
	durable.File
	meter *meter
}

func (f meteredFile) Sync() error { return f.meter.sync() }

func (f meteredFile) WriteAt(data []byte, offset int64) (int, error) {
	f.meter.written += len(data)
	return f.File.WriteAt(data, offset)
}

func (f meteredFile) Grow(size int64) error {
	if have, _ := f.Size(); f.meter.full && size > have {
		return syscall.ENOSPC
	}
	return f.File.Grow(size)
}

// bench is a provisioned device on the real filesystem, whose syncs are counted
// in place of being made.
type bench struct {
	*trial.Device
	*meter
	dir     string
	plan    *plan.Plan
	targets hook.Targets
}

func newBench(t *testing.T, effects int, fields string) *bench {
	t.Helper()
	simulated, err := trial.NewDevice(t.Context())
	must(t, err)
	var text strings.Builder
	for i := range effects {
		fmt.Fprintf(&text, "[[effect]]\nname = 'e%d'\non = 'post-install'\nrun = ['target']\n%s\n", i, fields)
	}
	b := &bench{Device: simulated, meter: &meter{FS: durable.OS{}}, dir: t.TempDir(), plan: parse(t, text.String()), targets: simulated}
	for _, e := range b.plan.Effects {
		b.AddTarget(e)
	}
	must(t, (&device.Device{Store: b.store(), Clock: b}).Init(t.Context(), trial.DeviceID, nil))
	return b
}

func (b *bench) store() *state.Store {
	return state.Open(state.Options{Dir: b.dir, FS: b.meter, Clock: b, Random: rand.Reader})
}

// call is one hook call by a new process.
func (b *bench) call(ctx context.Context, point plan.Point) (hook.Report, error) {
	hooks := hook.Runner{Store: b.store(), Clock: b, Targets: b.targets, Env: raucEnv(), Device: trial.DeviceID}
	b.syncs = 0
	return hooks.RunHook(ctx, b.plan, point)
}

const (
	held    = "class = 'external'\nonce_per = 'device'\non_unknown = 'hold'"
	queried = "class = 'external'\nonce_per = 'device'\nquery = ['target', 'status']"
	assign  = "class = 'assign'\nquery = ['target', 'status']"
)

// The most syncs that a call may make.
const perEffect, perCall = 4, 12

func TestSyncsInOneCall(t *testing.T) {
	for _, fields := range []string{held, queried, assign} {
		for _, effects := range []int{1, 20} {
			b := newBench(t, effects, fields)
			for _, call := range []struct {
				name        string
				point       plan.Point
				least, most int
			}{
				{"the first call", plan.PostInstall, perEffect * effects, perEffect*effects + perCall},
				{"a replay", plan.PostInstall, 2, perCall},
				{"install-check", plan.InstallCheck, 2, perCall},
			} {
				_, err := b.call(t.Context(), call.point)
				must(t, err)
				t.Logf("%s, %d effects: %d syncs", call.name, effects, b.syncs)
				if b.syncs < call.least || b.syncs > call.most {
					t.Errorf("%s with %d effects of\n%s\nmade %d syncs, want %d to %d", call.name, effects, fields, b.syncs, call.least, call.most)
				}
			}
		}
	}
}

func TestSyncsInTheCallThatMakesTheLedger(t *testing.T) {
	b := newBench(t, 1, queried)
	b.dir, b.plan.CreateLedger = t.TempDir(), true
	if _, err := b.call(t.Context(), plan.PostInstall); err != nil || b.Acts("e0") != 1 || b.syncs > perEffect+perCall {
		t.Errorf("the hook returned %v after %d acts and %d syncs", err, b.Acts("e0"), b.syncs)
	}
}

func TestNothingIsSentAfterAFailedSync(t *testing.T) {
	sound := newBench(t, 1, held)
	_, err := sound.call(t.Context(), plan.PostInstall)
	must(t, err)
	const receiptSyncs = 2
	for failing := 1; failing <= sound.syncs; failing++ {
		b := newBench(t, 1, held)
		b.failSync = failing
		if _, err := b.call(t.Context(), plan.PostInstall); !reason.Is(err, reason.StateUnwritable) {
			t.Errorf("with sync %d failing, the hook returned %v", failing, err)
		}
		if failing <= sound.syncs-receiptSyncs && b.Acts("e0") != 0 {
			t.Errorf("the effect was sent although sync %d failed", failing)
		}
		b.failSync = 0
		if _, err := b.call(t.Context(), plan.PostInstall); b.Acts("e0") > 1 || err == nil && b.Acts("e0") != 1 {
			t.Errorf("after sync %d failed, a retry returned %v, and the target has acted %d times", failing, err, b.Acts("e0"))
		}
	}
}

func TestAFullDiskStopsTheDispatch(t *testing.T) {
	b := newBench(t, 1, held)
	b.full = true
	if _, err := b.call(t.Context(), plan.PostInstall); !reason.Is(err, reason.StateUnwritable) || b.Acts("e0") != 0 {
		t.Errorf("the hook returned %v, and the target acted %d times", err, b.Acts("e0"))
	}
}

type targetsFunc func(runner.Call) effect.Answer

func (f targetsFunc) Call(_ context.Context, call runner.Call) effect.Answer { return f(call) }

func TestAFullDiskNeverStopsTheReceipt(t *testing.T) {
	b := newBench(t, 1, held)
	// JSON spends six bytes on each of these.
	receipt := strings.Repeat("\x01", effect.MaxReceiptBytes)
	b.targets = targetsFunc(func(runner.Call) effect.Answer {
		b.full = true
		return effect.Answer{Outcome: effect.OutcomeDone, Receipt: receipt}
	})
	for range 2 {
		if report, err := b.call(t.Context(), plan.PostInstall); err != nil || report.Effects[0].Receipt != receipt {
			t.Fatalf("the hook returned %v", err)
		}
	}
}
