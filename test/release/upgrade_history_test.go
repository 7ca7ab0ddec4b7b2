package release_test

import (
	"fmt"
	"slices"
	"testing"

	"pawl/internal/fleet"
)

func TestTheHistoryIsFilledFromWhatTheReleaseKept(t *testing.T) {
	beforeUpgrade(t, func(t *testing.T, s *story) {
		kept, forgetful := s.enrol("kept", "1.0"), s.enrol("forgetful", "1.0")
		s.roll("first", "2.0", "--approval --max-failures 100", kept, forgetful)
		s.do("campaign approve first --device kept")
		s.do("campaign approve first")
		kept.attempt("confirmed", "2.0")
		forgetful.attempt("rolled-back", "2.0")
		forgetful.Status.Attempts = nil
		forgetful.note("noted", "slots-changed", `an install that Pawl did not dispatch wrote version "9.9" to slot rootfs.1`)
		forgetful.report()
		kept.needsAttention("fuse", "unresolved", 1)
		kept.report()

		s.upgrade()
		var rows []string
		for _, i := range decode[fleet.Page[fleet.Install]](t, s.do("history --selector id=kept|forgetful")).Items {
			rows = append(rows, fmt.Sprintf("%s %s>%s %s, digest of %d, %q by %q and %q, at %d", i.Device, i.FromVersion, i.ToVersion, i.Result, len(i.SHA256), i.Campaign, i.StartedBy, i.ApprovedBy, i.DeviceTime.Year()))
		}
		same(t, "the history", slices.Sorted(slices.Values(rows)), []string{
			`forgetful 1.0>2.0 rolled-back, digest of 64, "first" by "admin" and "admin", at 2026`,
			`forgetful 1.0>9.9 written, digest of 0, "" by "" and "", at 2026`,
			`kept 1.0>2.0 confirmed, digest of 64, "first" by "admin" and "admin", at 2026`,
		})
		var ran []string
		for _, p := range decode[fleet.Page[fleet.Period]](t, s.do("history --selector id=kept|forgetful --on 2999-01-01")).Items {
			ran = append(ran, fmt.Sprint(p.Device, " ", p.Version))
		}
		same(t, "what they have run since", ran, []string{"forgetful 1.0", "kept 2.0"})
		same(t, "one device's audit entries", len(decode[fleet.Page[fleet.AuditEntry]](t, s.do("audit --device kept --actor admin")).Items), 1)
		same(t, "the devices of an old question", len(decode[fleet.Page[fleet.Device]](t, s.do("device list --need effect:fuse")).Items), 1)
	})
}
