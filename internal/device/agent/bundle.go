package agent

import (
	"context"
	"errors"
	"log/slog"

	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Bundles is the verified bundle cache. Neither method waits for a transfer.
type Bundles interface {
	Want(download.Request) download.State
	Keep(...digest.SHA256)
}

// bundleState is what the agent knows of one intent's bundle.
type bundleState struct {
	intent   campaign.IntentID
	location string
	// lastAttempt is the attempt before the one that this state is for.
	lastAttempt statement.AttemptID
	lastFailed  bool

	source    rauc.Source
	inspected bool
	manifest  *slot.Manifest
	stream    streamState
}

// wantBundle starts or continues to get the desired bundle.
func (a *Agent) wantBundle(record *campaign.Record, system rauc.System, now clock.Instant) campaign.Bundle {
	if !record.WantsBundle(now, a.settings) {
		return campaign.Bundle{}
	}
	desired, current := record.Desired, &a.bundle
	var latest campaign.Attempt
	if record.Latest() != nil {
		latest = *record.Latest()
	}
	// Each attempt inspects anew, so a link that is down holds a stream and costs no attempt.
	failed := latest.State == protocol.Failed
	if current.intent != desired.IntentID || current.location != desired.Location || current.lastAttempt != latest.ID || current.lastFailed != failed {
		// RAUC does not say whether the stream was at fault, and a download can resume.
		*current = bundleState{intent: desired.IntentID, location: desired.Location, lastAttempt: latest.ID, lastFailed: failed, stream: streamState{suspended: failed}}
	}
	bundle := campaign.Bundle{Intent: desired.IntentID}

	var source rauc.Source
	streams := a.mayStream(desired, system)
	downloads := !streams || current.stream.suspended
	// Until RAUC has answered, it is not known whether it streams.
	mayYetStream := system.Compatible == "" && desired.Artifact.ManifestHash != ""
	if downloads && !mayYetStream {
		cached := a.Bundles.Want(download.Request{SHA256: desired.Artifact.SHA256, Size: desired.Artifact.Size, Location: desired.Location})
		source.Location, bundle.Problem = cached.Path, cached.Problem
	}
	if streams && bundle.Problem != nil {
		bundle.Problem, bundle.Retry = current.stream.maybeResume(bundle.Problem, now)
	}
	if streams && !current.stream.suspended {
		source = a.Stream(desired.Location)
		source.ManifestHash = desired.Artifact.ManifestHash
	}
	if source.Location == "" && desired.Location == "" {
		bundle.Problem = reason.NoLocation.Because("generation %d needs bundle %s, and nobody has said where it is", desired.Generation, desired.Artifact.SHA256.Short())
	}
	if source.Location != current.source.Location {
		current.inspected, current.manifest = false, nil
	}
	current.source = source
	bundle.Ready, bundle.Inspected, bundle.Manifest = source.Location != "", current.inspected, current.manifest
	bundle.Streamed, bundle.IdleSinceInspect = source.ManifestHash != "", current.stream.idled
	return bundle
}

// inspect asks RAUC for the manifest. A stream that it cannot open gives way to
// a download. A cached bundle that it cannot read goes to the install as it is,
// so that RAUC's own words for the fault end up in an attempt.
func (a *Agent) inspect(ctx context.Context, system rauc.System) error {
	current := &a.bundle
	manifest, err := a.Installer.Inspect(ctx, current.source)
	switch {
	case err == nil:
		current.inspected, current.manifest = true, new(manifest.For(system.Variant))
		current.stream.idled = false
	case errors.Is(err, rauc.ErrBusy) || ctx.Err() != nil || a.queryRAUC(ctx).slots == nil:
		// The fault was not the bundle's. The next step finds out whose it was.
	case current.source.ManifestHash != "":
		return a.suspendStream(ctx, err)
	default:
		slog.Warn("RAUC cannot read the bundle's manifest", "error", err)
		current.inspected = true
	}
	return nil //nolint:nilerr // The next step meets the fault again, where it can be saved.
}

// cleanCache stops the transfer of, and deletes, every bundle that is not needed.
// That of an intent that failed stays: a retry may come after the stick has gone.
func (a *Agent) cleanCache(record *campaign.Record) {
	if record.Reconciling() {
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
