package agent

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"pawl/internal/campaign"
	"pawl/internal/clock"
	"pawl/internal/digest"
	"pawl/internal/download"
	"pawl/internal/rauc"
	"pawl/internal/reason"
	"pawl/internal/slot"
	"pawl/internal/statement"
)

// streamRetry is how long after a failure streaming is tried again, while the
// download that took its place is not getting anywhere either.
const streamRetry = time.Minute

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
	after statement.AttemptID

	source    rauc.Source
	inspected bool
	manifest  *slot.Manifest
	// streamFailed is when RAUC last could not stream it.
	streamFailed *clock.Instant
}

// wantBundle starts or continues to get the desired bundle.
func (a *Agent) wantBundle(record *campaign.Record, system rauc.System, now clock.Instant) campaign.Bundle {
	if !record.WantsBundle(now) {
		return campaign.Bundle{}
	}
	desired, memo := record.Desired, &a.bundle
	var after statement.AttemptID
	if latest := record.Latest(); latest != nil {
		after = latest.ID
	}
	// Each attempt inspects anew, so a link that is down holds a stream and costs no attempt.
	if memo.ticket != desired.Ticket || memo.location != desired.Location || memo.after != after {
		*memo = bundleMemo{ticket: desired.Ticket, location: desired.Location, after: after}
	}
	bundle := campaign.Bundle{For: desired.Ticket}

	var source rauc.Source
	if a.mayStream(desired, system) && memo.streamFailed == nil {
		source = a.Stream(desired.Location)
		source.ManifestHash = desired.Artifact.ManifestHash
	} else if system.Compatible != "" || desired.Artifact.ManifestHash == "" { // Else RAUC has yet to say whether it streams.
		cached := a.Bundles.Want(download.Request{SHA256: desired.Artifact.SHA256, Size: desired.Artifact.Size, Location: desired.Location})
		source.Location, bundle.Problem = cached.Path, cached.Problem
	}
	switch {
	case source.Location == "" && desired.Location == "":
		bundle.Problem = reason.NoLocation.Because("generation %d needs bundle %s, and nobody has said where it is", desired.Generation, desired.Artifact.SHA256.Short())
	case bundle.Problem != nil && memo.streamFailed != nil:
		if bundle.Retry = streamRetry - now.AtLeastSince(*memo.streamFailed); bundle.Retry <= 0 {
			memo.streamFailed = nil
			return a.wantBundle(record, system, now)
		}
	}
	if source.Location != memo.source.Location {
		memo.inspected, memo.manifest = false, nil
	}
	memo.source = source
	bundle.Ready, bundle.Inspected, bundle.Manifest = source.Location != "", memo.inspected, memo.manifest
	return bundle
}

func (a *Agent) mayStream(desired *campaign.Desired, system rauc.System) bool {
	remote := strings.HasPrefix(desired.Location, "https://") || strings.HasPrefix(desired.Location, "http://")
	return remote && a.Stream != nil && system.Streams && desired.Artifact.ManifestHash != ""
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
	case errors.Is(err, rauc.ErrBusy) || ctx.Err() != nil || a.askInstaller(ctx).slots == nil:
		// The fault was not the bundle's. The next step finds out whose it was.
	case memo.source.ManifestHash != "":
		slog.Warn("RAUC cannot stream the bundle, so it is downloaded", "error", err)
		now, err := a.Device.Clock.Now()
		memo.streamFailed = &now
		return err
	default:
		slog.Warn("RAUC cannot read the bundle's manifest", "error", err)
		memo.inspected = true
	}
	return nil
}

// cleanCache stops the transfer of, and deletes, every bundle that is not needed.
// That of an intent that failed stays: a retry may come after the stick has gone.
func (a *Agent) cleanCache(record *campaign.Record) {
	if record.Reconciling() {
		return
	}
	var needed []digest.SHA256
	if active := record.Active(); active != nil && active.State == campaign.Dispatched {
		needed = append(needed, active.Bundle)
	}
	latest := record.Latest()
	if record.MayDispatch() || latest != nil && !latest.State.Succeeded() {
		needed = append(needed, record.Desired.Artifact.SHA256)
	}
	a.Bundles.Keep(needed...)
}
