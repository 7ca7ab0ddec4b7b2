package rauc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
	"pawl/internal/wire/slot"
)

// systemConfPaths is RAUC's search order. Old versions know only the first.
var systemConfPaths = []string{"/etc/rauc/system.conf", "/run/rauc/system.conf", "/usr/lib/rauc/system.conf"}

// SystemConf is the part of RAUC's system.conf that matters to Pawl. Its paths
// are resolved as RAUC resolves them, against the file's directory.
type SystemConf struct {
	Path              string
	Compatible        string
	Bootloader        string
	ActivateInstalled bool
	DataDirectory     string
	MinBundleVersion  string
	// StatusFile is as configured: a path, "per-slot", or empty.
	StatusFile string
	Handlers   Handlers
	Slots      []SlotConf
	// NoBootNext is efi-use-bootnext=false.
	NoBootNext          bool
	PreventLateFallback bool
	// InstallsByItself lists the sections with which RAUC looks for bundles on its own.
	InstallsByItself []string
}

// CentralStatusFile is where RAUC keeps the status of all slots, or empty if each slot has its own.
func (c SystemConf) CentralStatusFile() string {
	switch {
	case c.StatusFile == "per-slot":
		return ""
	case c.StatusFile == "" && c.DataDirectory != "":
		return filepath.Join(c.DataDirectory, "central.raucs")
	}
	return c.StatusFile
}

// Handlers are the programs that RAUC runs around every install.
type Handlers struct {
	PreInstall, PostInstall string
}

// SlotConf is one slot's section.
type SlotConf struct {
	Name        slot.Name
	Device      string
	Type        string
	InstallSame bool

	BootName               string
	Parent                 slot.Name
	ReadOnly, AllowMounted bool
}

// Class is the first part of the slot's name.
func (c SlotConf) Class() slot.Class {
	class, _, _ := strings.Cut(string(c.Name), ".")
	return slot.Class(class)
}

// ReadSystemConf reads the file at path or, given none, the one that RAUC would.
// The error wraps fs.ErrNotExist if there is no such file.
func ReadSystemConf(path string) (SystemConf, error) {
	if path != "" {
		return readSystemConf(path)
	}
	for _, candidate := range systemConfPaths {
		if conf, err := readSystemConf(candidate); !errors.Is(err, fs.ErrNotExist) {
			return conf, err
		}
	}
	return SystemConf{}, fmt.Errorf("RAUC's configuration (%s): %w", strings.Join(systemConfPaths, ", "), fs.ErrNotExist)
}

func readSystemConf(path string) (SystemConf, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if err != nil {
		return SystemConf{}, err
	}
	file, err := keyfile.Parse(path, content)
	if err != nil {
		return SystemConf{}, err
	}
	resolve := func(group keyfile.Group, key string) string {
		value := group.String(key)
		if value == "" || value == "per-slot" || filepath.IsAbs(value) {
			return value
		}
		return filepath.Join(filepath.Dir(path), value)
	}
	system, handlers := file.Group("system"), file.Group("handlers")
	conf := SystemConf{
		Path:             path,
		Compatible:       system.String("compatible"),
		Bootloader:       system.String("bootloader"),
		DataDirectory:    resolve(system, "data-directory"),
		MinBundleVersion: system.String("min-bundle-version"),
		StatusFile:       resolve(system, "statusfile"),
		Handlers:         Handlers{PreInstall: resolve(handlers, "pre-install"), PostInstall: resolve(handlers, "post-install")},
	}
	if conf.Compatible == "" {
		return SystemConf{}, fmt.Errorf("%s: [system] has no compatible", path)
	}
	if conf.ActivateInstalled, err = system.Bool("activate-installed", true); err != nil {
		return SystemConf{}, fmt.Errorf("%s: %w", path, err)
	}
	if conf.PreventLateFallback, err = system.Bool("prevent-late-fallback", false); err != nil {
		return SystemConf{}, fmt.Errorf("%s: %w", path, err)
	}
	bootNext, err := system.Bool("efi-use-bootnext", true)
	if conf.NoBootNext = !bootNext; err != nil {
		return SystemConf{}, fmt.Errorf("%s: %w", path, err)
	}
	for _, group := range file.Groups {
		if group.Name == "polling" || group.Name == "autoinstall" {
			conf.InstallsByItself = append(conf.InstallsByItself, group.Name)
		}
		name, isSlot := strings.CutPrefix(group.Name, "slot.")
		if !isSlot {
			continue
		}
		configured, err := readSlotConf(slot.Name(name), resolve(group, "device"), group)
		if err != nil {
			return SystemConf{}, fmt.Errorf("%s: %w", path, err)
		}
		conf.Slots = append(conf.Slots, configured)
	}
	return conf, nil
}

func readSlotConf(name slot.Name, device string, group keyfile.Group) (SlotConf, error) {
	same, sameErr := installSame(group)
	readOnly, readOnlyErr := group.Bool("readonly", false)
	allowMounted, mountedErr := group.Bool("allow-mounted", false)
	return SlotConf{
		Name: name, Device: device, Type: cmp.Or(group.String("type"), "raw"), InstallSame: same,
		BootName: group.String("bootname"), Parent: slot.Name(group.String("parent")), ReadOnly: readOnly, AllowMounted: allowMounted,
	}, cmp.Or(sameErr, readOnlyErr, mountedErr)
}

// installSame honours the two older names of the setting, as RAUC does.
func installSame(group keyfile.Group) (bool, error) {
	for _, name := range []string{"install-same", "force-install-same", "ignore-checksum"} {
		if group.Has(name) {
			return group.Bool(name, true)
		}
	}
	return true, nil
}

// SlotsThatSkipSame lists the slots with install-same=false.
func (c SystemConf) SlotsThatSkipSame() (names []slot.Name) {
	for _, each := range c.Slots {
		if !each.InstallSame {
			names = append(names, each.Name)
		}
	}
	return names
}
