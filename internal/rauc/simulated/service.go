package simulated

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

var (
	errNoService = errors.New("the simulated RAUC service is not running")
	errStalled   = fmt.Errorf("the simulated RAUC service does not answer: %w", context.DeadlineExceeded)
)

// service is one run of RAUC.
type service struct {
	device *Device
	id     string
	// records are read from the status file once, and saved all together.
	records   map[slot.Name]record
	install   *install
	progress  rauc.Progress
	lastError string
	readsGood [sideExternal]bool

	stalled bool
	queued  []func() error
}

func newService(device *Device, id string) *service {
	return &service{device: device, id: id, records: maps.Clone(device.saved)}
}

func (s *service) save() { s.device.saved = maps.Clone(s.records) }

// responsive returns the service if it can read a call now.
func (d *Device) responsive() (*service, error) {
	switch {
	case d.service == nil:
		return nil, errNoService
	case d.service.stalled:
		return nil, errStalled
	}
	return d.service, nil
}

// idle returns the service if it can carry out a method now.
func (d *Device) idle() (*service, error) {
	running, err := d.responsive()
	if err == nil && running.install != nil {
		return nil, rauc.ErrBusy
	}
	return running, err
}

// deliver carries out a call that changes something, now or after a stall.
func (d *Device) deliver(method func(*service) error) error {
	call := func() error {
		running, err := d.idle()
		if err != nil {
			return err
		}
		return method(running)
	}
	if d.service != nil && d.service.stalled {
		d.service.queued = append(d.service.queued, call)
	}
	return call()
}

func (d *Device) request(from *Client, request rauc.Request) error {
	if d.service == nil {
		return fmt.Errorf("%w: %w", rauc.ErrNotStarted, errNoService)
	}
	if d.config.Old && d.service.stalled && request.Transaction != "" {
		// 1.8 will refuse the transaction id, and nobody is left to ask again without.
		return errStalled
	}
	return d.deliver(func(s *service) error {
		if d.config.Old && request.ManifestHash != "" {
			return fmt.Errorf("%w: Unsupported key: require-manifest-hash", rauc.ErrNotStarted)
		}
		d.started++
		if request.Transaction == "" {
			request.Transaction = fmt.Sprintf("00000000-0000-4000-8000-%012d", d.started)
		}
		if from != nil {
			delete(from.completions, request.Transaction)
		}
		s.install, s.lastError = newInstall(s, from, request), ""
		return nil
	})
}

func (s *service) snapshot() slot.Snapshot {
	snapshot := slot.Snapshot{Service: s.id, LastError: s.lastError, Slots: make([]slot.Slot, 0, 2*len(classes)+1)}
	if primary := s.device.bootloader.primary(); primary != noSide && !s.device.unreadable {
		snapshot.Primary = primary.root()
	}
	for _, class := range classes {
		snapshot.Slots = append(snapshot.Slots, s.slot(class, sideA), s.slot(class, sideB))
	}
	if s.device.config.Rescue != 0 {
		snapshot.Slots = slices.Insert(snapshot.Slots, 2, s.rescueSlot())
	}
	return snapshot
}

func (s *service) slot(class slot.Class, on side) slot.Slot {
	name := on.slot(class)
	known := s.records[name]
	described := slot.Slot{
		Name: name, Class: class, State: slot.Inactive, Device: "/dev/simulated/" + string(name),
		Status: known.status, Image: known.image, Version: known.version, Installs: known.installs,
	}
	if !known.rewritten {
		described.Activations = known.activations
	}
	inUse := slot.Active
	if class == "rootfs" {
		inUse = slot.Booted
		described.Bootname, described.Good = on.bootname(), s.readsGood[on]
	} else {
		described.Parent = on.slot("rootfs")
	}
	if on == s.device.booted {
		described.State = inUse
	}
	return described
}

func (s *service) rescueSlot() slot.Slot {
	described := slot.Slot{Name: Rescue, Class: "rescue", State: slot.Inactive, Device: "/dev/simulated/" + string(Rescue), Activations: s.records[Rescue].activations}
	if s.device.booted == sideRescue {
		described.State = slot.Booted
	}
	if s.device.config.Rescue == RescueWithBootname {
		described.Bootname, described.Good = sideRescue.bootname(), s.readsGood[sideRescue]
	}
	return described
}

// readBootStates keeps the last reading when a read fails, as RAUC does before 1.16.
// So a slot reads as bad if no read has succeeded in this run.
func (s *service) readBootStates() {
	if s.device.unreadable {
		return
	}
	for each := range s.readsGood {
		s.readsGood[each] = s.device.bootloader.good(side(each))
	}
}

// spare is the side that an install writes. When neither runs, 1.8 takes the first
// that it finds, and later versions one that has failed or else the older.
func (s *service) spare() side {
	a, b := s.records[RootfsA], s.records[RootfsB]
	switch {
	case s.device.booted <= sideB:
		return s.device.booted.other()
	case s.device.config.Old || a.status == slot.Failed:
		return sideA
	case b.status == slot.Failed || b.writtenIn < a.writtenIn:
		return sideB
	}
	return sideA
}

func (s *service) mark(mark rauc.Mark, name slot.Name) error {
	config, marked := s.device.config, side(slices.Index(roots, name))
	asBooted := name == rauc.BootedSlot
	if asBooted {
		marked = s.device.booted
	}
	if !slices.Contains(config.named(), marked) {
		return fmt.Errorf("no bootable slot is named %s", name)
	}
	if !slices.Contains([]rauc.Mark{rauc.MarkGood, rauc.MarkBad, rauc.MarkActive}, mark) {
		return fmt.Errorf("unknown mark %q", mark)
	}
	if err := s.write(mark, marked); err != nil {
		return err
	}
	if mark == rauc.MarkActive {
		s.countActivation(marked.root())
	}
	if mark != rauc.MarkGood || !asBooted || !config.PreventLateFallback {
		return nil
	}
	if marked == sideRescue {
		return errors.New("No other bootable slot of the same class found")
	}
	return s.write(rauc.MarkBad, marked.other())
}

func (s *service) write(mark rauc.Mark, marked side) error {
	return s.device.bootloader.mark(mark, marked, !s.device.unreadable)
}

func (s *service) countActivation(name slot.Name) {
	known := s.records[name]
	known.activations++
	known.rewritten = false
	s.records[name] = known
	s.save()
}
