// Package board puts a whole device on this machine: slots, a bootloader, RAUC
// and the agent. RAUC is either real (package rig) or SIMULATED; the agent and
// the hook are always the code that ships.
package board

import (
	"errors"
	"os"
	"path/filepath"

	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
)

const (
	// Compatible is that of every board and release.
	Compatible = "demo-gateway"
	// FactoryVersion is what a new board runs.
	FactoryVersion = "1.0"
)

// Lab makes boards, and releases that they can install.
type Lab struct {
	// Dir is an absolute path that takes all files. The caller removes it.
	Dir string
	// Pawl is the program that boards run as pawl.
	Pawl string
	// Real chooses real RAUC, which needs what rig.Check asks for.
	Real bool
}

// Release is a root filesystem image with a post-install hook.
type Release struct {
	Version string
	// Hook is a shell script. Without one, no hook runs.
	Hook string
	// Files lie beside the hook, all executable.
	Files map[string]string
}

// PawlHook is the Hook of a release that has an effects.toml among its Files.
const PawlHook = "#!/bin/sh\nexec pawl hook \"$@\"\n"

// Bundle is a release in a file.
type Bundle struct {
	Path     string
	Artifact statement.Artifact
}

// Build writes a release to a file of this name in the lab's directory.
func (l Lab) Build(name string, release Release) (Bundle, error) {
	path := filepath.Join(l.Dir, name)
	write := writeSimulated
	if l.Real {
		write = writeReal
	}
	err := write(path, release)
	content, readErr := os.ReadFile(path)
	return Bundle{path, statement.Artifact{SHA256: digest.Of(content), Size: int64(len(content))}}, errors.Join(err, readErr)
}

func (r Release) hooks() []string {
	if r.Hook == "" {
		return nil
	}
	return []string{"post-install"}
}

func writeReal(path string, release Release) error {
	_, err := rig.Bundle{
		Compatible: Compatible, Version: release.Version, Hook: []byte(release.Hook), Files: release.Files,
		Images: []rig.Image{{Class: "rootfs", Hooks: release.hooks()}},
	}.Write(path)
	return err
}

func writeSimulated(path string, release Release) error {
	files := map[string][]byte{simulated.HookFile: []byte(release.Hook)}
	for name, content := range release.Files {
		files[name] = []byte(content)
	}
	content, err := simulated.Bundle{
		Compatible: Compatible, Version: release.Version, Files: files,
		Images: []simulated.Image{{Class: "rootfs", Hooks: release.hooks()}},
	}.File()
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
