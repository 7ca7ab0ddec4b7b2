package progress_test

import (
	"testing"

	"pawl/internal/device/progress"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func TestPhases(t *testing.T) {
	const size, wanted, other = 1000, digest.SHA256("wanted"), digest.SHA256("other")
	for name, c := range map[string]struct {
		action       statement.Action
		attemptsLeft int
		last         protocol.AttemptState
		of           digest.SHA256
		booted       slot.Name
		cached       int64
		phase        progress.Phase
		percent      int
		version      string
	}{
		"a tombstone after a failure":    {statement.None, 0, protocol.Failed, other, "a", 0, progress.Idle, 0, ""},
		"a cancel during the write":      {statement.None, 0, protocol.Dispatched, other, "a", 0, progress.Withdrawing, 0, ""},
		"a newer bundle after a write":   {statement.Install, 3, protocol.Written, other, "a", 500, progress.Withdrawing, 50, ""},
		"a newer bundle after a success": {statement.Install, 3, protocol.Confirmed, other, "b", 0, progress.Pending, 0, ""},
		"all but the last byte":          {statement.Install, 3, "", "", "a", size - 1, progress.Downloading, 99, ""},
		"a power cut during the write":   {statement.Install, 2, protocol.Interrupted, wanted, "a", size, progress.Downloaded, 100, "2.0"},
		"a stream":                       {statement.Install, 2, protocol.Dispatched, wanted, "a", 0, progress.Installing, 100, "2.0"},
		"before the reboot":              {statement.Install, 0, protocol.Written, wanted, "a", 0, progress.AwaitingReboot, 100, "2.0"},
		"after it":                       {statement.Install, 0, protocol.Written, wanted, "b", 0, progress.Checking, 100, "2.0"},
		"a bundle that ran already":      {statement.Install, 0, protocol.Satisfied, wanted, "a", 0, progress.Updated, 100, "2.0"},
		"a fall-back that is over":       {statement.Install, 0, protocol.RolledBack, wanted, "a", 0, progress.Failed, 0, "2.0"},
		"a retry of it":                  {statement.Install, 1, protocol.RolledBack, wanted, "a", 0, progress.Pending, 0, "2.0"},
		"an outcome in doubt":            {statement.Install, 2, protocol.Unknown, wanted, "a", 0, progress.Unknown, 0, "2.0"},
		"a state of a newer Pawl":        {statement.Install, 2, "new", wanted, "a", 0, progress.Unknown, 0, "2.0"},
	} {
		status := protocol.Status{Desired: &protocol.Desired{Action: c.action, AttemptsLeft: c.attemptsLeft}, Observed: protocol.Observed{Booted: c.booted}}
		if c.action == statement.Install {
			status.Desired.Artifact = statement.Artifact{SHA256: wanted, Size: size}
		}
		if c.last != "" {
			status.Attempts = []protocol.Attempt{{State: c.last, Bundle: c.of, Slot: "b", Version: "2.0"}}
		}
		if got := progress.Of(status, c.cached); got.Phase != c.phase || got.DownloadPercent() != c.percent || got.Version != c.version {
			t.Errorf("%s: %+v at %d%%, not %s at %d%% with version %q", name, got, got.DownloadPercent(), c.phase, c.percent, c.version)
		}
	}
}

// The records are still those of the old slot, so they would ask for one reboot after another.
func TestANewSlotThatCannotSaveItsStateAwaitsNoReboot(t *testing.T) {
	status := protocol.Status{
		Desired:  &protocol.Desired{Action: statement.Install},
		Attempts: []protocol.Attempt{{State: protocol.Written, Slot: "b"}}, Observed: protocol.Observed{Booted: "a"}, HoldCode: reason.StateUnwritable,
	}
	if got := progress.Of(status, 0).Phase; got != progress.Unknown {
		t.Errorf("the phase is %s", got)
	}
}
