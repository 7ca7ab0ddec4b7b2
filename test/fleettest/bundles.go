package fleettest

import (
	"bytes"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
)

// BundleFile is the content of a bundle.
func BundleFile(compatible, version string) []byte {
	if compatible == Compatible {
		compatible = "release"
	}
	return []byte(compatible + " " + version)
}

// Upload adds a bundle for the puppets' board.
func (f *Fleet) Upload(version string) digest.SHA256 {
	f.t.Helper()
	return f.UploadFor(Compatible, version)
}

// UploadFor adds a bundle for any board.
func (f *Fleet) UploadFor(compatible, version string) digest.SHA256 {
	f.t.Helper()
	info := fleet.BundleInfo{Name: compatible + "-" + version + ".raucb", Version: version, Compatible: compatible}
	return Get(f.Bundles.Upload(f.t.Context(), Admin, info, bytes.NewReader(BundleFile(compatible, version))))(f.t).SHA256
}
