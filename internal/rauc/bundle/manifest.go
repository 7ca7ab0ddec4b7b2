// Package bundle is what a hook can learn about the install that it is part of:
// the bundle's manifest, RAUC's variables, and whether RAUC is still there.
package bundle

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

// ManifestName is the manifest's file in a bundle.
const ManifestName = "manifest.raucm"

// Hook is one of RAUC's hook points, as a manifest names it.
type Hook string

// RAUC's hook points, in the order of an install.
const (
	InstallCheck Hook = "install-check"
	PreInstall   Hook = "pre-install"
	// Install replaces RAUC's own writing of a slot, and its other two hooks.
	Install     Hook = "install"
	PostInstall Hook = "post-install"
)

// Hooks lists the hook points in the order of an install.
var Hooks = []Hook{InstallCheck, PreInstall, Install, PostInstall}

// Argument is what RAUC passes to the hook's program.
func (h Hook) Argument() string {
	if h == InstallCheck {
		return string(h)
	}
	return "slot-" + string(h)
}

// Image is an image with the hooks that the manifest lists for it.
type Image struct {
	slot.Image
	// Filename is empty if an install hook stands in for the image.
	Filename string
	Hooks    []Hook
}

// Calls reports whether RAUC calls the hook when it writes the image.
func (i Image) Calls(hook Hook) bool {
	replacedByInstall := hook != Install && slices.Contains(i.Hooks, Install)
	return slices.Contains(i.Hooks, hook) && !replacedByInstall
}

// Manifest is a manifest.raucm, in a bundle or in the directory that one is made from.
type Manifest struct {
	// Summary is the part that RAUC also reports to the agent.
	Summary slot.Manifest
	Images  []Image
	// HookFile is the one program that RAUC calls for every hook.
	HookFile     string
	InstallCheck bool
	// Handler replaces RAUC's installation of images, and so its slot hooks.
	Handler string
}

// ReadManifest reads the manifest at the top of files.
func ReadManifest(files fs.FS) (*Manifest, error) {
	content, err := fs.ReadFile(files, ManifestName)
	if err != nil {
		return nil, err
	}
	// These options make the INI parser read as GLib's key files do.
	file, err := ini.LoadSources(ini.LoadOptions{
		IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true, KeyValueDelimiters: "=",
	}, content)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", ManifestName, strings.TrimSpace(err.Error()))
	}
	manifest := &Manifest{}
	for _, section := range file.Sections() {
		manifest.read(section.Name(), section.KeysHash())
	}
	if manifest.Summary.Compatible == "" {
		return nil, fmt.Errorf("%s: [update] has no compatible", ManifestName)
	}
	return manifest, nil
}

var unescape = strings.NewReplacer(`\s`, " ", `\n`, "\n", `\t`, "\t", `\r`, "\r", `\\`, `\`).Replace

func (m *Manifest) read(section string, keys map[string]string) {
	var hooks []Hook
	for name := range strings.SplitSeq(keys["hooks"], ";") {
		hooks = append(hooks, Hook(name))
	}
	switch kind, target, _ := strings.Cut(section, "."); kind {
	case "update":
		m.Summary.Compatible, m.Summary.Version, m.Summary.Build = unescape(keys["compatible"]), unescape(keys["version"]), unescape(keys["build"])
	case "hooks":
		m.HookFile, m.InstallCheck = unescape(keys["filename"]), slices.Contains(hooks, InstallCheck)
	case "handler":
		m.Handler = unescape(keys["filename"])
	case "image":
		class, variant, _ := strings.Cut(target, ".")
		if strings.Contains(class, "/") {
			m.Summary.Artifacts++
			return
		}
		image := slot.Image{Class: slot.Class(class), Variant: variant, Digest: digest.SHA256(keys["sha256"])}
		m.Summary.Images = append(m.Summary.Images, image)
		m.Images = append(m.Images, Image{Image: image, Filename: unescape(keys["filename"]), Hooks: hooks})
	}
}

// ClassesCalling lists the slot classes for which RAUC calls a hook.
func (m *Manifest) ClassesCalling(hook Hook) []slot.Class {
	var classes []slot.Class
	for _, image := range m.Images {
		if image.Calls(hook) && !slices.Contains(classes, image.Class) {
			classes = append(classes, image.Class)
		}
	}
	return classes
}
