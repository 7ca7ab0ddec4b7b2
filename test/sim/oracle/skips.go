package oracle

import (
	"slices"
	"strings"
)

// SilentSkip objects to work that an install left out with nothing to show for it.
const SilentSkip Checker = "silent-skip"

// Work is one effect that an install has for a slot's hook.
type Work struct {
	Effect, Hook string
	// Deed is empty if the work is due in every call, whatever has happened before.
	Deed Deed
}

// HookCalled notes that a hook ran, for the latest install or as an orphan beside it.
func (d *Device) HookCalled(hook string) { d.hooksCalled = append(d.hooksCalled, hook) }

// HooksAwaited notes that an install begins, which has called no hook yet.
func (d *Device) HooksAwaited() { d.hooksCalled = nil }

// Owed checks what the device shows as owed against the work of the latest install, which wrote every image.
func (d *Device) Owed(work []Work, shown []string) {
	for _, each := range work {
		skipped := !slices.Contains(d.hooksCalled, each.Hook) && !d.done[each.Deed]
		traced := slices.ContainsFunc(shown, func(text string) bool { return strings.Contains(text, each.Effect) })
		traceLost := d.ledgerLost || d.wentBackAt > slices.Max(d.began[:])
		d.Require(!skipped || traced || traceLost, SilentSkip, "RAUC skipped the %s hook, and nothing shows that %s did not run", each.Hook, each.Effect)
	}
}
