package bundle

import (
	"path/filepath"
	"slices"
	"strings"

	"pawl/internal/wire/reason"
)

// Variables that RAUC gives its hooks.
const (
	SystemCompatible = "RAUC_SYSTEM_COMPATIBLE"
	SystemVariant    = "RAUC_SYSTEM_VARIANT"
	SystemVersion    = "RAUC_SYSTEM_VERSION"
	Compatible       = "RAUC_MF_COMPATIBLE"
	MountPrefix      = "RAUC_MOUNT_PREFIX"
	MountPoint       = "RAUC_BUNDLE_MOUNT_POINT"
	SlotName         = "RAUC_SLOT_NAME"
	SlotClass        = "RAUC_SLOT_CLASS"
	ImageDigest      = "RAUC_IMAGE_DIGEST"
)

var (
	checkVariables = []string{SystemCompatible, SystemVariant, SystemVersion, MountPrefix, Compatible, "RAUC_MF_VERSION", "RAUC_MF_BUILD"}
	slotVariables  = []string{
		SystemCompatible, SystemVariant, SystemVersion, MountPrefix, MountPoint, "RAUC_BUNDLE_SPKI_HASHES",
		SlotName, SlotClass, "RAUC_SLOT_STATE", "RAUC_SLOT_TYPE", "RAUC_SLOT_DEVICE", "RAUC_SLOT_BOOTNAME", "RAUC_SLOT_PARENT",
		"RAUC_SLOT_MOUNT_POINT", "RAUC_IMAGE_NAME", "RAUC_IMAGE_SIZE", ImageDigest, "RAUC_IMAGE_CLASS",
		"RAUC_BOOT_PARTITION_ACTIVATING", "RAUC_BOOT_PARTITION_START", "RAUC_BOOT_PARTITION_SIZE",
		"RAUC_BOOT_REGION_START", "RAUC_BOOT_REGION_SIZE", "RAUC_BOOT_SIZE_LIMIT",
	}
	optionalVariables = []string{SystemVariant, SystemVersion, "RAUC_MF_VERSION", "RAUC_MF_BUILD", "RAUC_SLOT_BOOTNAME", "RAUC_SLOT_PARENT"}
)

// Provides reports whether any version of RAUC sets the variable for this hook.
func (h Hook) Provides(variable string) bool {
	if h == InstallCheck {
		return slices.Contains(checkVariables, variable) || strings.HasPrefix(variable, "RAUC_META_")
	}
	return slices.Contains(slotVariables, variable)
}

// MayBeEmpty reports whether an empty value of RAUC's variable is a value,
// and not a sign that something is missing.
func MayBeEmpty(variable string) bool { return slices.Contains(optionalVariables, variable) }

// Env is an environment, as NAME=value. The last of a name counts.
type Env []string

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable's value, which is empty if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// With returns the environment with one variable set.
func (e Env) With(name, value string) Env { return append(e.Without(name+"="), name+"="+value) }

// Without returns the environment less the entries that begin with prefix.
func (e Env) Without(prefix string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

// Require fails if one of the variables is missing or empty.
func (e Env) Require(names ...string) error {
	for _, name := range names {
		if e.Get(name) == "" {
			return reason.HookInput.Because("%s is missing or empty, and RAUC sets it for this hook", name).
				Then("let RAUC call the hook, or set the variable as RAUC would")
		}
	}
	return nil
}

// Dir is where the bundle is mounted. RAUC tells that only to slot hooks, but
// always mounts it in the same place under its prefix.
func (e Env) Dir(hook Hook) (string, error) {
	onlyMountPoint := e.Get(MountPrefix) == "" && e.Get(MountPoint) != ""
	if hook == InstallCheck && !onlyMountPoint {
		return filepath.Join(e.Get(MountPrefix), "bundle"), e.Require(MountPrefix)
	}
	return e.Get(MountPoint), e.Require(MountPoint)
}
