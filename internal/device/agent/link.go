package agent

import (
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// link is how the check-ins have fared. Without a fleet, each would fail.
func (a *Agent) link(now clock.Instant) campaign.Link {
	if a.Link != nil {
		link := a.Link()
		link.HasFleet = true
		return link
	}
	return campaign.Link{}.After(reason.BadConfig.Because("the config names no fleet").
		Then(`set fleet.url; a release that is meant to have no fleet sets link_deadline = "0s"`), now)
}

// checkIn tries the fleet now. link has the result.
func (a *Agent) checkIn(ctx context.Context) {
	if a.CheckIn != nil {
		a.CheckIn(ctx)
	}
}

// noteLink saves how the check-in before a reboot went.
func (a *Agent) noteLink(tx *state.CampaignTx) error {
	now, err := a.Device.Clock.Now()
	if err != nil {
		return err
	}
	link := a.link(now)
	tx.Record.NoteLinkBeforeReboot(link, a.settings)
	return tx.Commit(tx.Record.ObservePendingHold(link, now)...)
}
