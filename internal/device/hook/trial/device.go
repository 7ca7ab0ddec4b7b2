package trial

import (
	"context"
	"crypto/rand"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/statement"
)

// DeviceID is the id of every simulated device.
const DeviceID statement.DeviceID = "trial"

// Fault is what goes wrong with one dispatch.
type Fault string

// The faults. The zero Fault is none.
const (
	// LoseRequest and LoseReply leave the hook alive, with no answer.
	LoseRequest Fault = "lose-request"
	LoseReply   Fault = "lose-reply"
	// CutBeforeDispatch falls after the record says in-flight.
	CutBeforeDispatch Fault = "cut-before-dispatch"
	CutAfterTarget    Fault = "cut-after-target"
	// CutInReceipt tears the first write that follows the dispatch.
	CutInReceipt Fault = "cut-in-receipt"
)

// Device is a simulated device, with a fake target for each effect.
// It is a hook's clock and its targets. Time passes only in Sleep.
type Device struct {
	Disk *Disk
	// Time is what Now returns.
	Time clock.Instant
	// Faults hit the next dispatches, one each.
	Faults []Fault

	targets map[string]*fakeTarget
}

// NewDevice makes a device with an empty ledger and a trusted clock.
func NewDevice(ctx context.Context) (*Device, error) {
	d := &Device{
		Disk: NewDisk(), targets: map[string]*fakeTarget{},
		Time: clock.Instant{Boot: clock.BootID(rand.Text()), Wall: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Trusted: true},
	}
	store := d.Store()
	if err := store.CreateIdentity(ctx, DeviceID); err != nil {
		return nil, err
	}
	return d, store.CreateLedger(ctx, DeviceID, nil)
}

// Store opens the device's state, as a new process would.
func (d *Device) Store() *state.Store {
	return state.Open(state.Options{Dir: "/state", FS: d.Disk, Clock: d, Random: rand.Reader})
}

// Reboot starts a new boot, with the power on and no lock held.
func (d *Device) Reboot() {
	d.Time.Boot, d.Time.UptimeMillis = clock.BootID(rand.Text()), 0
	d.Disk.off, d.Disk.tearing = false, false
	clear(d.Disk.locks)
}

// Now implements clock.Clock.
func (d *Device) Now() (clock.Instant, error) { return d.Time, nil }

// Sleep implements clock.Clock, and returns at once.
func (d *Device) Sleep(ctx context.Context, span time.Duration) error {
	d.Time.UptimeMillis += span.Milliseconds()
	d.Time.Wall = d.Time.Wall.Add(span)
	return ctx.Err()
}

// AddTarget gives an effect a fake target that keeps the effect's contract. One
// that it already has keeps its own.
func (d *Device) AddTarget(e plan.Effect) {
	if d.targets[e.Name] == nil {
		d.targets[e.Name] = &fakeTarget{class: e.Class, contract: e.Contract(), known: map[effect.Key]knownKey{}}
	}
}

// Acts counts what an effect's fake target really did.
func (d *Device) Acts(name string) int { return d.targets[name].acts }

// Call implements hook.Targets.
func (d *Device) Call(_ context.Context, call runner.Call) effect.Answer {
	target, silence := d.targets[call.Effect], effect.Answer{Outcome: effect.OutcomeUnknown, Detail: "no reply"}
	switch {
	case d.Disk.off:
		return silence
	case call.Purpose == runner.Precondition:
		return effect.Answer{Outcome: effect.OutcomeDone}
	case call.Purpose == runner.Query:
		return target.query(call, d.Time.Wall)
	}
	var fault Fault
	if len(d.Faults) > 0 {
		fault, d.Faults = d.Faults[0], d.Faults[1:]
	}
	d.Disk.off, d.Disk.tearing = fault == CutBeforeDispatch || fault == CutAfterTarget, fault == CutInReceipt
	if fault == LoseRequest || fault == CutBeforeDispatch {
		return silence
	}
	answer := target.dispatch(call, d.Time.Wall)
	if fault == LoseReply || fault == CutAfterTarget {
		return silence
	}
	return answer
}
