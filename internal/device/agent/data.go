package agent

import (
	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// meteredBundles is Bundles that also counts, limits and spares the data that they cost.
type meteredBundles interface {
	AdmitStream(download.Request) (download.State, bool)
	Refusal(download.Request) download.State
	BeginStream(download.Request, statement.AttemptID)
	Tally(download.StreamOutcome)
	KeepWithSpares(...digest.SHA256)
}

// tally counts what RAUC has streamed.
func (a *Agent) tally(record *campaign.Record) {
	metered, counts := a.Bundles.(meteredBundles)
	if !counts {
		return
	}
	metered.Tally(func(id statement.AttemptID) (writing bool, failure *reason.Reason) {
		switch attempt := record.Attempt(id); {
		case attempt == nil:
			return false, nil
		case attempt.State == protocol.Failed || attempt.State == protocol.Interrupted:
			return false, &attempt.Why
		default:
			return attempt.State == protocol.Dispatched, nil
		}
	})
}

// refusedBundle is the bundle behind a closed gate. What would hold it at an open one needs
// an operator, who must not hear of that only at night.
func (a *Agent) refusedBundle(record *campaign.Record) campaign.Bundle {
	metered, counts := a.Bundles.(meteredBundles)
	if !counts || record.Active() != nil {
		return campaign.Bundle{}
	}
	a.followDesired(record)
	refused := metered.Refusal(a.bundle.request())
	record.Desired.Data.Stopped = refused.Stopped
	return campaign.Bundle{Intent: record.Desired.IntentID, Problem: refused.Problem}
}

// beginStream starts the count for an attempt that RAUC is about to stream.
func (a *Agent) beginStream(attempt *campaign.Attempt) {
	if metered, counts := a.Bundles.(meteredBundles); counts && attempt.Streamed {
		metered.BeginStream(a.bundle.request(), attempt.ID)
	}
}

// admitStream says whether the inspected stream may be dispatched, or else what holds it.
func (a *Agent) admitStream(streamOnly bool) (state download.State, admitted bool) {
	if streamOnly && a.bundle.manifest.Adaptive {
		if conf, err := rauc.ReadSystemConf(a.Config.SystemConf); err == nil && conf.DataDirectory == "" {
			return download.State{Problem: forbiddenDownload("RAUC ignores the bundle's adaptive update, since system.conf has no data-directory")}, false
		}
	}
	if metered, counts := a.Bundles.(meteredBundles); counts {
		return metered.AdmitStream(a.bundle.request())
	}
	return state, true
}

func forbiddenDownload(cause string) *reason.Reason {
	return reason.NotStreamable.Because("%s; stream_only forbids a whole download", cause)
}

// whyNoStream is the hold of a device that may not download, and cannot begin to stream.
func (a *Agent) whyNoStream(desired *campaign.Desired) *reason.Reason {
	switch {
	case desired.Artifact.ManifestHash == "":
		return forbiddenDownload("the intent has no manifest hash, so its bundle cannot be streamed")
	case a.Stream == nil:
		return forbiddenDownload("the config turns streaming off")
	}
	return forbiddenDownload("streaming takes RAUC 1.14 or later, built for it")
}
