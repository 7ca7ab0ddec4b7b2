package agent

import (
	"context"
	"slices"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// A device that cannot keep the bundle tries to stream it again after streamRetry,
// and waits twice as long after each failure, up to maxStreamRetry.
const (
	streamRetry    = time.Minute
	maxStreamRetry = 32 * streamRetry
)

// streamState is how streaming one bundle has gone.
type streamState struct {
	// suspended is whether a download has taken the stream's place.
	suspended bool
	// idled is whether the agent has been idle since it last opened the stream.
	idled bool
	// failure is why the stream first could not be opened. The next try comes pause after failedAt.
	failure  *reason.Reason
	failedAt clock.Instant
	pause    time.Duration
}

// streamAfter is the state that the desired intent's last attempt has left.
func streamAfter(record *campaign.Record) streamState {
	failed := record.Latest()
	if failed == nil || !failed.NeverOpened {
		return streamState{suspended: record.PrefersDownload()}
	}
	stream := streamState{suspended: true, failure: cannotStream(failed.IntentID, &failed.Why), failedAt: failed.Since}
	if failed.ID != record.Desired.RetryAfter {
		stream.pause = streamRetry
	}
	return stream
}

func cannotStream(intent campaign.IntentID, cause error) *reason.Reason {
	return reason.StreamFailed.Because("the bundle of generation %d cannot be streamed: %v", intent.Generation, cause)
}

func (a *Agent) mayStream(desired *campaign.Desired, system rauc.System) bool {
	return desired.IsRemote() && a.Stream != nil && system.Streams && desired.Artifact.ManifestHash != ""
}

// suspendStream turns to a download. Only the first failure is logged and kept,
// since every later one would be a write to the flash.
func (a *Agent) suspendStream(ctx context.Context, cause error) (err error) {
	stream := &a.bundle.stream
	stream.suspended, stream.pause = true, min(max(2*stream.pause, streamRetry), maxStreamRetry)
	if stream.failedAt, err = a.Device.Clock.Now(); err != nil || stream.failure != nil {
		return err
	}
	stream.failure = cannotStream(a.bundle.intent, cause)
	return a.Device.Store.Log(ctx, stream.failure.Entry(reason.Noted))
}

// maybeResume takes the stream up again where the download cannot work at all. Any
// other download is left to get over its problem, which a stream would share.
// It returns what stands in the way, and how soon to ask again.
func (s *streamState) maybeResume(download *reason.Reason, now clock.Instant, gaveUp bool) (*reason.Reason, time.Duration) {
	if !slices.Contains([]reason.Code{reason.CacheFull, reason.CacheUnwritable, reason.ChunksMissing, reason.NotStreamable}, download.Code) {
		return download, 0
	}
	wait := s.pause - now.AtLeastSince(s.failedAt)
	if mayResume := wait <= 0 && !gaveUp; s.failure == nil || mayResume {
		s.suspended = false
		return nil, 0
	}
	cause := reason.Clip(s.failure.Text, reason.MaxTextBytes/2)
	hold, otherWay := reason.StreamFailed.Because("%s; nor can it be installed from a download: %s", cause, download.Text), "make room for the bundle"
	if download.Code == reason.NotStreamable {
		hold, otherWay = forbiddenDownload(cause), "allow a whole download with pawl waive-budget"
	}
	if gaveUp {
		return hold.Then("%s, or repair streaming and then reboot or run: pawl retry", otherWay), 0
	}
	return hold, wait
}
