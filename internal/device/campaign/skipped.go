package campaign

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// skippedSlots returns an entry for each slot that RAUC left as it was in a written attempt,
// if the bundle has hooks. RAUC itself tells nobody, and from 1.14 on records such a slot as written.
// This needs nothing of the bundle, and so covers hooks that are not Pawl's or have no install-check.
func (a *Attempt) skippedSlots(before slot.Snapshot, s Settings) (entries []reason.Entry) {
	if a.State != protocol.Written || a.Manifest == nil || a.Manifest.ImagesOnly {
		return nil
	}
	for _, member := range before.Slots {
		group := before.BootsWith(member)
		isTarget := group == a.Target || group == ""
		if isTarget && slices.Contains(s.SkipSame, member.Name) && slices.ContainsFunc(a.Manifest.Images, member.Holds) {
			entries = append(entries, a.entry(reason.Noted, reason.HookSkipped.Because(
				"RAUC skipped slot %s, which already had the image, and so ran none of its hooks", member.Name)))
		}
	}
	return entries
}
