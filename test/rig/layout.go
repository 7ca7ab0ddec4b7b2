package rig

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pawl/internal/wire/slot"
)

// Compatible is what boards and bundles are unless they say otherwise.
const Compatible = "pawl-rig"

// The slots of every board. It first boots from A.
const (
	RootfsA slot.Name = "rootfs.0"
	RootfsB slot.Name = "rootfs.1"
	AppfsA  slot.Name = "appfs.0"
	AppfsB  slot.Name = "appfs.1"
)

// The slots that Options can add.
const (
	RootfsC slot.Name = "rootfs.2"
	AppfsC  slot.Name = "appfs.2"
	Rescue  slot.Name = "rescue.0"
)

// RescueSlot is a way to describe a rescue system in system.conf.
type RescueSlot string

// The kinds of rescue slot. The bootloader starts neither unless it is told to.
const (
	RescueWithBootname    RescueSlot = "readonly=true\nbootname=" + rescueBootname
	RescueWithoutBootname RescueSlot = "readonly=false"
)

const (
	blockBytes = 4096
	ext4Bytes  = 2 << 20
)

// Options describe a board. The zero value, with a Dir, is a usual one.
type Options struct {
	// Dir takes the board's files. The caller removes it after Close.
	Dir        string
	Compatible string
	Variant    string
	// Backend is UBoot unless it is set.
	Backend Backend
	// ThirdSide adds RootfsC and AppfsC, and Rescue the slot of that name.
	ThirdSide bool
	Rescue    RescueSlot
	// Ext4 makes the rootfs slots ext4, for images that have Files.
	Ext4 bool
	// SkipSame sets install-same=false.
	SkipSame bool
	// NoActivate sets activate-installed=false.
	NoActivate bool
	// PreInstall and PostInstall are the paths of system handlers.
	PreInstall, PostInstall string
	// SystemConf is added to system.conf, starting inside its [system] section.
	SystemConf string
	// Env ("NAME=value") is added for the service, its hooks and Start.
	Env []string
}

//go:embed scripts
var scripts embed.FS

func script(name string) []byte {
	content, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err)
	}
	return content
}

const busConf = `<busconfig>
  <listen>%s</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow own="*"/>
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
  </policy>
</busconfig>
`

// manufacture writes the files of a new board.
func (b *Board) manufacture() error {
	signer, err := signingIdentity()
	if err != nil {
		return err
	}
	for _, dir := range []string{"bin", "gates", "mnt", "rauc-data", "slots"} {
		if err := os.MkdirAll(b.Path(dir), 0o755); err != nil {
			return err
		}
	}
	err = errors.Join(
		os.WriteFile(b.Path("bin/gate"), script("gate"), 0o755),
		os.Symlink(Program(), b.Path("bin/rauc")),
		os.WriteFile(b.Path("keyring.pem"), signer.certificate, 0o644),
		os.WriteFile(b.Path("bus.conf"), fmt.Appendf(nil, busConf, b.address), 0o644),
		os.WriteFile(b.SystemConf(), []byte(b.systemConf()), 0o644),
		b.installBootloader(),
	)
	for _, each := range b.slots() {
		if name := each.name; b.slotType(name) == "ext4" {
			err = errors.Join(err, MakeExt4(b.SlotDevice(name), nil))
		} else {
			err = errors.Join(err, os.WriteFile(b.SlotDevice(name), padded([]byte("factory")), 0o644))
		}
	}
	return err
}

func (b *Board) sides() int {
	if b.options.ThirdSide {
		return 3
	}
	return 2
}

// slotSection is a slot, with the settings that give it its role.
type slotSection struct {
	name slot.Name
	role string
}

func (b *Board) slots() (sections []slotSection) {
	for i, bootname := range bootnames[:b.sides()] {
		rootfs, appfs := slotOf[bootname], []slot.Name{AppfsA, AppfsB, AppfsC}[i]
		sections = append(sections, slotSection{rootfs, "bootname=" + bootname}, slotSection{appfs, "parent=" + string(rootfs)})
	}
	if b.options.Rescue != "" {
		sections = append(sections, slotSection{Rescue, string(b.options.Rescue)})
	}
	return sections
}

func (b *Board) systemConf() string {
	var conf strings.Builder
	set := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&conf, "%s=%s\n", key, value)
		}
	}
	conf.WriteString("[keyring]\npath=keyring.pem\n\n[handlers]\n")
	if b.options.Backend == TryOnce {
		set("bootloader-custom-backend", b.Path("bin/try-once"))
	}
	set("pre-install", b.options.PreInstall)
	set("post-install", b.options.PostInstall)
	for _, each := range b.slots() {
		fmt.Fprintf(&conf, "\n[slot.%s]\n%s\ninstall-same=%t\n", each.name, each.role, !b.options.SkipSame)
		set("device", b.SlotDevice(each.name))
		set("type", b.slotType(each.name))
	}
	fmt.Fprintf(&conf, "\n[system]\n%s\nactivate-installed=%t\n", b.firmware().settings(), !b.options.NoActivate)
	set("compatible", cmp.Or(b.options.Compatible, Compatible))
	set("variant-name", b.options.Variant)
	set("mountprefix", b.Path("mnt"))
	set("data-directory", b.Path("rauc-data"))
	return conf.String() + b.options.SystemConf + "\n"
}

func (b *Board) slotType(name slot.Name) string {
	if b.options.Ext4 && strings.HasPrefix(string(name), "rootfs.") {
		return "ext4"
	}
	return "raw"
}

// Path names a file in the board's directory.
func (b *Board) Path(name string) string { return filepath.Join(b.options.Dir, name) }

// SystemConf is the path of the board's system.conf.
func (b *Board) SystemConf() string { return b.Path("system.conf") }

// BootIDFile holds an id that changes with every boot, like the kernel's.
func (b *Board) BootIDFile() string { return b.Path("boot_id") }

// SlotDevice is the file that stands for a slot's partition.
func (b *Board) SlotDevice(name slot.Name) string { return b.Path("slots/" + string(name)) }

// BusAddress is the address of the board's bus, the same in every boot.
func (b *Board) BusAddress() string { return b.address }

// Env is the environment of a process on the board: the caller's own, the
// board's bus and rauc program, and Options.Env.
func (b *Board) Env() []string {
	return append(append(os.Environ(),
		"DBUS_SYSTEM_BUS_ADDRESS="+b.address,
		"DBUS_STARTER_BUS_TYPE=system",
		"PATH="+b.Path("bin")+":"+os.Getenv("PATH"),
		"RIG_GATE="+b.Path("bin/gate"),
	), b.options.Env...)
}
