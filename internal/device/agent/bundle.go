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

// bundleMemo is what the agent knows of one intent's bundle.
type bundleMemo struct {
	ticket   campaign.Ticket
	location string
	// after is the attempt before the one that this memo is for.
	after       statement.AttemptID
	afterFailed bool

	source    rauc.Source
	inspected bool
	manifest  *slot.Manifest
	stream    streamMemo
}

// wantBundle starts or continues to get the desired bundle.
func (a *Agent) wantBundle(record *campaign.Record, system rauc.System, now clock.Instant) campaign.Bundle {
	if !record.WantsBundle(now) {
		return campaign.Bundle{}
	}
	desired, memo := record.Desired, &a.bundle
	var latest campaign.Attempt
	if record.Latest() != nil {
		latest = *record.Latest()
	}
	// Each attempt inspects anew, so a link that is down holds a stream and costs no attempt.
	failed := latest.State == protocol.Failed
	if memo.ticket != desired.Ticket || memo.location != desired.Location || memo.after != latest.ID || memo.afterFailed != failed {
		// RAUC does not say whether the stream was at fault, and a download can resume.
		*memo = bundleMemo{ticket: desired.Ticket, location: desired.Location, after: latest.ID, afterFailed: failed, stream: streamMemo{setAside: failed}}
	}
	bundle := campaign.Bundle{For: desired.Ticket}

	var source rauc.Source
	streams := a.mayStream(desired, system)
	downloads := !streams || memo.stream.setAside
	// Until RAUC has answered, it is not known whether it streams.
	mayYetStream := system.Compatible == "" && desired.Artifact.ManifestHash != ""
	if downloads && !mayYetStream {
		cached := a.Bundles.Want(download.Request{SHA256: desired.Artifact.SHA256, Size: desired.Artifact.Size, Location: desired.Location})
		source.Location, bundle.Problem = cached.Path, cached.Problem
	}
	if streams && bundle.Problem != nil {
		bundle.Problem, bundle.Retry = memo.stream.reconsider(bundle.Problem, now)
	}
	if streams && !memo.stream.setAside {
		source = a.Stream(desired.Location)
		source.ManifestHash = desired.Artifact.ManifestHash
	}
	if source.Location == "" && desired.Location == "" {
		bundle.Problem = reason.NoLocation.Because("generation %d needs bundle %s, and nobody has said where it is", desired.Generation, desired.Artifact.SHA256.Short())
	}
	if source.Location != memo.source.Location {
		memo.inspected, memo.manifest = false, nil
	}
	memo.source = source
	bundle.Ready, bundle.Inspected, bundle.Manifest = source.Location != "", memo.inspected, memo.manifest
	bundle.Streamed, bundle.IdleSinceInspect = source.ManifestHash != "", memo.stream.idled
	return bundle
}

// inspect asks RAUC for the manifest. A stream that it cannot open gives way to
// a download. A cached bundle that it cannot read goes to the install as it is,
// so that RAUC's own words for the fault end up in an attempt.
func (a *Agent) inspect(ctx context.Context, system rauc.System) error {
	memo := &a.bundle
	manifest, err := a.Installer.Inspect(ctx, memo.source)
	switch {
	case err == nil:
		memo.inspected, memo.manifest = true, new(manifest.For(system.Variant))
		memo.stream.idled = false
	case errors.Is(err, rauc.ErrBusy) || ctx.Err() != nil || a.askInstaller(ctx).slots == nil:
		// The fault was not the bundle's. The next step finds out whose it was.
	case memo.source.ManifestHash != "":
		return a.setStreamAside(ctx, err)
	default:
		slog.Warn("RAUC cannot read the bundle's manifest", "error", err)
		memo.inspected = true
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
