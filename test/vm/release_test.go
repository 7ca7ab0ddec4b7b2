//go:build vm

package vm

import (
	"path/filepath"
	"testing"

	"pawl/internal/wire/digest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// release is a verity bundle, as an operator would hand it to the fleet.
type release struct {
	rig.BundleFile
	// streamed leaves it to the fleet to read the manifest hash. Otherwise that is manifestHash, and with none the device downloads.
	streamed     bool
	manifestHash digest.SHA256
}

func (r release) pinnedBy(hash digest.SHA256) release {
	r.manifestHash = hash
	return r
}

// system is a root filesystem that boots, and says its version on the console.
func (s *story) system(t *testing.T, version string, more files) []byte {
	return rootImage(t, s.factory.with(more).with(files{"etc/release": version}))
}

// emptySystem has no kernel. It is small, and so quick to install.
func emptySystem(t *testing.T) []byte { return ext4(t, 8<<20, "-O", "^has_journal") }

// bundle packs a root filesystem with a hook that calibrates the valve.
func (s *story) bundle(t *testing.T, version string, system []byte) release {
	return s.bundleWith(t, version, system, "")
}

// bundleWith adds a line to the image's section of the manifest.
func (s *story) bundleWith(t *testing.T, version string, system []byte, line string) release {
	built, err := rig.Bundle{
		Compatible: "pawl-vm", Version: version, Verity: true, Manifest: line,
		Images: []rig.Image{{Class: "rootfs", Content: string(system), Hooks: []string{"post-install"}}},
		Hook:   []byte("#!/bin/sh\nexec pawl hook \"$1\"\n"),
		Files:  map[string]string{"effects.toml": s.valve.plan(version)},
	}.Write(filepath.Join(t.TempDir(), version+".raucb"))
	rigtest.Must(t, err)
	return release{BundleFile: built}
}
