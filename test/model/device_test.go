//go:build model

package model_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/agent"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
	"pawl/test/simdisk"
)

const (
	deviceID = "gw-1"
	stateDir = "/data/pawl"
	// maxAgentSteps ends the test if the agent does not come to rest.
	maxAgentSteps = 50
)

// realDevice is the shipped agent and state on a simulated disk and RAUC. It is also the agent's clock,
// bundle cache and plan, so that a download or a soak ends only when the model says so.
type realDevice struct {
	t *testing.T
	*device.Device
	files  *simdisk.Process
	random *rand.ChaCha8
	rauc   *simulated.Device
	agent  *agent.Agent

	// did are its decisions, dispatches and stages since it was last emptied.
	did        []string
	downloaded digest.SHA256
	soaked     bool
	reports    int
}

func newRealDevice(t *testing.T, trust statement.Trust) *realDevice {
	d := &realDevice{t: t, random: rand.NewChaCha8([32]byte{2})}
	d.files = simdisk.New(rand.New(d.random)).Start()
	d.rauc = simulated.New(simulated.Config{Open: func(location string) (simulated.Bundle, error) { return simulated.Bundle{Version: location}, nil }})
	d.Device = &device.Device{Clock: d, Store: state.Open(state.Options{
		Dir: stateDir, FS: d.files, Clock: d, Random: d.random, Trust: func() (*statement.Trust, error) { return &trust, nil },
	})}
	rigtest.Must(t, d.Init(t.Context(), deviceID, &trust))
	d.startAgent()
	d.soak()
	d.did = nil
	return d
}

func (d *realDevice) startAgent() {
	settings := config.Default()
	settings.ImageVersion, settings.Reboot, settings.LinkDeadline.Duration = d.version(), config.Manual, 0
	d.agent = agent.New(agent.Options{
		Config: settings, Device: d.Device, Installer: installer{d.rauc.Connect(nil), d}, Bundles: d, Stages: d, Random: d.random,
		// Check-ins are steps of their own, so the agent's last one before a dispatch goes unanswered.
		CheckIn: func(context.Context) {}, Link: func() campaign.Link { return campaign.Link{Reached: true} },
	})
}

func (d *realDevice) wake() {
	for range maxAgentSteps {
		if fleettest.Get(d.agent.Step(d.t.Context()))(d.t) != agent.Immediately {
			return
		}
	}
	d.t.Fatalf("the agent is still busy after %d steps", maxAgentSteps)
}

func (d *realDevice) download(version string) {
	d.downloaded = bundleOf(version)
	d.wake()
	d.downloaded = ""
}

func (d *realDevice) write() {
	d.rauc.Run()
	d.wake()
}

func (d *realDevice) reboot() {
	rigtest.Must(d.t, d.rauc.Reboot())
	d.startAgent()
	d.wake()
}

func (d *realDevice) soak() {
	d.soaked = true
	d.wake()
	d.soaked = false
}

// version is that of what the booted slot really holds.
func (d *realDevice) version() string {
	version := versions[0]
	_, _ = fmt.Sscanf(d.rauc.SlotContent(d.rauc.Booted()), "rootfs %s", &version) // The factory's image is named otherwise.
	return version
}

func (d *realDevice) spareIsPrimary() bool {
	_, writing := d.rauc.At()
	return !writing && d.rauc.Bootable()[0] != d.rauc.Booted()
}

func (d *realDevice) status() protocol.Status { return fleettest.Get(d.Status(d.t.Context()))(d.t) }

// Submit and SubmitWithNotes are the device's own, and note the decision.
func (d *realDevice) Submit(ctx context.Context, content []byte, location string) (reason.Entry, error) {
	return d.noted(d.Device.Submit(ctx, content, location))
}

func (d *realDevice) SubmitWithNotes(ctx context.Context, content []byte, location string, notes *protocol.Notes) (reason.Entry, error) {
	return d.noted(d.Device.SubmitWithNotes(ctx, content, location, notes))
}

func (d *realDevice) noted(entry reason.Entry, err error) (reason.Entry, error) {
	rigtest.Must(d.t, err)
	d.did = append(d.did, "device: "+string(entry.Decision))
	return entry, nil
}

// Now implements clock.Clock. No time passes.
func (d *realDevice) Now() (clock.Instant, error) {
	return clock.Instant{Boot: clock.BootID(fmt.Sprint("boot-", d.rauc.Boots())), Wall: time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC), Trusted: true}, nil
}

// Sleep implements clock.Clock.
func (*realDevice) Sleep(context.Context, time.Duration) error { return nil }

// Want implements agent.Bundles.
func (d *realDevice) Want(request download.Request) download.State {
	if request.SHA256 != d.downloaded {
		return download.State{}
	}
	return download.State{Path: versionOf(request.SHA256)}
}

// Keep implements agent.Bundles.
func (*realDevice) Keep(...digest.SHA256) {}

// Stop implements agent.Bundles.
func (*realDevice) Stop() {}

// Confirmed implements agent.Stages.
func (d *realDevice) Confirmed() campaign.StagePlan {
	if d.soaked {
		return campaign.StagePlan{HasEffects: true}
	}
	return campaign.StagePlan{HasEffects: true, Soak: time.Hour}
}

// Run implements agent.Stages.
func (d *realDevice) Run(_ context.Context, stage hook.Stage) error {
	if stage.Point == plan.Confirmed {
		d.did = append(d.did, "agent runs the confirmed stage of v"+d.version())
	}
	return nil
}

// QueryDoubts implements agent.Stages.
func (*realDevice) QueryDoubts(context.Context) error { return nil }

// installer notes what RAUC is asked to install.
type installer struct {
	*simulated.Client
	device *realDevice
}

func (i installer) Install(ctx context.Context, request rauc.Request) error {
	i.device.did = append(i.device.did, "agent dispatches v"+request.Location)
	return i.Client.Install(ctx, request)
}
