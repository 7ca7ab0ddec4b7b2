// Package slot describes what RAUC reports: the slots of a system and the
// manifest of a bundle. It does no I/O.
package slot

import (
	"slices"

	"pawl/internal/wire/digest"
)

// Name is a slot's name in system.conf, such as "rootfs.0".
type Name string

// Class is the kind of image that a slot takes, such as "rootfs".
type Class string

// State is a slot's role in the running system.
type State string

// The states that RAUC reports.
const (
	Booted   State = "booted"
	Active   State = "active"
	Inactive State = "inactive"
)

// Status is how RAUC's last write to a slot ended. It is empty if RAUC has no
// record of one. Before 1.11 RAUC never says Pending or Failed: a half-written
// slot keeps the status of its previous content.
type Status string

// The statuses that RAUC records.
const (
	OK      Status = "ok"
	Pending Status = "pending"
	Failed  Status = "failed"
)

// Slot is one slot as RAUC reports it.
type Slot struct {
	Name  Name  `json:"name"`
	Class Class `json:"class"`
	State State `json:"state"`
	// Parent is the slot that this one boots with.
	Parent Name `json:"parent,omitempty"`
	// Bootname is set on the slots that the bootloader chooses between.
	Bootname string `json:"bootname,omitempty"`
	Device   string `json:"device,omitempty"`
	// Good is the bootloader's opinion. U-Boot holds it of slots that never ran, GRUB does not
	// of the running slot until that is marked, and a failed read makes it false.
	Good bool `json:"good,omitzero"`

	Status  Status        `json:"status,omitempty"`
	Image   digest.SHA256 `json:"image,omitempty"`
	Version string        `json:"version,omitempty"`
	// Installs and Activations count how often RAUC wrote the slot and made it primary.
	// From 1.11 a write hides Activations, as zero, until the next activation.
	Installs    uint32 `json:"installs,omitzero"`
	Activations uint32 `json:"activations,omitzero"`
}

// Holds reports whether RAUC says that the slot has this image, whole.
func (s Slot) Holds(image Image) bool {
	return s.Class == image.Class && s.Status == OK && s.Image == image.Digest
}

// Snapshot is all slots at one moment when RAUC was not installing.
type Snapshot struct {
	// Slots are in order of name.
	Slots []Slot `json:"slots"`
	// Primary is the slot that boots next; empty if the bootloader has none.
	Primary Name `json:"primary,omitempty"`
	// Service differs for every run of the RAUC service.
	Service string `json:"service,omitempty"`
	// LastError is that service's text for its last failed install.
	LastError string `json:"last_error,omitempty"`
}

// Find returns the named slot, or the zero Slot.
func (s Snapshot) Find(name Name) Slot {
	return s.first(func(candidate Slot) bool { return candidate.Name == name })
}

// Booted returns the slot that runs, or the zero Slot after a boot from
// outside RAUC's slots, such as over NFS.
func (s Snapshot) Booted() Slot {
	return s.first(func(candidate Slot) bool { return candidate.State == Booted })
}

// ReadsGood reports whether the slot is good by a fresh reading. When a read fails, RAUC 1.8
// repeats its last one, but names no primary.
func (s Snapshot) ReadsGood(name Name) bool { return s.Primary != "" && s.Find(name).Good }

// ReturnsToBooted reports whether the running slot reads as good and as primary.
func (s Snapshot) ReturnsToBooted() bool {
	booted := s.Booted()
	return booted.Good && s.Primary == booted.Name
}

// PassesOverBooted reports whether the bootloader knows the running slot and would not start it again.
// Another slot is then primary without anybody having activated it.
func (s Snapshot) PassesOverBooted() bool {
	booted := s.Booted()
	return booted.Bootname != "" && !booted.Good
}

// BootsWith names the bootable slot whose boot puts the given one to use: the
// slot itself or its parent. It is empty for a slot that the bootloader does
// not switch, such as the bootloader's own.
func (s Snapshot) BootsWith(member Slot) Name {
	if member.Parent != "" {
		member = s.Find(member.Parent)
	}
	if member.Bootname == "" {
		return ""
	}
	return member.Name
}

func (s Snapshot) first(matches func(Slot) bool) Slot {
	if i := slices.IndexFunc(s.Slots, matches); i >= 0 {
		return s.Slots[i]
	}
	return Slot{}
}
