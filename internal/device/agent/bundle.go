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
	return download.Request{SHA256: b.artifact.SHA256, Size: b.artifact.Size, Location: b.location, Intent: b.intent.Digest, Chunked: b.chunked}
}

// wantBundle starts or continues to get the desired bundle.
func (a *Agent) wantBundle(record *campaign.Record, system rauc.System, now clock.Instant) campaign.Bundle {
	if record.Held() {
		a.Bundles.Stop()
	}
	if !record.WantsBundle(now, a.settings) {
		return campaign.Bundle{}
	}
	desired, current := record.Desired, &a.bundle
	key := bundleKey{intent: desired.IntentID, location: desired.Location}
	if latest := record.Latest(); latest != nil {
		key.lastAttempt, key.lastState = latest.ID, latest.State
	}
	// Each attempt inspects anew, so a link that is down holds a stream and costs no attempt.
	if current.bundleKey != key {
		*current = bundleState{bundleKey: key, artifact: desired.Artifact, stream: streamAfter(record)}
		current.stream.suspended = current.stream.suspended || a.Throttled
	}
	bundle := campaign.Bundle{Intent: desired.IntentID}

	var path string
	streams := a.mayStream(desired, system)
	downloads := !streams || current.stream.suspended
	// Until RAUC has answered, it is not known whether it streams.
	mayYetStream := system.Compatible == "" && desired.Artifact.ManifestHash != ""
	if downloads && !mayYetStream {
		path, bundle.Problem, bundle.Retry = a.wantCached()
	}
	if streams && bundle.Problem != nil {
		bundle.Problem, bundle.Retry = current.stream.maybeResume(bundle.Problem, now, record.GaveUpStreaming(now))
	}
	bundle.Streamed = streams && !current.stream.suspended
	switch wasStreamed := current.source.ManifestHash != ""; {
	case bundle.Streamed && !wasStreamed:
		current.use(rauc.Source{Location: desired.Location, ManifestHash: desired.Artifact.ManifestHash})
	case !bundle.Streamed && current.source.Location != path:
		current.use(rauc.Source{Location: path})
	}
	if path == "" && desired.Location == "" {
		bundle.Problem = reason.NoLocation.Because("generation %d needs bundle %s, and nobody has said where it is", desired.Generation, desired.Artifact.SHA256.Short())
	}
	bundle.Ready, bundle.Inspected, bundle.Manifest = current.source.Location != "", current.inspected, current.manifest
	bundle.IdleSinceInspect = current.stream.idled
	return bundle
}

func (b *bundleState) use(source rauc.Source) { b.source, b.inspected, b.manifest = source, false, nil }

// wantCached returns the bundle's path once RAUC could install it from there.
func (a *Agent) wantCached() (path string, problem *reason.Reason, retry time.Duration) {
	cached := a.Bundles.Want(a.bundle.request())
	if a.bundle.needsStore && cached.NoChunks != nil {
		return "", cached.NoChunks, chunksRecheck
	}
	return cached.Path, cached.Problem, 0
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

// cleanCache stops the transfer of, and deletes, every bundle that is not needed.
// That of an intent that failed stays: a retry may come after the stick has gone.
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
	a.Bundles.Keep(needed...)
}
