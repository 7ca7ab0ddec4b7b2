package agent

import (
	"context"
	"errors"
	"time"

	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/logline"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Bundles is the verified bundle cache. No method waits for a transfer.
type Bundles interface {
	Want(download.Request) download.State
	Keep(...digest.SHA256)
	Stop()
}

// chunksRecheck is how often the agent looks for the chunks of a casync bundle.
const chunksRecheck = 5 * time.Second

// bundleState is what the agent knows of one intent's bundle.
type bundleState struct {
	bundleKey
	artifact statement.Artifact
	// retry and waived are what operators have granted it.
	retry  string
	waived bool

	// source is empty while there is none. That of a stream is completed by its inspection.
	source    rauc.Source
	inspected bool
	manifest  *slot.Manifest
	// chunked is whether it is a casync bundle, and needsStore whether its chunks must then lie beside it.
	chunked, needsStore bool
	stream              streamState
}

// bundleKey changes whenever what is known of a bundle must be found out anew.
type bundleKey struct {
	intent   campaign.IntentID
	location string
	// lastAttempt is the attempt before the one that the bundle is for.
	lastAttempt statement.AttemptID
	lastState   protocol.AttemptState
}

func (b *bundleState) request() download.Request {
	return download.Request{SHA256: b.artifact.SHA256, Size: b.artifact.Size, Location: b.location, Chunked: b.chunked, Retry: b.retry, BudgetWaived: b.waived}
}

// wantBundle starts or continues to get the desired bundle.
func (a *Agent) wantBundle(record *campaign.Record, system rauc.System, now clock.Instant) campaign.Bundle {
	a.tally(record)
	if !record.WantsBundle(now, a.settings) {
		a.Bundles.Stop()
		return campaign.Bundle{}
	}
	desired, current := record.Desired, &a.bundle
	a.followDesired(record)
	bundle := campaign.Bundle{Intent: desired.IntentID}
	// Until RAUC has answered, it is not known whether it streams.
	if system.Compatible == "" && desired.Artifact.ManifestHash != "" {
		return bundle
	}

	streams := a.mayStream(desired, system)
	streamOnly := a.Config.Download.StreamOnly && desired.IsRemote() && !current.waived
	var cached download.State
	if !streams || current.stream.suspended {
		cached, bundle.Retry = a.wantCached(desired, streamOnly)
	}
	if streams && cached.Problem != nil {
		cached.Problem, bundle.Retry = current.stream.maybeResume(cached.Problem, now, record.GaveUpStreaming(now))
	}
	bundle.Streamed = streams && !current.stream.suspended
	switch wasStreamed := current.source.ManifestHash != ""; {
	case bundle.Streamed && !wasStreamed:
		current.use(rauc.Source{Location: desired.Location, ManifestHash: desired.Artifact.ManifestHash})
	case !bundle.Streamed && current.source.Location != cached.Path:
		current.use(rauc.Source{Location: cached.Path})
	}
	bundle.Ready, bundle.Inspected, bundle.Manifest = current.source.Location != "", current.inspected, current.manifest
	// An inspection costs little, and may show that there is nothing to fetch.
	if bundle.Streamed && current.inspected && record.Active() == nil && record.MustWrite(current.manifest, a.settings) {
		cached, bundle.Ready = a.admitStream(streamOnly)
	}
	bundle.Problem, bundle.IdleSinceInspect = cached.Problem, current.stream.idled
	if cached.Path == "" && desired.Location == "" {
		bundle.Problem = reason.NoLocation.Because("generation %d needs bundle %s, and nobody has said where it is", desired.Generation, desired.Artifact.SHA256.Short())
	}
	if awaitsInspection := bundle.Streamed && !current.inspected; !awaitsInspection {
		desired.Data.Stopped = cached.Stopped
	}
	return bundle
}

// followDesired forgets what is known of another bundle, location or attempt.
func (a *Agent) followDesired(record *campaign.Record) {
	desired, current := record.Desired, &a.bundle
	key := bundleKey{intent: desired.IntentID, location: desired.Location}
	if latest := record.Latest(); latest != nil {
		key.lastAttempt, key.lastState = latest.ID, latest.State
	}
	// Each attempt inspects anew, so a link that is down holds a stream and costs no attempt.
	if current.bundleKey != key {
		a.cleanCache(record) // What is no longer needed may have to give way.
		*current = bundleState{bundleKey: key, artifact: desired.Artifact, stream: streamAfter(record)}
		hasBegun := download.Received(a.Config.CacheDir(), desired.Artifact.SHA256) > 0
		current.stream.suspended = current.stream.suspended || a.Throttled || hasBegun
	}
	current.retry, current.waived = desired.LastRetry(), desired.Data.BudgetWaived
}

func (b *bundleState) use(source rauc.Source) { b.source, b.inspected, b.manifest = source, false, nil }

// wantCached has the bundle's path once RAUC could install it from there.
func (a *Agent) wantCached(desired *campaign.Desired, streamOnly bool) (cached download.State, retry time.Duration) {
	request := a.bundle.request()
	if streamOnly {
		if download.Received(a.Config.CacheDir(), request.SHA256) != request.Size {
			a.Bundles.Stop()
			return download.State{Problem: a.whyNoStream(desired)}, 0
		}
		request.Location = "" // A copy that proves damaged is not fetched again.
	}
	cached = a.Bundles.Want(request)
	if a.bundle.needsStore && cached.NoChunks != nil {
		return download.State{Problem: cached.NoChunks}, chunksRecheck
	}
	return cached, 0
}

// inspect asks RAUC for the manifest. A stream that cannot be opened gives way to
// a download. A cached bundle that RAUC cannot read goes to the install as it is,
// so that RAUC's own words for the fault end up in an attempt.
func (a *Agent) inspect(ctx context.Context, system rauc.System) error {
	current := &a.bundle
	streamed, read := current.source.ManifestHash != "", a.readManifest
	if streamed {
		read = a.openStream
	}
	manifest, err := read(ctx, current.source)
	switch {
	case err == nil:
		current.inspected, current.manifest = true, new(manifest.For(system.Variant))
		current.stream.idled = false
	case errors.Is(err, rauc.ErrBusy) || ctx.Err() != nil || a.queryRAUC(ctx).slots == nil:
		// The fault was not the bundle's. The next step finds out whose it was.
	case streamed:
		return a.suspendStream(ctx, err)
	default:
		logline.Warn("RAUC cannot read the bundle's manifest", "error", err)
		current.inspected = true
	}
	return nil //nolint:nilerr // The next step meets the fault again, where it can be saved.
}

// readManifest inspects a file, and notes what the bundle needs beside it.
func (a *Agent) readManifest(ctx context.Context, file rauc.Source) (slot.Manifest, error) {
	manifest, err := a.Installer.Inspect(ctx, file)
	a.bundle.chunked = manifest.Chunked
	a.bundle.needsStore = manifest.Chunked && !rauc.NamesChunkStore(a.Config.SystemConf)
	return manifest, err
}

// cleanCache stops the transfer of every bundle that is not needed. That of an intent that failed
// is: a retry may come after the stick has gone. The others stay while there is room, since a
// cancelled campaign is often made again, and go once the desired intent has succeeded.
func (a *Agent) cleanCache(record *campaign.Record) {
	heldAcrossHandover := record.Held() && record.Desired == nil
	if record.Reconciling() || heldAcrossHandover {
		return
	}
	var needed []digest.SHA256
	if active := record.Active(); active != nil && active.State == protocol.Dispatched {
		needed = append(needed, active.Bundle)
	}
	latest := record.Latest()
	mayBeRetried := latest != nil && !latest.State.Succeeded()
	if record.MayDispatch() || mayBeRetried {
		needed = append(needed, record.Desired.Artifact.SHA256)
	}
	if metered, spares := a.Bundles.(meteredBundles); spares && (latest == nil || len(needed) > 0) {
		metered.KeepWithSpares(needed...)
	} else {
		a.Bundles.Keep(needed...)
	}
}
