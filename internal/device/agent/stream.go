package agent

import (
	"context"
	"strings"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// streamRetry is how long after a failure a device that cannot keep the bundle
// tries to stream it again.
const streamRetry = time.Minute

// streamState is how streaming one bundle has gone.
type streamState struct {
	// suspended is whether a download has taken the stream's place.
	suspended bool
	// idled is whether the agent has been idle since RAUC last opened the bundle.
	idled bool
	// failure is why RAUC first could not open the stream, and at is when it last could not.
	failure  *reason.Reason
	failedAt clock.Instant
}

func (a *Agent) mayStream(desired *campaign.Desired, system rauc.System) bool {
	remote := strings.HasPrefix(desired.Location, "https://") || strings.HasPrefix(desired.Location, "http://")
	return remote && a.Stream != nil && system.Streams && desired.Artifact.ManifestHash != ""
}

// suspendStream turns to a download. Only the first failure is logged and kept,
// since every later one would be a write to the flash.
func (a *Agent) suspendStream(ctx context.Context, cause error) (err error) {
	stream := &a.bundle.stream
	stream.suspended = true
	if stream.failedAt, err = a.Device.Clock.Now(); err != nil || stream.failure != nil {
		return err
	}
	stream.failure = reason.StreamFailed.Because("RAUC cannot stream the bundle of generation %d: %v", a.bundle.intent.Generation, cause)
	return a.Device.Store.Log(ctx, stream.failure.Entry(reason.Noted))
}

// maybeResume takes the stream up again where the download cannot work at all. Any
// other download is left to get over its problem, which a stream would share.
// It returns what stands in the way, and how soon to ask again.
func (s *streamState) maybeResume(download *reason.Reason, now clock.Instant) (*reason.Reason, time.Duration) {
	if download.Code != reason.CacheFull && download.Code != reason.CacheUnwritable {
		return download, 0
	}
	if wait := streamRetry - now.AtLeastSince(s.failedAt); s.failure != nil && wait > 0 {
		return reason.StreamFailed.Because("%s; nor can it be downloaded: %s", reason.Clip(s.failure.Text, reason.MaxTextBytes/2), download.Text), wait
	}
	s.suspended = false
	return nil, 0
}
