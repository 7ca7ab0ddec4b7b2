package rauc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"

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
	// StatusFile is as configured: a path, "per-slot", or empty.
	StatusFile string
	Handlers   Handlers
	Slots      []SlotConf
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
	content, err := os.ReadFile(path)
	if err != nil {
		return SystemConf{}, err
	}
	// These options give GLib's key file syntax, in which a dot in a section's
	// name means nothing.
	file, err := ini.LoadSources(ini.LoadOptions{
		IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true,
		KeyValueDelimiters: "=", ChildSectionDelimiter: "\x00",
	}, content)
	if err != nil {
		return SystemConf{}, fmt.Errorf("%s: %w", path, err)
	}
	resolve := func(key *ini.Key) string {
		value := key.Value()
		if value == "" || value == "per-slot" || filepath.IsAbs(value) {
			return value
		}
		return filepath.Join(filepath.Dir(path), value)
	}
	system, handlers := file.Section("system"), file.Section("handlers")
	conf := SystemConf{
		Path:              path,
		Compatible:        system.Key("compatible").Value(),
		Bootloader:        system.Key("bootloader").Value(),
		ActivateInstalled: system.Key("activate-installed").MustBool(true),
		DataDirectory:     resolve(system.Key("data-directory")),
		StatusFile:        resolve(system.Key("statusfile")),
		Handlers:          Handlers{PreInstall: resolve(handlers.Key("pre-install")), PostInstall: resolve(handlers.Key("post-install"))},
	}
	if conf.Compatible == "" {
		return SystemConf{}, fmt.Errorf("%s: [system] has no compatible", path)
	}
	for _, section := range file.Sections() {
		if name, isSlot := strings.CutPrefix(section.Name(), "slot."); isSlot {
			conf.Slots = append(conf.Slots, SlotConf{
				Name: slot.Name(name), Device: resolve(section.Key("device")),
				Type: section.Key("type").MustString("raw"), InstallSame: installSame(section),
			})
		}
	}
	return conf, nil
}

// installSame honours the two older names of the setting, as RAUC does.
func installSame(section *ini.Section) bool {
	for _, name := range []string{"install-same", "force-install-same", "ignore-checksum"} {
		if section.HasKey(name) {
			return section.Key(name).MustBool(true)
		}
	}
	return true
}
