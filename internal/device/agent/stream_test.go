package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/durable"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

const streamURL = "https://fleet.test/bundle"

// streamer is an agent whose RAUC can stream, with a cache and a clock that the test sets.
type streamer struct {
	*Agent
	clock.Clock
	record campaign.Record
	cached download.State
	now    clock.Instant
	down   bool
}

func (s *streamer) OpenStream(context.Context, download.Request) (download.Stream, error) {
	if s.down {
		return download.Stream{}, errors.New("no route")
	}
	return download.Stream{URL: streamURL}, nil
}

func (s *streamer) Want(download.Request) download.State { return s.cached }
func (s *streamer) Stop()                                {}
func (s *streamer) Keep(...digest.SHA256)                {}
func (s *streamer) Now() (clock.Instant, error)          { return s.now, nil }

func newStreamer(t *testing.T) *streamer {
	s := &streamer{now: clock.Instant{Boot: "first"}}
	s.record.Desired = &campaign.Desired{Action: statement.Install}
	s.record.Desired.Location = streamURL
	s.record.Desired.Generation, s.record.Desired.Policy.Attempts = 7, 3
	s.record.Desired.Artifact.ManifestHash = digest.Of([]byte("manifest"))
	store := state.Open(state.Options{Dir: t.TempDir(), FS: durable.OS{}, Clock: s, Random: rand.Reader})
	s.Agent = New(Options{Device: &device.Device{Store: store, Clock: s}, Bundles: s, Stages: PlanFile{}, Stream: func(url string) rauc.Source { return rauc.Source{Location: url} }})
	s.Config.StateDir = t.TempDir()
	return s
}

// want checks where the agent would now have RAUC take the bundle from.
func (s *streamer) want(t *testing.T, location string) campaign.Bundle {
	t.Helper()
	bundle := s.wantBundle(&s.record, rauc.System{Compatible: "board", Streams: true}, s.now)
	if source := s.bundle.source; source.Location != location || (source.ManifestHash != "") != (location == streamURL) {
		t.Fatalf("the source is %+v, want %q", source, location)
	}
	return bundle
}

func (s *streamer) failStream(t *testing.T, words string) {
	t.Helper()
	if err := s.suspendStream(context.Background(), errors.New(words)); err != nil {
		t.Fatal(err)
	}
}

func TestFailedStreamWithNoRoomNamesBothCausesAndIsTriedAgain(t *testing.T) {
	s := newStreamer(t)
	s.cached.Problem = reason.CacheFull.Because("no room")
	s.want(t, streamURL)
	for i, words := range []string{"wrong hash", "other words"} {
		s.failStream(t, words)
		held := s.want(t, "")
		if text := held.Problem.Text; !strings.Contains(text, "wrong hash") || !strings.Contains(text, "no room") || held.Retry != streamRetry<<i {
			t.Errorf("the hold is %q for %v", text, held.Retry)
		}
		s.now.UptimeMillis += held.Retry.Milliseconds()
		s.want(t, streamURL)
	}
	if log, err := s.Device.Store.ReadLog(t.Context()); len(log.Entries) != 1 || log.Entries[0].Code != reason.StreamFailed {
		t.Errorf("the log is %+v (%v)", log.Entries, err)
	}
}

func TestDownloadThatFitsIsNotDroppedForAStream(t *testing.T) {
	s := newStreamer(t)
	s.want(t, streamURL)
	s.failStream(t, "no route")
	s.cached.Problem = reason.Unreachable.Because("no route")
	s.now.UptimeMillis += time.Hour.Milliseconds()
	s.want(t, "")
	s.cached = download.State{Path: "/cache/bundle"}
	s.want(t, "/cache/bundle")
}

func TestRetryOfAFailedAttemptDownloadsIfThereIsRoom(t *testing.T) {
	for location, cached := range map[string]download.State{
		"/cache/bundle": {Path: "/cache/bundle"},
		streamURL:       {Problem: reason.CacheFull.Because("no room")},
	} {
		s := newStreamer(t)
		s.cached = cached
		s.record.Attempts = []campaign.Attempt{{ID: "first", IntentID: s.record.Desired.IntentID, State: protocol.Dispatched}}
		s.want(t, streamURL)
		s.record.Attempts[0].State = protocol.Failed
		s.want(t, location)
	}
}

