package simulated

import (
	"errors"
	"slices"

	"pawl/internal/rauc"
)

// Point is a place between two steps of an install.
type Point string

// The points that package rig has too, under the same names. There are others
// between them. At those in a hook, the hook has done its work but not exited.
const (
	InInstallCheck   Point = "install-check"
	BeforeFirstImage Point = "before-first-image"
	MidWrite         Point = "mid-write"
	InFirstHook      Point = "slot-post-install-rootfs"
	InSecondHook     Point = "slot-post-install-appfs"
	BeforeActivation Point = "before-activation"
	AfterActivation  Point = "after-activation"
)

// step is what happens after a point.
type step struct {
	point Point
	do    func() error
	// failed, if set, tidies up and words the error as RAUC does.
	failed func(error) error
}

// At returns where the running install stands.
func (d *Device) At() (point Point, installing bool) {
	if d.service == nil || d.service.install == nil {
		return "", false
	}
	return d.service.install.steps[0].point, true
}

// HoldAt keeps installs from passing a point, until it is given another or "".
func (d *Device) HoldAt(point Point) { d.holdAt = point }

// FailAt makes the next install that reaches the point fail there.
func (d *Device) FailAt(point Point) { d.failAt = append(d.failAt, point) }

// Step takes the running install to its next point, or to its end. It reports
// false if there is no install, or if that is held, stalled or inside a hook.
func (d *Device) Step() bool {
	point, installing := d.At()
	if !installing || point == d.holdAt || d.service.stalled || d.service.install.stepping {
		return false
	}
	running := d.service.install
	next := running.steps[0]
	err := errors.New("Child process exited with code 1")
	if i := slices.Index(d.failAt, point); i >= 0 {
		d.failAt = slices.Delete(d.failAt, i, i+1)
	} else {
		running.stepping = true
		err = next.do()
		running.stepping = false
	}
	if !running.alive() {
		return true
	}
	running.steps, running.taken = running.steps[1:], running.taken+1
	switch {
	case err != nil && next.failed != nil:
		running.complete(next.failed(err))
	case err != nil || len(running.steps) == 0:
		running.complete(err)
	default:
		d.service.progress = rauc.Progress{Percent: 100 * (running.taken - 1) / (running.taken + len(running.steps)), Step: "Simulating " + string(running.steps[0].point)}
	}
	return true
}

// Run steps until the install ends or can go no further.
func (d *Device) Run() {
	for d.Step() {
		continue
	}
}

// RunTo steps until the install stands at the point, and reports whether it does.
func (d *Device) RunTo(wanted Point) bool {
	for {
		if point, _ := d.At(); point == wanted {
			return true
		}
		if !d.Step() {
			return false
		}
	}
}
