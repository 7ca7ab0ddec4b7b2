package slot

import (
	"slices"

	"pawl/internal/wire/digest"
)

// Image is one image of a bundle.
type Image struct {
	Class Class `json:"class"`
	// Variant is the system variant that the image is for; empty means any.
	Variant string `json:"variant,omitempty"`
	// Digest is empty if an install hook stands in for the image.
	Digest digest.SHA256 `json:"digest,omitempty"`
}

// Manifest is what a bundle says about itself.
type Manifest struct {
	Compatible string `json:"compatible"`
	Version    string `json:"version,omitempty"`
	Build      string `json:"build,omitempty"`
	// Images are in the order that RAUC installs them.
	Images []Image `json:"images"`
	// Artifacts counts entries for artifact repositories, which are not slots.
	Artifacts int `json:"artifacts,omitzero"`
	// Chunked is whether RAUC builds an image from a casync store, which lies outside the bundle.
	Chunked bool `json:"chunked,omitzero"`
	// Adaptive is whether an image has an index with which a stream passes over what the slots hold.
	Adaptive bool `json:"adaptive,omitzero"`
	// ImagesOnly is whether the bundle is known to have no hook and no handler, so
	// that installing it does nothing but write.
	ImagesOnly bool `json:"images_only,omitzero"`
}

// For keeps the images that RAUC installs on a system of this variant: for
// each class the variant's own, or else the one for any.
func (m Manifest) For(variant string) Manifest {
	all := m.Images
	m.Images = slices.DeleteFunc(slices.Clone(all), func(image Image) bool {
		if image.Variant != "" {
			return image.Variant != variant
		}
		return variant != "" && slices.ContainsFunc(all, func(other Image) bool {
			return other.Class == image.Class && other.Variant == variant
		})
	})
	return m
}

// Same reports whether two manifests describe the same release and images.
func (m Manifest) Same(other Manifest) bool {
	return m.Compatible == other.Compatible && m.Version == other.Version && m.Build == other.Build &&
		slices.Equal(m.Images, other.Images)
}

// Has reports whether the bundle has an image for slots of this class.
func (m Manifest) Has(class Class) bool {
	return slices.ContainsFunc(m.Images, func(image Image) bool { return image.Class == class })
}
