package statement

import "pawl/internal/wire/digest"

// FieldReuseSlot is the entry of IntentFields for Policy.ReuseSlot and Policy.SlotVersion.
const FieldReuseSlot = "policy.reuse_slot"

// SlotOnly stands in for the bundle of a release that exists only in a slot, such as the
// factory's. It has no size, and no file has its digest. Stored records depend on that digest.
func SlotOnly(version string) Artifact {
	return Artifact{SHA256: digest.Of([]byte("pawl slot " + version))}
}

// HasFile is false for what SlotOnly returns.
func (a Artifact) HasFile() bool { return a.Size > 0 }

// Bundle is the intent's artifact, or the stand-in for one that it lacks.
func (i Intent) Bundle() Artifact {
	if i.Action == Install && i.Artifact.SHA256 == "" {
		return SlotOnly(i.Policy.SlotVersion)
	}
	return i.Artifact
}

// validateInstall lets an intent leave out its artifact if it says which slot will do.
func (i Intent) validateInstall(present fields) error {
	if !present["/policy/slot_version"] {
		return i.Artifact.validate(present)
	}
	err := firstError(require(i.Policy.ReuseSlot, "policy.slot_version needs policy.reuse_slot"), checkLabel("policy.slot_version", i.Policy.SlotVersion))
	if err != nil || !present["/artifact"] {
		return err
	}
	return i.Artifact.validate(present)
}
