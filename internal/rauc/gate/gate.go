// Package gate foresees what RAUC checks after the install-check hook and before it
// touches a slot: the bundle's version, and that each image has a slot to go to.
package gate

import (
	"fmt"
	"slices"

	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/slot"
)

// System is what RAUC judges a bundle against.
type System struct {
	Conf    rauc.SystemConf
	Variant string
	// Booted is empty if it is not known, and any slot may then be a target.
	Booted slot.Name
	// Missing and Mounted are the slots whose devices are so.
	Missing, Mounted []slot.Name
}

// Check says why RAUC is going to refuse the bundle, or returns nil.
func (s System) Check(manifest *bundle.Manifest) error {
	if err := checkVersion(manifest.Summary.Version, s.Conf.MinBundleVersion); err != nil || manifest.Handler != "" {
		return err
	}
	for _, image := range manifest.Images {
		chosen, found := s.chooseImage(manifest, image.Class)
		if !found {
			return fmt.Errorf("no image of class %s is for the variant %q", image.Class, s.Variant)
		}
		if err := s.checkTargets(chosen); err != nil {
			return err
		}
	}
	return nil
}

// chooseImage prefers the system's own variant to the image that has none.
func (s System) chooseImage(manifest *bundle.Manifest, class slot.Class) (bundle.Image, bool) {
	for _, variant := range []string{s.Variant, ""} {
		if i := slices.IndexFunc(manifest.Images, func(i bundle.Image) bool { return i.Class == class && i.Variant == variant }); i >= 0 {
			return manifest.Images[i], true
		}
	}
	return bundle.Image{}, false
}

// checkTargets fails if no slot that RAUC may choose can take the image.
func (s System) checkTargets(image bundle.Image) error {
	obstacle := fmt.Errorf("the system has no inactive slot of class %s", image.Class)
	for _, target := range s.Conf.Slots {
		if target.Class() != image.Class || s.rootOf(target.Name) == s.rootOf(s.Booted) {
			continue
		}
		mayBeMounted := target.AllowMounted && image.Calls(bundle.Install)
		switch {
		case target.ReadOnly:
			obstacle = fmt.Errorf("slot %s is read-only", target.Name)
		case slices.Contains(s.Missing, target.Name):
			obstacle = fmt.Errorf("slot %s has no device at %s", target.Name, target.Device)
		case slices.Contains(s.Mounted, target.Name) && !mayBeMounted:
			obstacle = fmt.Errorf("slot %s is mounted", target.Name)
		default:
			return nil
		}
	}
	return obstacle
}

// rootOf is the slot at the top of a slot's group.
func (s System) rootOf(name slot.Name) slot.Name {
	// The bound ends a loop of parents.
	for range s.Conf.Slots {
		i := slices.IndexFunc(s.Conf.Slots, func(c rauc.SlotConf) bool { return c.Name == name })
		if i < 0 || s.Conf.Slots[i].Parent == "" {
			break
		}
		name = s.Conf.Slots[i].Parent
	}
	return name
}
