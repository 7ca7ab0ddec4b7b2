// Package simulated is a SIMULATED RAUC, with its slots and bootloader, for the
// demo where real RAUC cannot run and for the deterministic simulation. It
// writes no images and checks no signatures. The contract tests in package rauc
// hold it to what real RAUC does.
//
// A Device starts no goroutine, reads no clock and is not safe for concurrent
// use: its owner advances an install with Step. Background does that for owners
// that run in real time.
package simulated

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// Compatible is what devices and bundles are unless they say otherwise.
const Compatible = "pawl-rig"

// The slots of every device. It first boots from A.
const (
	RootfsA slot.Name = "rootfs.0"
	RootfsB slot.Name = "rootfs.1"
	AppfsA  slot.Name = "appfs.0"
	AppfsB  slot.Name = "appfs.1"
)

// What else can run: the slot that Config.Rescue adds, and a system outside the slots.
const (
	Rescue   slot.Name = "rescue.0"
	External slot.Name = "_external_"
)

// RescueSlot is a way to describe a rescue system in system.conf.
type RescueSlot int

// The kinds of rescue slot. The bootloader starts neither unless it is told to.
const (
	RescueWithBootname RescueSlot = iota + 1
	RescueWithoutBootname
)

// HalfWritten is the content of a slot whose write began and did not end.
const HalfWritten = "half-written"

// Config describes a device. The zero value behaves like RAUC 1.14.
type Config struct {
	Compatible, Variant string
	// Old behaves like RAUC 1.8: no saved "pending" or "failed", no transaction
	// id and no manifest hash.
	Old bool
	// SkipSame is install-same=false; NoActivate is activate-installed=false.
	SkipSame, NoActivate bool
	// PreventLateFallback is the setting of that name, which 1.8 does not have.
	PreventLateFallback bool
	// Backend is UBoot unless it is set.
	Backend Backend
	Rescue  RescueSlot

	// Open reads a bundle. The default is ReadBundle.
	Open func(location string) (Bundle, error)
	// MountPrefix is where hooks are told that bundles are mounted.
	MountPrefix string
	// Mount, if set, makes the bundle appear in dir before any hook runs.
	Mount func(bundle Bundle, dir string) error
	// Hook runs a bundle's hook, and the other two the system handlers. Nil
	// succeeds. They may call the Device, and even kill the service.
	Hook, PreInstall, PostInstall Program
}

// Device is a simulated board with RAUC on it.
type Device struct {
	config Config

	bootloader bootloader
	unreadable bool
	content    map[slot.Name]string
	// saved is RAUC's status file.
	saved map[slot.Name]record

	booted      side
	boots, runs int
	powered     bool
	service     *service
	clients     []*Client
	started     int
	failAt      []Point
	holdAt      Point
}

// record is RAUC's status of one slot.
type record struct {
	status                slot.Status
	image                 digest.SHA256
	version               string
	installs, activations uint32
	// writtenIn is the number of the install that last wrote the slot.
	writtenIn int
	// rewritten hides the activations: RAUC reports them only beside the time of
	// the last, which it clears with each write from 1.11.
	rewritten bool
}

// New makes a device and boots it from slot A.
func New(config Config) *Device {
	config.Compatible = cmp.Or(config.Compatible, Compatible)
	config.MountPrefix = cmp.Or(config.MountPrefix, "/run/rauc")
	if config.Open == nil {
		config.Open = ReadBundle
	}
	device := &Device{
		config:     config,
		bootloader: newBootloader(config.Backend, config.named()),
		content:    map[slot.Name]string{RootfsA: "factory", RootfsB: "factory", AppfsA: "factory", AppfsB: "factory"},
		saved:      map[slot.Name]record{},
	}
	device.powerOn(device.bootloader.boot())
	return device
}

// named lists the sides that have a bootname.
func (c Config) named() []side {
	if c.Rescue == RescueWithBootname {
		return []side{sideA, sideB, sideRescue}
	}
	return []side{sideA, sideB}
}

// KillService kills RAUC, with its install and any calls that wait for it.
func (d *Device) KillService() {
	if d.service != nil {
		d.service = nil
		d.notifyClients()
	}
}

// RestartService kills RAUC, if it runs, and starts it again in the same boot.
func (d *Device) RestartService() error {
	if !d.powered {
		return errors.New("the device is powered off")
	}
	d.KillService()
	d.startService()
	return nil
}

func (d *Device) startService() {
	d.runs++
	d.service = newService(d, fmt.Sprintf("simulated/boot-%d/run-%d", d.boots, d.runs))
	d.notifyClients()
}

// StallService freezes RAUC. Calls time out at once, but stay queued.
func (d *Device) StallService() error {
	if d.service == nil {
		return errNoService
	}
	d.service.stalled = true
	return nil
}

// ResumeService lets a stalled RAUC go on, starting with the queued calls.
func (d *Device) ResumeService() error {
	if d.service == nil {
		return errNoService
	}
	queued := d.service.queued
	d.service.stalled, d.service.queued = false, nil
	for _, call := range queued {
		_ = call() // Its caller has stopped waiting.
	}
	return nil
}

// StartByHand starts an install as "rauc install" does, for no Client.
func (d *Device) StartByHand(location string) error {
	return d.request(nil, rauc.Request{Source: rauc.Source{Location: location}})
}

// EmptyStatusFile loses RAUC's record of the slots. RAUC notices when it next starts.
func (d *Device) EmptyStatusFile() { clear(d.saved) }

// ReadStatusFile is rauc.SystemConf.ReadStatusFile.
func (d *Device) ReadStatusFile() (slots []slot.Slot) {
	for _, name := range slices.Sorted(maps.Keys(d.saved)) {
		class, _, _ := strings.Cut(string(name), ".")
		saved := d.saved[name]
		slots = append(slots, slot.Slot{Name: name, Class: slot.Class(class), Status: saved.status, Image: saved.image, Version: saved.version, Installs: saved.installs})
	}
	return slots
}

// SlotContent is what a slot really holds: an Image's Content, or HalfWritten.
func (d *Device) SlotContent(name slot.Name) string { return d.content[name] }

// Target names the rootfs slot that the running install writes.
func (d *Device) Target() slot.Name {
	if _, installing := d.At(); !installing {
		return ""
	}
	return d.service.install.target.root()
}

// InstallsStarted counts the installs that RAUC began.
func (d *Device) InstallsStarted() int { return d.started }

// ServiceRunning reports whether RAUC is there, stalled or not.
func (d *Device) ServiceRunning() bool { return d.service != nil }

func (d *Device) notifyClients() {
	for _, client := range slices.Clone(d.clients) {
		client.onChange()
	}
}
