package bus

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godbus/dbus/v5"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// downloader is a device whose download grows by a byte at every look.
func downloader() (*Service, *protocol.Desired, *error) {
	var (
		cached  int64
		failure error
	)
	desired := &protocol.Desired{Generation: 1, Action: statement.Install, AttemptsLeft: 1, Artifact: statement.Artifact{Size: 1 << 20}}
	return New(Device{
		Status:      func(context.Context) (protocol.Status, error) { return protocol.Status{Desired: desired}, failure },
		CachedBytes: func(digest.SHA256) int64 { cached++; return cached },
	}), desired, &failure
}

func TestProgressIsPacedAndOtherNewsIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, desired, _ := downloader()
		values := map[any]bool{}
		for range 100 {
			if now := s.show(t.Context(), true); now.recheck <= 0 || now.recheck > time.Second {
				t.Fatalf("the next look is in %v", now.recheck)
			}
			values[s.shown["DownloadedBytes"].Value()] = true
			time.Sleep(30 * time.Millisecond)
		}
		if len(values) != 3 {
			t.Errorf("in three seconds, the download is shown at %v", values)
		}
		for desired.Generation = 2; desired.Generation < 4; desired.Generation++ {
			if s.show(t.Context(), true); s.shown["Generation"].Value() != uint64(desired.Generation) {
				t.Errorf("generation %d is shown as %v", desired.Generation, s.shown["Generation"])
			}
		}
	})
}

func TestUnreadableStateIsShownAndAnIdleDeviceIsNotPolled(t *testing.T) {
	s, desired, failure := downloader()
	*failure = reason.StateTooNew.Because("too new")
	if now := s.show(t.Context(), true); s.shown["Phase"].Value() != "unknown" || s.shown["HoldCode"].Value() != "state-too-new" || now.recheck == 0 {
		t.Errorf("shown is %v, with the next look in %v", s.shown, now.recheck)
	}
	*failure, desired.Action = nil, statement.None
	if now := s.show(t.Context(), true); s.shown["Phase"].Value() != "idle" || now.recheck != 0 {
		t.Errorf("shown is %v, with the next look in %v", s.shown, now.recheck)
	}
}

func TestOutsideTextCannotSpoilAMessage(t *testing.T) {
	s, desired, _ := downloader()
	desired.Notes = "Zeile\n\x00\xff\uFFFE\U0001FFFF\uFDD0ä"
	if s.show(t.Context(), true); s.shown["Notes"].Value() != "Zeile\n\uFFFD\uFFFD\uFFFD\uFFFD\uFFFDä" {
		t.Errorf("the notes are %q", s.shown["Notes"].Value())
	}
	for code, want := range map[reason.Code]string{"below-mark": "BelowMark", "9 lives..ü": "Lives", "42": "Failure"} {
		if got, _ := errors.AsType[*dbus.Error](refusal(&reason.Reason{Code: code})); got.Name != Name+".Error."+want {
			t.Errorf("the code %q is the error %s", code, got.Name)
		}
	}
}

func TestARebootWaitsOnlyBrieflyForABusThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _, _ := downloader()
		start := time.Now()
		if s.BeforeReboot(false); time.Since(start) != rebootTimeout {
			t.Errorf("it waited for %v", time.Since(start))
		}
	})
}
