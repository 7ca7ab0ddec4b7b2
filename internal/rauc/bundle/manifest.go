// Package bundle is what a hook can learn about the install that it is part of:
// the bundle's manifest, RAUC's variables, and whether RAUC is still there.
package bundle

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"pawl/internal/platform/smallfile"
	"pawl/internal/rauc/keyfile"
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
	// Hooks are those of the whole bundle, as they are spelled.
	Hooks []Hook
	// Handler replaces RAUC's installation of images, and so its slot hooks.
	Handler string
}

// ReadManifest reads the manifest at the top of files.
func ReadManifest(files fs.FS) (*Manifest, error) {
	content, err := smallfile.ReadFS(files, ManifestName, smallfile.Document)
	if err != nil {
		return nil, err
	}
	file, err := keyfile.Parse(ManifestName, content)
	if err != nil {
		return nil, err
	}
	update, hooks := file.Group("update"), file.Group("hooks")
	manifest := &Manifest{
		Summary:  slot.Manifest{Compatible: update.String("compatible"), Version: update.String("version"), Build: update.String("build")},
		HookFile: hooks.String("filename"), Hooks: hooksOf(hooks), InstallCheck: slices.Contains(hooksOf(hooks), InstallCheck),
		Handler: file.Group("handler").String("filename"),
	}
	for _, group := range file.Groups {
		if target, isImage := strings.CutPrefix(group.Name, "image."); isImage {
			manifest.addImage(target, group)
		}
	}
	if manifest.Summary.Compatible == "" {
		return nil, fmt.Errorf("%s: [update] has no compatible", ManifestName)
	}
	return manifest, nil
}

func hooksOf(group keyfile.Group) (hooks []Hook) {
	for _, name := range group.List("hooks") {
		hooks = append(hooks, Hook(name))
	}
	return hooks
}

// addImage adds the group of a target such as "rootfs", "rootfs.variant" or "repository/artifact".
func (m *Manifest) addImage(target string, group keyfile.Group) {
	class, variant, _ := strings.Cut(target, ".")
	if strings.Contains(class, "/") {
		m.Summary.Artifacts++
		return
	}
	image := slot.Image{Class: slot.Class(class), Variant: variant, Digest: digest.SHA256(group.String("sha256"))}
	m.Summary.Images = append(m.Summary.Images, image)
	m.Images = append(m.Images, Image{Image: image, Filename: group.String("filename"), Hooks: hooksOf(group)})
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
