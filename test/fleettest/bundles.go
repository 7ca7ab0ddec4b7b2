package fleettest

import (
	"bytes"
	"fmt"

	"pawl/internal/fleet"
	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/digest"
)

// BundleFile is the content of a SIMULATED bundle, the same every time. It has a manifest and no image.
func BundleFile(compatible, version string) []byte { return PaddedBundleFile(compatible, version, 0) }

// PaddedBundleFile is BundleFile with so many bytes more.
func PaddedBundleFile(compatible, version string, padding int) []byte {
	return simulated.PlainFile(fmt.Appendf(nil, "[update]\ncompatible=%s\nversion=%s\n", compatible, version), make([]byte, padding))
}

// Upload adds a bundle for the puppets' board.
func (f *Fleet) Upload(version string) digest.SHA256 {
	f.t.Helper()
	return f.UploadFor(Compatible, version)
}

// UploadFor adds a bundle for any board.
func (f *Fleet) UploadFor(compatible, version string) digest.SHA256 {
	f.t.Helper()
	info := fleet.BundleInfo{Name: compatible + "-" + version + ".raucb"}
	return Get(f.Bundles.Upload(f.t.Context(), Admin, info, bytes.NewReader(BundleFile(compatible, version))))(f.t).SHA256
}