func TestAStreamThatRAUCNeverOpensIsGivenUpUntilARepair(t *testing.T) {
	s := newStreamer(t)
	s.cached.Problem = reason.CacheFull.Because("no room")
	for _, id := range []statement.AttemptID{"first", "second", "third"} {
		s.want(t, streamURL)
		s.record.Attempts = append(s.record.Attempts, campaign.Attempt{
			ID: id, IntentID: s.record.Desired.IntentID, State: protocol.Failed, Streamed: true, NeverOpened: true,
			Started: s.now, Since: s.now, Why: *reason.InstallFailed.Because("no NBD"),
		})
		s.want(t, "")
		s.now.UptimeMillis += time.Hour.Milliseconds()
	}
	if held := s.want(t, ""); !strings.Contains(held.Problem.Text, "no NBD") || !strings.Contains(held.Problem.Next, "pawl retry") {
		t.Errorf("the hold is %+v", held.Problem)
	}
	s.record.Desired.RetryAfter = "third"
	s.want(t, streamURL)
}

// linked is a RAUC that can stream.
type linked struct {
	rauc.Installer
	installs int
}

func (*linked) System(context.Context) (rauc.System, error) {
	return rauc.System{Compatible: "board", Streams: true}, nil
}

func (*linked) Slots(context.Context) (slot.Snapshot, error) { return slot.Snapshot{}, nil }

func (l *linked) Inspect(context.Context, rauc.Source) (slot.Manifest, error) {
	return slot.Manifest{Images: []slot.Image{{Class: "rootfs"}}}, nil
}

func (l *linked) Install(context.Context, rauc.Request) error {
	l.installs++
	return nil
}

func TestLinkThatFailsDuringAWaitCostsNoAttempt(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for down, want := range map[bool]int{false: 1, true: 0} {
		s, installer := newStreamer(t), &linked{}
		s.Installer, s.Random = installer, rand.Reader
		key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		keys := []statement.Key{{Key: key.Public()}}
		trust := statement.Trust{Domain: statement.Domain{Authority: "acme", Epoch: "first"}, RootKeys: keys, SigningKeys: keys}
		must(nil, s.Device.Init(t.Context(), "gw-1", &trust))
		intent, err := statement.Sign(statement.Intent{
			Domain: trust.Domain, Generation: 7, Scope: statement.Scope{All: true}, Action: statement.Install, Policy: statement.Policy{Approval: true},
			Artifact: statement.Artifact{SHA256: digest.Of(nil), Size: 1, ManifestHash: digest.Of(nil)},
		}, key)
		must(nil, err)
		must(s.Device.Submit(t.Context(), []byte(intent.Compact), streamURL))
		work := func() {
			for wait := Immediately; wait == Immediately && installer.installs == 0; {
				wait, err = s.Step(t.Context())
				must(nil, err)
			}
		}

		work()
		s.down = down
		must(s.Device.Grant(t.Context(), statement.Approve, 7, "the owner"))
		work()
		if installer.installs != want {
			t.Errorf("link down: %v; %d installs, want %d", down, installer.installs, want)
		}
	}
}

func TestStreamOnlyNeverDownloadsUnlessItIsWaived(t *testing.T) {
	for cause, prepare := range map[string]func(*streamer){
		"no route":         func(s *streamer) { s.want(t, streamURL); s.failStream(t, "no route") },
		"no manifest hash": func(s *streamer) { s.record.Desired.Artifact.ManifestHash = "" },
	} {
		s := newStreamer(t)
		s.Config.Download.StreamOnly, s.Throttled, s.cached = true, true, download.State{Path: "/cache/bundle"}
		s.record.Desired.Artifact.Size = 1
		prepare(s)
		if hold := s.want(t, "").Problem; hold.Code != reason.NotStreamable || !strings.Contains(hold.Text, cause) {
			t.Errorf("the hold is %+v, want %q", hold, cause)
		}
		s.record.Desired.Data.BudgetWaived = true
		s.want(t, "/cache/bundle")
	}
}

func TestStreamOnlyStreamsAgainAfterAFailedAttempt(t *testing.T) {
	s := newStreamer(t)
	s.Config.Download.StreamOnly, s.record.Desired.Artifact.Size = true, 1
	s.record.Attempts = []campaign.Attempt{{ID: "first", IntentID: s.record.Desired.IntentID, State: protocol.Failed, Streamed: true}}
	s.want(t, streamURL)
}
