package campaign

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
)

// A device that cannot tell the time across a reboot has to save how long it has waited. It does so
// at each boot and each time that its uptime has doubled, but at least countsPerLimit times in all.
const (
	minCountInterval = time.Minute
	countsPerLimit   = 8
)

// Deferral is the time since the product first said no at one gate. A yes in
// between does not end it, or a product that wavers could wait for ever.
type Deferral struct {
	Since clock.Instant `json:"since"`
	// CountedMillis had passed, at the least, by CountedAt.
	CountedMillis int64         `json:"counted_ms,omitzero"`
	CountedAt     clock.Instant `json:"counted_at"`
	// Expired is set once the product is no longer asked.
	Expired bool `json:"expired,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

func (d *Deferral) started() bool { return d.Since.Boot != "" }

func (d *Deferral) start(now clock.Instant) {
	if !d.started() {
		d.Since, d.CountedAt = now, now
	}
}

// held never says more than has passed.
func (d *Deferral) held(now clock.Instant) time.Duration {
	if !d.started() {
		return 0
	}
	counted := time.Duration(d.CountedMillis) * time.Millisecond
	return max(now.AtLeastSince(d.Since), counted+now.AtLeastSince(d.CountedAt))
}

// count saves the time so far, if a power cut would lose too much of it.
func (d *Deferral) count(now clock.Instant, limit time.Duration) {
	if !d.started() || d.Expired {
		return
	}
	held := d.held(now)
	if now.Trusted && !d.Since.Trusted {
		d.Since.Wall, d.Since.Trusted = now.Wall.Add(-held), true
	}
	needsCount := !now.Trusted && d.CountedMillis < limit.Milliseconds()
	interval := max(min(d.CountedAt.Uptime(), limit/countsPerLimit), minCountInterval)
	isDue := needsCount && now.AtLeastSince(d.CountedAt) >= interval
	if isDue || now.Boot != d.CountedAt.Boot {
		d.CountedMillis, d.CountedAt = held.Milliseconds(), now
	}
}

// deferral returns that of the work which would come to a gate, or nil if there is no such work.
func (r *Record) deferral(gate Gate) *Deferral {
	switch active := r.Active(); {
	case gate == FallBackGate:
		return &r.Observed.Boot.FallBackDeferral
	case gate == RebootGate && active != nil:
		return &active.RebootDeferral
	case gate == DownloadGate && r.Desired != nil:
		return &r.Desired.DownloadDeferral
	case gate == InstallGate && r.Desired != nil:
		return &r.Desired.InstallDeferral
	}
	return nil
}

// countDeferrals keeps the deferrals up to date. The fleet's hold ends them: the
// product was not asked meanwhile, and must not be overruled the moment that it is lifted.
func (r *Record) countDeferrals(now clock.Instant, s Settings) {
	for _, gate := range []Gate{DownloadGate, InstallGate, RebootGate} {
		switch deferral := r.deferral(gate); {
		case deferral == nil:
		case r.Held():
			*deferral = Deferral{}
		default:
			deferral.count(now, s.Gates[gate].MaxDeferral)
		}
	}
}
