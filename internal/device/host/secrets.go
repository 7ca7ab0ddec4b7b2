package host

import (
	"cmp"
	"path/filepath"
	"strings"

	"pawl/internal/device/config"
	"pawl/internal/platform/smallfile"
)

// Secrets reads the device's credential and its enrolment token, so that they can be blanked in a command's output.
func (h *Host) Secrets() (secrets []string) {
	fleet := h.Config.Fleet
	for _, path := range []string{cmp.Or(fleet.CredentialFile, filepath.Join(h.Config.StateDir, config.DefaultCredentialFile)), fleet.EnrolmentTokenFile} {
		content, _ := smallfile.Read(path, smallfile.Value) // Not every device has them.
		if words := strings.Fields(strings.TrimPrefix(string(content), "\uFEFF")); len(words) > 0 {
			secrets = append(secrets, words[0])
		}
	}
	if hawkbit, _ := fleet.ReadHawkbit(); hawkbit.Secret != "" { // Nor this.
		secrets = append(secrets, hawkbit.Secret)
	}
	return secrets
}
